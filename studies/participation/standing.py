"""How a sitting ends, and what can change its standing afterwards."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from studies.models import IMPOSSIBLE, Answer, Sitting, Study
from studies.models.sql import run_sql
from studies.participation import quality, seats, timing
from studies.participation.errors import TaskRefusal
from studies.participation.quality import UNCONFIRMED
from studies.participation.timing import Given

State = Sitting.State

_GIVEN = """
    SELECT answer.id, seat.makeup_round, choice, response_ms, away_ms, catch_answer, input, served_ms, received_ms
    FROM studies_seat seat JOIN studies_trial trial ON trial.seat_id = seat.id AND NOT void
    JOIN studies_answer answer ON trial.id = trial_id AND sitting_id = %s
    WHERE seat.id = %s ORDER BY received_ms, position
"""


def require_every_answer(sitting: Sitting) -> None:
    unanswered = """SELECT 1 FROM studies_trial trial WHERE seat_id = %s AND NOT void
                    AND NOT EXISTS (SELECT 1 FROM studies_answer WHERE trial_id = trial.id AND sitting_id = %s)"""
    if run_sql(unanswered, [sitting.seat_id, sitting.pk]):
        raise TaskRefusal(_("Some of your answers have not arrived. Reload the page to give them."), 409, "missing")


def finish(study: Study, sitting: Sitting, *, pending: bool) -> None:
    """Settle a locked sitting whose trials are all answered. Doing so again changes nothing.

    With `pending`, a sound one waits for `confirm` before it can win its seat.
    """
    if sitting.state != State.STARTED:
        return
    require_every_answer(sitting)
    rows = run_sql(_GIVEN, [sitting.pk, sitting.seat_id])
    answer_ids, makeup = [row[0] for row in rows], any(row[1] for row in rows)
    given = [Given(*row[2:]) for row in rows]
    doubts = [""] * len(given)
    if not study.earlier_rules:
        doubts = timing.doubts(given, consented_ms=int(sitting.consented_at.timestamp() * 1000))
        if 2 * sum(answer.input == "script" for answer in given) > len(given):
            sitting.signs.append("script")
    believed = [
        answer._replace(choice="unseen") if doubt else answer for answer, doubt in zip(given, doubts, strict=True)
    ]
    verdict = quality.review(study, sitting, believed, doubted=sum(map(bool, doubts)), makeup=makeup)
    for doubt in filter(None, set(doubts)):
        # An impossible sitting keeps what it claimed, so that the report can give the result without that rule.
        no_judgment = {} if IMPOSSIBLE in verdict.flags else {"choice": Answer.Choice.UNSEEN}
        these = [pk for pk, its_doubt in zip(answer_ids, doubts, strict=True) if its_doubt == doubt]
        Answer.objects.filter(pk__in=these).update(doubt=doubt, **no_judgment)
    sitting.flags += verdict.flags
    sitting.excluded_by += verdict.excluded_by
    sitting.finished_at = sitting.active_at = timezone.now()
    if not sitting.excluded_by:
        sitting.address_hash = ""  # Sound work no longer counts towards its network's limit.
    _place(sitting, pending and not study.earlier_rules, "finished_at", "active_at", "address_hash", "signs")


@transaction.atomic
def confirm(sitting: Sitting) -> None:
    """The marketplace has named the sitting's person."""
    _lock(sitting)
    lift(sitting, UNCONFIRMED, pending=False)


@transaction.atomic
def disown(sitting: Sitting, *, by_researcher: bool = False) -> None:
    """The marketplace has no record of the sitting. Under the earlier rules that only flags it, unless asked."""
    _lock(sitting)
    sitting.flags = list(dict.fromkeys([*sitting.flags, UNCONFIRMED]))
    if (by_researcher or not sitting.study.earlier_rules) and sitting.state not in Sitting.EMPTIED:
        sitting.excluded_by = list(dict.fromkeys([*sitting.excluded_by, UNCONFIRMED]))
    _place(sitting, sitting.state == State.PENDING)


def lift(sitting: Sitting, flag: str, *, pending: bool) -> None:
    """Take a flag off a locked sitting, which then counts if nothing else excludes it."""
    sitting.flags = [other for other in sitting.flags if other != flag]
    sitting.excluded_by = [other for other in sitting.excluded_by if other != flag]
    _place(sitting, pending)


@transaction.atomic
def withdraw(study: Study, worker_id: str) -> None:
    """Delete what a person gave, in all of their blocks."""
    for person in study.participants.select_for_update(no_key=True).filter(worker_id=worker_id):
        for sitting in person.sittings.order_by("pk"):
            _empty(sitting, State.WITHDRAWN)


@transaction.atomic
def erase(sitting: Sitting) -> None:
    """As a withdrawal, at the researcher's hand. Someone who had withdrawn already is still counted so."""
    _lock(sitting)
    if sitting.state != State.WITHDRAWN:
        _empty(sitting, State.ERASED)


def _empty(sitting: Sitting, state: Sitting.State) -> None:
    """The sitting itself stays, as the record of consent and pay.

    So does why it was excluded, or withdrawing would hide a run of failures from whatever guards the budget.
    """
    _lock(sitting)
    flags = [flag for flag in sitting.flags if flag in (*sitting.excluded_by, UNCONFIRMED)]
    nothing = {"about_you": {}, "device": "", "signs": [], "motion": ""}
    if sitting.move(state, flags=flags, **nothing):
        sitting.answers.all().delete()
        seats.vacate(sitting)


def _lock(sitting: Sitting) -> None:
    sitting.refresh_from_db(from_queryset=Sitting.objects.select_for_update(no_key=True))


def _place(sitting: Sitting, pending: bool, *changed: str) -> None:
    """Store a locked sitting's flags, and move a finished one to where they put it."""
    before = sitting.state
    if sitting.finished_at is None or before in Sitting.EMPTIED:
        state = before
    elif sitting.excluded_by:
        state = State.EXCLUDED
    elif before in (State.WON, State.SURPLUS):
        state = before
    elif pending:
        state = State.PENDING
    else:
        state = State.WON if seats.claim(sitting) else State.SURPLUS
    row = Sitting.objects.filter(pk=sitting.pk)
    changes = {name: getattr(sitting, name) for name in ("flags", "excluded_by", *changed)}
    if state == before:
        row.update(**changes)
        return
    row.move(state, **changes)
    sitting.state = state
    if state == State.EXCLUDED:
        seats.vacate(sitting)
    elif state == State.PENDING:
        seats.hold(sitting)
