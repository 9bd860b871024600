"""Match finished sittings with what the marketplace reports, and record what each is owed."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from studies.models import Payment, Place, Recruitment, Sitting
from studies.recruiting.budget import room
from studies.recruiting.links import OpenLink, personal_code
from studies.recruiting.route import Route, allowed_minutes

State, Status = Payment.State, Place.Status
UNSENT = (State.OWED, State.STRANDED)


def _reward(recruitment: Recruitment, **fields: object) -> Payment:
    fee = recruitment.place_cost - recruitment.reward
    return Payment(recruitment=recruitment, amount=recruitment.reward, fee=fee, **fields)


def _unrecorded(recruitment: Recruitment) -> list[Sitting]:
    finished = recruitment.sittings.filter(finished_at__isnull=False, payment=None)
    return list(finished.select_related("participant").order_by("finished_at"))


def _record_link(link: OpenLink) -> None:
    recruitment = link.recruitment
    if link.anonymous and not recruitment.reward:
        return
    allowed = timedelta(minutes=allowed_minutes(recruitment))
    with transaction.atomic():
        left, payments = room(recruitment), []
        for sitting in _unrecorded(recruitment):
            worker = personal_code(sitting.pk) if link.anonymous else sitting.participant.worker_id
            payments.append(payment := _reward(recruitment, sitting=sitting, worker_id=worker))
            if sitting.finished_at and sitting.finished_at > sitting.consented_at + allowed:
                if left >= recruitment.place_cost:
                    left -= recruitment.place_cost
                else:
                    payment.state, payment.note = State.STRANDED, "Finished late, when the budget was spent."
        Payment.objects.bulk_create(payments)


def _follow(payment: Payment, place: Place) -> None:
    """Move a reward to where its place's status puts it."""
    if place.status == Status.APPROVED:
        payment.move(State.CONFIRMED, note="")
    elif place.status == Status.REJECTED:
        if payment.state != State.REJECTED:
            payment.move(State.REJECTED, note="")
    elif place.status in (Status.RETURNED, Status.TIMED_OUT):
        if payment.state != State.STRANDED:
            deserved = payment.sitting_id and payment.state not in (State.REJECTING, State.REJECTED)
            to = State.STRANDED if deserved else State.CANCELLED
            payment.move(to, note=f"The marketplace has the place as {place.status}.")
    elif payment.state == State.STRANDED:
        payment.move(State.OWED, note="")


def _match(market: Route, collected: bool) -> dict[Sitting, bool]:
    """A place pays for a sitting only if the marketplace names the same worker."""
    recruitment = market.recruitment
    places = Place.objects.filter(batch__recruitment=recruitment)
    spoken_for = recruitment.payments.filter(sitting__isnull=False, place__isnull=False).values("place")
    by_claim = {
        (place.worker_id, claim): place
        for place in places.exclude(pk__in=spoken_for)
        for claim in (place.remote_id, f"sitting {place.receipt}")
    }
    overdue = timezone.now() - timedelta(minutes=allowed_minutes(recruitment))
    all_ended = not recruitment.batches.filter(ended=False).exists()
    waiting = recruitment.payments.filter(kind=Payment.Kind.REWARD, place=None, state__in=UNSENT)
    verdicts, matched = {}, set()
    for payment in waiting.select_related("sitting").order_by("pk"):
        if not (sitting := payment.sitting):
            continue
        worker = payment.worker_id
        place = by_claim.get((worker, f"sitting {sitting.pk}")) or by_claim.get((worker, sitting.place_id))
        if place and place.pk not in matched:
            matched.add(place.pk)
            if payment.state == State.STRANDED:
                verdicts[sitting] = True
            _attach(payment, place)
        elif payment.state == State.OWED and collected:
            anothers = places.filter(remote_id=sitting.place_id).exclude(worker_id=worker).exists()
            if anothers or all_ended or sitting.active_at < overdue:
                whom = "someone else" if anothers else "no submission from this person"
                if payment.move(State.STRANDED, note=f"{market.site} names {whom} for the place."):
                    verdicts[sitting] = False
    return verdicts


def _hold_unclaimed(recruitment: Recruitment) -> None:
    # A place handed in after its compensation went out needs a decision. Before, the reward takes over.
    unsent = Q(kind=Payment.Kind.COMPENSATION, state=State.OWED, seen_before=None)
    claims = recruitment.payments.filter(Q(kind=Payment.Kind.REWARD) | unsent).exclude(place=None)
    handed_in = Place.objects.filter(batch__recruitment=recruitment, status__in=Place.HANDED_IN)
    note = "Handed in, but with no finished sitting left to pay for."
    Payment.objects.bulk_create(
        _reward(recruitment, place=place, worker_id=place.worker_id, state=State.HELD, note=note)
        for place in handed_in.exclude(pk__in=claims.values("place"))
    )


@transaction.atomic
def _attach(payment: Payment, place: Place) -> None:
    """Tie a sitting's reward to its place. If the place was handed in first, its line takes the sitting."""
    earlier = place.payments.select_for_update().filter(kind=Payment.Kind.REWARD).first()
    if not earlier:
        payment.move(payment.state, place=place)
    elif Payment.objects.filter(pk=payment.pk, state=payment.state, kind=payment.kind).delete()[0]:
        to = {State.HELD: State.OWED, State.CANCELLED: State.STRANDED}.get(State(earlier.state), earlier.state)
        earlier.move(to, sitting_id=payment.sitting_id, note="")


def reconcile(route: Route, collected: bool) -> dict[Sitting, bool]:
    """Bring the ledger up to date. Returns the sittings newly found unconfirmed (False) or confirmed after all.

    A missing submission means something only if the marketplace's have just been `collected`.
    """
    recruitment = route.recruitment
    if isinstance(route, OpenLink):
        _record_link(route)
        return {}
    Payment.objects.bulk_create(
        _reward(recruitment, sitting=sitting, worker_id=sitting.participant.worker_id)
        for sitting in _unrecorded(recruitment)
    )
    verdicts = _match(route, collected)
    _hold_unclaimed(recruitment)
    rewards = recruitment.payments.filter(kind=Payment.Kind.REWARD).select_related("place")
    for payment in rewards.exclude(state__in=(State.CONFIRMED, State.CANCELLED)):
        if payment.place:
            _follow(payment, payment.place)
    return verdicts
