"""Follow a posting that costs more than Pairlab planned, so that the budget goes on capping the spending."""

from decimal import ROUND_UP

from django.db import transaction

from studies.models import Action, Batch, Payment, Recruitment
from studies.phrases import counted
from studies.recruiting.budget import committed, lock
from studies.recruiting.market import Posting
from studies.recruiting.pausing import pause_because
from studies.recruiting.route import to_cent


def follow_cost(recruitment: Recruitment, batch: Batch, posting: Posting) -> bool:
    """Take up added places, a raised reward or a higher fee. Returns whether that paused the study."""
    reward = max(recruitment.reward, posting.reward)
    place_cost = max(to_cent(recruitment.place_cost * reward / recruitment.reward, ROUND_UP), posting.place_cost)
    added = 0 if batch.ended else posting.size - batch.size
    if place_cost == recruitment.place_cost and added <= 0:
        return False
    money, changes = recruitment.money, []
    with transaction.atomic():
        budget = lock(recruitment).budget or 0
        if added > 0:
            batch.size = posting.size
            batch.save(update_fields=["size"])
            changes.append(f"On {recruitment}, someone added {counted(added, 'place')}.")
        if place_cost != recruitment.place_cost:
            recruitment.reward, recruitment.place_cost = reward, place_cost
            recruitment.save(update_fields=["reward", "place_cost"])
            # A raise is for everyone in the posting, those already approved too.
            recruitment.payments.filter(kind=Payment.Kind.REWARD).update(amount=reward, fee=place_cost - reward)
            changes.append(
                f"On {recruitment}, a place now pays {money(reward)} and costs {money(place_cost)} with fees."
            )
        change = " ".join(changes)
        Action.log("payment", recruitment.study, change)
        if recruitment.retired or (total := committed(recruitment)) <= budget:
            return False
        advice = f"That commits {money(total)}, which is over the budget. Raise the budget and resume, or close it."
        return pause_because(recruitment.study, f"Pairlab paused the study. {change} {advice}")
