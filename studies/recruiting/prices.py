"""Follow a marketplace whose places cost more than the quote said, so that the budget goes on capping the spending."""

from decimal import ROUND_UP

from django.db import transaction

from studies.models import Action, Payment, Recruitment
from studies.recruiting.budget import committed, lock
from studies.recruiting.market import Posting
from studies.recruiting.pausing import pause_because
from studies.recruiting.route import to_cent


def follow_price(recruitment: Recruitment, posting: Posting) -> bool:
    """Take up a reward raised on the marketplace's site, or a higher fee. Returns whether that paused the study."""
    reward = max(recruitment.reward, posting.reward)
    place_cost = max(to_cent(recruitment.place_cost * reward / recruitment.reward, ROUND_UP), posting.place_cost)
    if place_cost == recruitment.place_cost:
        return False
    money = recruitment.money
    change = f"On {recruitment}, a place now pays {money(reward)} and costs {money(place_cost)} with fees."
    with transaction.atomic():
        budget = lock(recruitment).budget or 0
        recruitment.reward, recruitment.place_cost = reward, place_cost
        recruitment.save(update_fields=["reward", "place_cost"])
        # A raise is for everyone in the posting, those already approved too.
        recruitment.payments.filter(kind=Payment.Kind.REWARD).update(amount=reward, fee=place_cost - reward)
        Action.log("payment", recruitment.study, change)
        if recruitment.retired or (total := committed(recruitment)) <= budget:
            return False
        advice = f"That commits {money(total)}, which is over the budget. Raise the budget and resume, or close it."
        return pause_because(recruitment.study, f"Pairlab paused the study. {change} {advice}")
