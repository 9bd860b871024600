"""A participant's way in and out: the route says who they are, and participation seats them."""

from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from studies import recruiting
from studies.models import Recruitment, Sitting, Study
from studies.participation import answers, seats, sittings, stimuli, tokens
from studies.participation.errors import TaskRefusal
from studies.participation.texts import consent_of

# People whom a marketplace has already let in may finish for this long after the study closes.
CLOSING_GRACE = timedelta(hours=3)

TaskState = dict[str, Any]


@dataclass(frozen=True)
class Welcome:
    """What the task page starts from: a consent to give, a sitting to resume, or both after a finished block."""

    entry: str | None = None
    sitting: TaskState | None = None


def welcome(study: Study, recruitment: Recruitment, visitor: recruiting.Visitor) -> Welcome:
    earlier = sittings.history(study, visitor.worker_id)
    last = earlier[-1] if earlier else None
    if last and (last.place_id == visitor.place_id or recruiting.reclaim(last, visitor)):
        if last.state == Sitting.State.STARTED:
            _check_open(study, under_way=True)
            seats.renew(last.pk)
        # On a marketplace, another block needs another paid place.
        again = not visitor.place_id and study.state == Study.State.COLLECTING
        more = again and sittings.may_take_another(study, earlier)
        return Welcome(_entry(study, recruitment, visitor, len(earlier)) if more else None, resume(last))
    _check_open(study, under_way=visitor.confirmed)
    sittings.check_limit(study, earlier)
    return Welcome(_entry(study, recruitment, visitor, len(earlier)))


def consent(entry: tokens.Entry, *, address: str, device: object) -> TaskState:
    """Seat the participant. The same consent sent twice, or from two tabs, gives the same sitting."""
    recruitment = Recruitment.objects.select_related("study").filter(pk=entry.recruitment_id).first()
    if recruitment is None:
        raise TaskRefusal("This study no longer exists.", 410)
    study = recruitment.study
    with transaction.atomic():
        participant_id = sittings.lock_participant(study, entry.worker_id)
        earlier = sittings.history(study, entry.worker_id)
        if len(earlier) > entry.earlier_sittings:
            return resume(earlier[entry.earlier_sittings])
        _check_open(study, under_way=entry.confirmed)
        recruiting.admit(recruitment)
        sitting = sittings.start(study, participant_id, earlier, entry, address=address, device=device)
    return _under_way(study.pk, sitting.seat_id, sitting.pk, answered=[], practise=not earlier)


def resume(sitting: Sitting) -> TaskState:
    if sitting.state != Sitting.State.STARTED:
        return _ended(sitting, sittings.ticket_for(sitting.seat_id, sitting.pk)[0])
    answered = answers.answered_positions(sitting.pk)
    first = not Sitting.objects.filter(participant_id=sitting.participant_id, pk__lt=sitting.pk).exists()
    return _under_way(sitting.study_id, sitting.seat_id, sitting.pk, answered, practise=first and not answered)


@transaction.atomic
def finish(ticket: tokens.Ticket) -> TaskState:
    sitting = sittings.lock(ticket)
    sittings.finish(sitting.study, sitting)
    return _ended(sitting, ticket)


@transaction.atomic
def withdraw(ticket: tokens.Ticket) -> TaskState:
    return _ended(sittings.withdraw(sittings.lock(ticket)), ticket)


def preview(study: Study) -> TaskState:
    """The first seat as a researcher tries it: no sitting, so nothing can be stored."""
    seat = study.seats.first()
    if seat is None:
        raise TaskRefusal("Build the pairs first, and then preview the task.")
    return _under_way(study.pk, seat.pk, None, answered=[], practise=True)


def _check_open(study: Study, *, under_way: bool) -> None:
    if not study.launched:
        raise TaskRefusal("This study has not opened yet.")
    if study.state == Study.State.PAUSED and not under_way:
        raise TaskRefusal("This study is paused. Please try again later.")
    if study.closed_at and not (under_way and timezone.now() < study.closed_at + CLOSING_GRACE):
        raise TaskRefusal("This study has finished. Thank you for your interest.", 410)


def _entry(study: Study, recruitment: Recruitment, visitor: recruiting.Visitor, earlier: int) -> str:
    who = visitor.worker_id, visitor.place_id, visitor.arrival, visitor.confirmed
    return tokens.sign(tokens.Entry(recruitment.pk, *who, consent_of(study, recruitment).version, earlier))


def _under_way(
    study_id: int, seat_id: int, sitting_id: int | None, answered: list[int], *, practise: bool
) -> TaskState:
    ticket, void = sittings.ticket_for(seat_id, sitting_id)
    return {
        "state": "started",
        "id": sitting_id,
        "token": tokens.sign(ticket),
        "trials": ticket.trials,
        "answered": answered,
        "void": void,
        "practice": stimuli.practice_answers(study_id) if practise else [],
    }


def _ended(sitting: Sitting, ticket: tokens.Ticket) -> TaskState:
    """Everyone who finished is handed off alike, so the page cannot tell an excluded sitting from another."""
    return {
        "state": "withdrawn" if sitting.state == Sitting.State.WITHDRAWN else "finished",
        "id": sitting.pk,
        "token": tokens.sign(ticket),
        "handOff": asdict(recruiting.hand_off(sitting.recruitment, sitting)) if sitting.finished_at else None,
    }
