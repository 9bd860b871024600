"""Match finished sittings with what the marketplace reports, and record what each is owed."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from studies.models import Payment, Place, Recruitment, Sitting
from studies.recruiting.budget import lock, room
from studies.recruiting.links import OpenLink
from studies.recruiting.route import Route, allowed_minutes

State, Status = Payment.State, Place.Status
UNSENT = (State.OWED, State.STRANDED, State.HELD)
IMPOSSIBLE = "This sitting cannot have been done in the page."
MAYBE_PAID = "They may have been paid between the backup and its restore."
FURTHER_BLOCK = "Your pay for a further set of pairs. Thank you."


def _reward(recruitment: Recruitment, **fields: object) -> Payment:
    fee = recruitment.place_cost - recruitment.reward
    return Payment(recruitment=recruitment, amount=recruitment.reward, fee=fee, **fields)


def _earned(recruitment: Recruitment) -> list[tuple[Sitting, Payment]]:
    """An unsaved reward for each finished sitting that has none."""
    finished = recruitment.sittings.filter(finished_at__isnull=False, payment=None)
    earned = []
    for sitting in finished.select_related("participant").order_by("finished_at"):
        payment = _reward(recruitment, sitting=sitting, worker_id=sitting.participant.worker_id)
        if sitting.impossible and payment.amount:
            payment.state, payment.note = State.HELD, IMPOSSIBLE
        earned.append((sitting, payment))
    return earned


def _maybe_paid_before_restore(link: OpenLink, sitting: Sitting) -> bool:
    """Someone with an id or an invitation may also have come, and been paid, wholly after the backup."""
    restored_at = link.recruitment.restored_at
    if not restored_at or not link.recruitment.reward:
        return False
    # A platform approves each person only once, and an open link's newcomer is someone new.
    return sitting.consented_at < restored_at or not (link.site or link.anonymous)


def _rewarded_on_posting(recruitment: Recruitment) -> set[str]:
    """A change of reward makes a new route here, while the platform may have one posting, known by its ending."""
    same = {name: getattr(recruitment, name) for name in ("study", "route", "completion_code", "redirect_url")}
    payments = Payment.objects.filter(recruitment__in=Recruitment.objects.filter(**same))
    return set(payments.values_list("worker_id", flat=True))


@transaction.atomic
def _record_link(link: OpenLink) -> None:
    recruitment = lock(link.recruitment)
    if not (earned := _earned(recruitment)):
        return
    allowed, left = timedelta(minutes=allowed_minutes(recruitment)), room(recruitment)
    rewarded = _rewarded_on_posting(recruitment) if link.site else set()
    for sitting, payment in earned:
        if link.anonymous:
            payment.worker_id = sitting.pay_code
        elif link.site and payment.worker_id in rewarded:
            # A platform approves each person once, so this has to go out as a bonus.
            payment.kind, payment.reason = Payment.Kind.COMPENSATION, FURTHER_BLOCK
        rewarded.add(payment.worker_id)
        late = sitting.finished_at and sitting.finished_at > sitting.consented_at + allowed
        if late and payment.state == State.OWED:
            if left >= recruitment.place_cost:
                left -= recruitment.place_cost
            else:
                payment.state, payment.note = State.STRANDED, "Finished late, when the budget was spent."
        if _maybe_paid_before_restore(link, sitting):
            payment.state = State.UNKNOWN if payment.state == State.OWED else payment.state
            payment.note = f"{payment.note} {MAYBE_PAID}".strip()
    Payment.objects.bulk_create(payment for _, payment in earned)


def _follow(payment: Payment, place: Place) -> None:
    """Move a reward to where its place's status puts it."""
    if place.status == Status.APPROVED:
        payment.move(State.CONFIRMED, note="")
    elif place.status == Status.REJECTED:
        if payment.state != State.REJECTED:
            payment.move(State.REJECTED, note="")
    elif place.status in (Status.RETURNED, Status.TIMED_OUT):
        note = f"The marketplace has the place as {place.status}."
        if not payment.sitting_id or payment.state in (State.REJECTING, State.REJECTED):
            payment.move(State.CANCELLED, note=note)
        elif payment.state not in (State.STRANDED, State.HELD):
            payment.move(State.STRANDED, note=note)
    elif payment.state == State.STRANDED:
        payment.move(State.OWED, note="")
    elif payment.state == State.CANCELLED:
        payment.move(State.HELD, note="Handed in again, after its payment was dropped.")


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
            verdicts[sitting] = True
            _attach(payment, place)
        elif payment.state != State.STRANDED and collected:
            anothers = places.filter(remote_id=sitting.place_id).exclude(worker_id=worker).exists()
            if anothers or all_ended or sitting.active_at < overdue:
                whom = "someone else" if anothers else "no submission from this person"
                note = f"{market.site} names {whom} for the place. {payment.note}".strip()
                # Work that was neither possible nor handed in leaves nothing to decide.
                if payment.move(State.CANCELLED if payment.state == State.HELD else State.STRANDED, note=note):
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
        to, note = State(earlier.state), ""
        if to in (State.HELD, State.CANCELLED):
            unheld = State.OWED if to == State.HELD else State.STRANDED
            to, note = (State.HELD, payment.note) if payment.state == State.HELD else (unheld, "")
        earlier.move(to, sitting_id=payment.sitting_id, note=note)


def reconcile(route: Route, collected: bool) -> dict[Sitting, bool]:
    """Bring the ledger up to date. Returns the sittings newly found confirmed (True) or unconfirmed (False).

    A missing submission means something only if the marketplace's have just been `collected`.
    """
    recruitment = route.recruitment
    if isinstance(route, OpenLink):
        if recruitment.reward or not route.anonymous:
            _record_link(route)
        return {}
    Payment.objects.bulk_create(payment for _, payment in _earned(recruitment))
    verdicts = _match(route, collected)
    _hold_unclaimed(recruitment)
    rewards = recruitment.payments.filter(kind=Payment.Kind.REWARD).exclude(state=State.CONFIRMED)
    dropped = Q(state=State.CANCELLED) & ~Q(place__status__in=Place.HANDED_IN)
    for payment in rewards.exclude(dropped).select_related("place"):
        if payment.place:
            _follow(payment, payment.place)
    return verdicts
