"""Send what is owed, at most once.

A payment is marked unknown before the call that moves its money. So a worker that dies, or a reply that
is lost, leaves it unknown, and only the marketplace's own record or a researcher moves it on from there.
"""

from collections.abc import Callable
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from studies.models import Payment, Place, Recruitment
from studies.recruiting.budget import reserve
from studies.recruiting.market import Declined, Lost, Market, MarketError, Unavailable

State, Kind, Status = Payment.State, Payment.Kind, Place.Status
UNSETTLED = (State.OWED, State.UNKNOWN, State.SENT, State.REJECTING)
THROUGH_THE_MARKET = Q(seen_before__isnull=False) | Q(unexplained__gt=0)  # Sent by Pairlab, or found there.


def _send(payment: Payment, call: Callable[[], object], **changes: object) -> None:
    before = {"sent_at": payment.sent_at, "seen_before": payment.seen_before}
    if not payment.move(State.UNKNOWN, sent_at=timezone.now(), note="", **changes):
        return
    try:
        call()
    except (Declined, Unavailable) as error:
        payment.move(State.OWED, note=str(error), **before)
        raise
    except Lost as error:
        payment.move(State.UNKNOWN, note=str(error))
        raise
    payment.move(State.SENT)


def _read_status(market: Market, place: Place) -> str:
    place.status = market.status(place)
    place.save(update_fields=["status"])
    return place.status


def _decide(market: Market, payment: Payment, place: Place) -> None:
    if payment.state == State.UNKNOWN and _read_status(market, place) == Status.SUBMITTED:
        payment.move(State.OWED)
    if place.status != Status.SUBMITTED:
        return
    if payment.state == State.REJECTING:
        market.reject(place, payment.reason, payment.category)
    elif payment.state == State.OWED:
        _send(payment, lambda: market.approve(place))


def _handed_in_after_all(market: Market, payment: Payment, place: Place) -> bool:
    """A timed-out place can still be handed in, or approved on the marketplace's own site."""
    unsent = payment.kind == Kind.COMPENSATION and payment.state == State.OWED and payment.seen_before is None
    own_place = not place.payments.filter(kind=Kind.REWARD).exists()
    return unsent and own_place and _read_status(market, place) in Place.HANDED_IN


def _explain(market: Market, payment: Payment, place: Place) -> None:
    """Tried once, so that nobody gets the message twice and no payment waits for it."""
    try:
        market.explain_bonus(place, payment.reason)
    except MarketError as error:
        payment.move(State.CONFIRMED, note=f"Paid, but its reason may not have reached them. {error}")


def _pay_extra(market: Market, payment: Payment) -> None:
    """Bonuses and compensation, which marketplaces pay on top of a place."""
    others = market.recruitment.payments.filter(worker_id=payment.worker_id).exclude(pk=payment.pk)
    place = payment.place
    if not place:
        decided = (State.SENT, State.CONFIRMED, State.REJECTED)
        base = others.filter(state__in=decided, place__isnull=False).first()
        if not base or not (place := base.place):
            return
    elif _handed_in_after_all(market, payment, place):
        fee = market.recruitment.place_cost - market.recruitment.reward
        payment.move(State.OWED, kind=Kind.REWARD, fee=fee, reason="")
        return
    # The marketplace lists bonuses by amount alone, so equal ones to one person go out one at a time.
    in_flight = others.filter(amount=payment.amount, seen_before__isnull=False, state__in=UNSETTLED)
    if payment.seen_before is None and in_flight.exists():
        return

    listed = market.bonuses(place).count(payment.amount)
    if payment.seen_before is not None and listed > payment.seen_before:
        if payment.move(State.CONFIRMED, note=""):
            _explain(market, payment, place)
    elif payment.state == State.UNKNOWN and market.lists_bonuses_at_once:
        payment.move(State.OWED)
    if payment.state == State.OWED:
        recorded = others.filter(THROUGH_THE_MARKET, amount=payment.amount, state=State.CONFIRMED).count()
        _send_extra(market, payment, place, listed=listed, recorded=recorded)


def _send_extra(market: Market, payment: Payment, place: Place, *, listed: int, recorded: int) -> None:
    """`listed` and `recorded` count the person's bonuses of this amount, on the marketplace and in the ledger."""
    # It may have been paid on the marketplace's own site, or before a restore.
    if payment.seen_before is None and listed - recorded > payment.unexplained:
        note = (
            f"{market.site} lists a bonus of this amount for them that the ledger lacks. "
            "If it is this one, mark it as paid. Approving sends another."
        )
        payment.move(State.HELD, note=note, unexplained=listed - recorded)
        return
    call, fee = market.prepare_bonus(place, payment)
    if fee > payment.fee:
        with transaction.atomic():
            reserve(market.recruitment, fee - payment.fee)
    # One that was marked as paid may yet be listed, and must not be taken for this one.
    seen_before = listed if market.lists_bonuses_at_once else max(listed, recorded)
    _send(payment, call, place=place, fee=fee, seen_before=seen_before)


def due(recruitment: Recruitment) -> QuerySet[Payment]:
    """Payments that need a call now: rewards first, since a bonus waits for its reward."""
    reviewed = timezone.now() - timedelta(hours=recruitment.review_hours)
    approvable = Q(state=State.OWED) & (Q(sitting=None) | Q(sitting__finished_at__lte=reviewed))
    decisions = Q(kind=Kind.REWARD, place__status=Status.SUBMITTED) & (
        approvable | Q(state__in=(State.UNKNOWN, State.REJECTING))
    )
    extras = ~Q(kind=Kind.REWARD) & Q(state__in=UNSETTLED)
    return recruitment.payments.filter(decisions | extras).select_related("place__batch").order_by("-kind", "pk")


def pay(market: Market, payment: Payment) -> None:
    if payment.kind != Kind.REWARD:
        _pay_extra(market, payment)
    elif payment.place:
        _decide(market, payment, payment.place)
