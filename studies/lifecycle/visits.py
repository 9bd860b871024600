"""A person's whole visit as the task page gets it: their blocks, codes and rights, and what they may do next."""

import time
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from studies import recruiting
from studies.errors import Refusal
from studies.models import Participant, Recruitment, Seat, Sitting, Study
from studies.models.sql import run_sql
from studies.participation import motion, seats, sittings, stimuli, tokens, visitors
from studies.participation.errors import TaskRefusal

# People whom a marketplace has already let in may finish for this long after the study closes.
CLOSING_GRACE = timedelta(hours=3)

Json = dict[str, Any]


@dataclass(frozen=True)
class Person:
    """Someone at a study's page, of whom nothing need be stored yet."""

    study: Study
    recruitment: Recruitment
    entry: tokens.Entry

    def history(self) -> list[Sitting]:
        return sittings.history(self.study, self.entry.worker_id)

    def at(self, sitting: Sitting) -> "Person":
        """A worker with two paid places open in two tabs has one sitting, and both tabs go on with its place."""
        return replace(self, entry=replace(self.entry, place_id=sitting.place_id))


def check_open(study: Study, *, under_way: bool) -> None:
    if not study.launched:
        raise TaskRefusal(_("This study has not opened yet."), 409, "unopened")
    if study.state == Study.State.PAUSED and not under_way:
        raise TaskRefusal(_("This study is paused. Please try again later."), 409, "paused")
    if is_over(study) or (study.closed_at and not under_way):
        raise TaskRefusal(_("This study has finished. Thank you for your interest."), 410, "closed")


def is_over(study: Study) -> bool:
    """Whether it is too late even for people who had begun."""
    return study.closed_at is not None and timezone.now() >= study.closed_at + CLOSING_GRACE


def owes_motion_check(study: Study, sitting: Sitting) -> bool:
    """A sitting that was settled in its person's absence can still take the check when they return."""
    return sitting.state not in Sitting.EMPTIED and motion.tries_left(study, sitting) > 0 and not is_over(study)


def describe(person: Person, history: list[Sitting]) -> Json:
    with person.study.speaking():
        return _describe(person, history)


def _describe(person: Person, history: list[Sitting]) -> Json:
    study, entry = person.study, person.entry
    # On a marketplace, each block has a paid place and a page of its own.
    here = [sitting for sitting in history if sitting.place_id == entry.place_id]
    withdrawn = any(sitting.state in Sitting.EMPTIED for sitting in history)
    finished = [sitting for sitting in here if sitting.finished_at]
    visit = _blank() | {
        "token": tokens.sign(replace(entry, earlier_sittings=len(history), issued_ns=time.time_ns())),
        "code": visitors.code_of(entry.worker_id) if entry.anonymous else "",
        "began": history[0].consented_at.isoformat() if history else None,
        "blocks": [{"id": sitting.secret, "handOff": _hand_off(person, sitting)} for sitting in finished],
        "about": bool(study.about_you and finished) and not withdrawn and not _described(finished[0]),
        "withdrawn": withdrawn,
    }
    try:
        if here and (here[-1].state in Sitting.UNFINISHED or owes_motion_check(study, here[-1])):
            check_open(study, under_way=True)
            visit["sitting"] = _under_way(study, here[-1].seat, here[-1], first=len(history) == 1)
        elif not (here and entry.place_id):
            _check_room(person, history)
            visit["offer"] = True
    except Refusal as refusal:
        visit |= {"notice": str(refusal), "reason": getattr(refusal, "reason", "full")}
    return visit


def preview(study: Study, condition: int = 0) -> Json:
    """A condition's first seat as a researcher tries it: no sitting, so nothing can be stored."""
    seat = study.seats.filter(condition=condition).first()
    if seat is None:
        raise TaskRefusal("Build the pairs first, and then preview the task.")
    return _blank() | {"sitting": _under_way(study, seat, Sitting(), first=True) | {"preview": True}}


def _blank() -> Json:
    return {
        "token": "", "code": "", "began": None, "offer": False, "notice": "", "reason": "", "sitting": None,
        "blocks": [], "about": False, "withdrawn": False,
    }  # fmt: skip


def _check_room(person: Person, history: list[Sitting]) -> None:
    """Say before consent whatever would turn this person away after it."""
    study, recruitment, confirmed = person.study, person.recruitment, person.entry.confirmed
    sittings.check_limit(study, history)
    check_open(study, under_way=confirmed)
    if not confirmed and not seats.has_room(study, [sitting.seat for sitting in history]):
        raise TaskRefusal(sittings.FULL, 409, "full")
    try:
        with transaction.atomic() if recruitment.reward else nullcontext():  # Reading the budget locks it.
            recruiting.admit(recruitment)
    except Refusal:
        if recruitment.retired or not sittings.crowding(recruitment).exists():
            raise


def _hand_off(person: Person, sitting: Sitting) -> Json:
    """Everyone who finished is handed off alike, so the page cannot tell an excluded sitting from another."""
    same_route = sitting.recruitment_id == person.recruitment.pk
    return vars(recruiting.hand_off(person.recruitment if same_route else sitting.recruitment, sitting))


def _described(sitting: Sitting) -> bool:
    return Participant.objects.filter(pk=sitting.participant_id, described=True).exists()


def _under_way(study: Study, seat: Seat, sitting: Sitting, *, first: bool) -> Json:
    trials = run_sql(
        """SELECT position, void, answer.id FROM studies_trial trial
           LEFT JOIN studies_answer answer ON trial_id = trial.id AND sitting_id = %s WHERE seat_id = %s""",
        [sitting.pk or 0, seat.pk],
    )
    answered = sorted(position for position, _void, answer_id in trials if answer_id)
    condition = study.all_conditions[seat.condition]
    ticket = tokens.Ticket(study.key, sitting.pk, sitting.secret, seat.pk, len(trials), condition.picture)
    return {
        "id": sitting.secret,
        "token": tokens.sign(ticket),
        "trials": len(trials),
        "answered": answered,
        "void": [position for position, void, _answer_id in trials if void],
        "practice": stimuli.practice_answers(study.pk) if first and not answered else [],
        "exposureMs": condition.exposure_ms,
        "shown": sitting.shown,
        "motionTries": motion.tries_left(study, sitting),
    }
