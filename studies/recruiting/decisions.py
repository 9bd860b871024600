"""A researcher's acts on the ledger. Each is only recorded here; the next sync carries it out."""

from decimal import Decimal
from typing import Any

from django.db import transaction

from studies.errors import Refusal
from studies.models import ERASED, ZERO, Action, Payment, Place, Recruitment
from studies.recruiting.budget import lock, reserve
from studies.recruiting.market import Market
from studies.recruiting.mturk import MTurk
from studies.recruiting.prolific import REJECTION_CATEGORIES
from studies.recruiting.route import to_cent
from studies.recruiting.routes import route_of

State, Kind = Payment.State, Payment.Kind
LARGEST_BONUS = Decimal(1000)
LONGEST_REASON = 1000
SPENDING = ("approve", "compensate", "send_again")
BONUS_AFTER_RESTORE = "This study was restored from a backup, and its ledger lacks any bonus given after that."
COMPENSATION_REASON = "Your pay for the study, which you finished after your place had ended. Thank you."


def _found_there(payment: Payment) -> bool:
    """Whether it is held because the marketplace lists a bonus that may be this one."""
    return payment.state == State.HELD and payment.kind != Kind.REWARD and payment.unexplained > 0


def choices(payment: Payment) -> list[str]:
    """The names of this module's acts that the payment's state allows."""
    on_market = bool(payment.recruitment.endpoint)
    submitted = bool(payment.place and payment.place.status == Place.Status.SUBMITTED)
    owed, reward = payment.state == State.OWED, payment.kind == Kind.REWARD
    undecided = payment.state in (State.HELD, State.STRANDED)
    in_doubt = payment.state in (State.STRANDED, State.UNKNOWN, State.SENT)
    allowed = {
        "approve": payment.state == State.HELD,
        "reject": reward and (undecided or (owed and (submitted or not on_market))),
        "compensate": payment.state == State.STRANDED,
        "mark_paid": in_doubt or _found_there(payment) or (owed and not on_market),
        "send_again": payment.state == State.UNKNOWN and not (reward and on_market),
        "cancel": (not reward and undecided) or (owed and payment.kind == Kind.BONUS and payment.seen_before is None),
    }
    return [act for act, possible in allowed.items() if possible]


def _move(payment: Payment, act: str, to: Payment.State, **changes: object) -> None:
    if act not in choices(payment) or not payment.move(to, **changes):
        payment.refresh_from_db()
        unsubmitted = payment.kind == Kind.REWARD and not payment.place
        raise Refusal(
            f"Cannot {act.replace('_', ' ')} this {payment.kind}: the ledger has it as "
            f"“{payment.get_state_display().lower()}”{', with no submission' if unsubmitted else ''}."
        )


def _checked_reason(reason: str, shortest: int = 1) -> str:
    reason = " ".join(reason.split())
    if not reason.isprintable() or not shortest <= len(reason) <= LONGEST_REASON:
        raise Refusal(f"Give the participant a reason, of {shortest} to {LONGEST_REASON:,} characters.")
    return reason


def cost(payment: Payment) -> Decimal:
    """What paying it would take, with fees. A stranded reward would go as compensation."""
    stranded = payment.state == State.STRANDED
    return payment.amount + (route_of(payment.recruitment).fee(payment.amount) if stranded else payment.fee)


@transaction.atomic
def approve(payment: Payment) -> None:
    """Pay what was held for review. Only a marketplace's own place has kept its part of the budget meanwhile."""
    on_a_place = payment.kind == Kind.REWARD and payment.recruitment.endpoint
    if payment.state == State.HELD and not on_a_place:
        reserve(payment.recruitment, cost(payment))
    _move(payment, "approve", State.OWED, note="", list_number=None)


def reject(payment: Payment, reason: str, category: str = "OTHER") -> None:
    route = route_of(payment.recruitment)
    if category not in REJECTION_CATEGORIES:
        raise Refusal(f"The category must be one of {', '.join(REJECTION_CATEGORIES)}.")
    if isinstance(route, Market) and payment.place and payment.place.status in Place.UNDECIDED:
        to, reason = State.REJECTING, _checked_reason(reason, route.shortest_rejection)
    else:
        to, reason = State.REJECTED, _checked_reason(reason)
    _move(payment, "reject", to, reason=reason, category=category, note="")


@transaction.atomic
def compensate(payment: Payment) -> None:
    """Pay the reward, as a bonus, to someone who finished but whose place had ended."""
    recruitment, place = payment.recruitment, payment.place
    route = route_of(recruitment)
    if isinstance(route, Market) and not place:
        # Any place of theirs shows that the marketplace knows them, and can carry a bonus.
        place = Place.objects.filter(batch__recruitment=recruitment, worker_id=payment.worker_id).first()
        if not place and payment.state == State.STRANDED:
            why = " It pays bonuses only on submitted assignments." if isinstance(route, MTurk) else ""
            raise Refusal(
                f"{route.site} confirms no place for this person, so Pairlab cannot pay them there.{why} "
                "If you pay them another way, mark this as paid."
            )
    fee = cost(payment) - payment.amount
    if payment.state == State.STRANDED:
        reserve(recruitment, payment.amount + fee)
    _move(
        payment, "compensate", State.OWED,
        kind=Kind.COMPENSATION, place=place, fee=fee, reason=COMPENSATION_REASON, note="",
    )  # fmt: skip


@transaction.atomic
def mark_paid(payment: Payment) -> None:
    """Record a payment that the researcher has seen arrive, or has made by hand."""
    changes = {}
    if payment.state == State.STRANDED:
        reserve(payment.recruitment, payment.amount)
        changes = {"kind": Kind.COMPENSATION, "fee": ZERO}
    elif _found_there(payment):
        reserve(payment.recruitment, cost(payment))
    _move(payment, "mark_paid", State.CONFIRMED, note="Marked as paid by a researcher.", **changes)


def send_again(payment: Payment) -> None:
    """The researcher has seen that it never arrived. The marketplace is still checked once more first."""
    _move(payment, "send_again", State.OWED, note="", list_number=None)


def cancel(payment: Payment) -> None:
    _move(payment, "cancel", State.CANCELLED, note="")


def bonus_cost(recruitment: Recruitment, amount: Decimal) -> Decimal:
    if not amount.is_finite() or not 0 < amount <= LARGEST_BONUS or amount != to_cent(amount):
        raise Refusal(f"A bonus is from 0.01 to {LARGEST_BONUS:,}, with two decimals at most.")
    return amount + route_of(recruitment).fee(amount)


@transaction.atomic
def bonus(recruitment: Recruitment, worker_id: str, amount: Decimal, reason: str, user: Any = None) -> Payment:
    """The same amount and reason for the same person is the same bonus, however often it is asked for."""
    total, reason = bonus_cost(recruitment, amount), _checked_reason(reason)
    lock(recruitment)  # A double click waits here.
    theirs = recruitment.payments.filter(worker_id=worker_id).exclude(state=State.CANCELLED)
    if worker_id.startswith(ERASED) or not theirs.exists():
        raise Refusal(f"Nobody with the id “{worker_id}” has finished this study.")
    if same := theirs.filter(kind=Kind.BONUS, amount=amount, reason=reason).first():
        return same
    reserve(recruitment, total)
    payment = recruitment.payments.create(
        worker_id=worker_id, kind=Kind.BONUS, amount=amount, fee=total - amount, reason=reason
    )
    Action.log("payment", recruitment.study, f"Bonus: {payment}, {recruitment.money(amount)}", user)
    return payment


@transaction.atomic
def raise_budget(recruitment: Recruitment, budget: Decimal) -> None:
    old = lock(recruitment)
    if not old.confirmed_at or old.budget is None:
        raise Refusal("Until launch, the budget is part of the recruiting set-up.")
    if not budget.is_finite() or not old.budget < budget <= 10**9 or budget != to_cent(budget):
        raise Refusal(f"Give a new budget above {old.money(old.budget)}, with two decimals at most.")
    recruitment.budget, recruitment.sync_at = budget, None
    recruitment.save(update_fields=["budget", "sync_at"])
