"""A participant's way in and out: the route says who they are, and participation seats them.

Each step replies with the person's whole visit.
"""

from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, Max, OuterRef, Q
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import visits
from studies.lifecycle.failures import pause_if_failing
from studies.lifecycle.visits import Json, Person
from studies.models import Answer, Recruitment, Sitting, Study, Trial
from studies.models.sql import run_sql
from studies.participation import motion, sittings, standing, texts, timing, visitors
from studies.participation.errors import TaskRefusal
from studies.participation.quality import FAILED_MOTION
from studies.participation.tokens import Entry, Ticket

State = Sitting.State
SWEPT_AFTER_CLOSING = timedelta(days=1)

preview = visits.preview


def welcome(study: Study, recruitment: Recruitment, visitor: recruiting.Visitor) -> Json:
    entry = Entry(
        study_key=study.key,
        recruitment_id=recruitment.pk,
        route=recruitment.route,
        worker_id=visitor.worker_id or visitors.new_worker_id(),
        place_id=visitor.place_id,
        arrival=visitor.arrival,
        confirmed=visitor.confirmed,
        anonymous=visitor.anonymous,
        consent_version=texts.consent_of(study, recruitment).version,
    )
    person = Person(study, recruitment, entry)
    history = person.history() if visitor.worker_id else []
    if history and history[-1].place_id != visitor.place_id:
        recruiting.reclaim(history[-1], visitor)
    return _resume(person, history)


def revisit(entry: Entry, code: object = None) -> Json:
    """The visit as it now stands. On an open link, a return code says whose."""
    if code is not None:
        if not entry.anonymous or not (worker_id := visitors.worker_id_of(code)):
            raise TaskRefusal(_("That is not a code from this study. Check it and try again."), 400, "code")
        entry = replace(entry, worker_id=worker_id)
    person = _person(entry)
    return _resume(person, person.history())


def consent(entry: Entry, *, address: str, device: object, px: object, signs: list[str]) -> Json:
    """Seat the participant. The same consent sent twice, or from two tabs, gives the same sitting."""
    person = _person(entry)
    study, network = person.study, visitors.scrambled(person.study, visitors.network_of(address))
    with transaction.atomic(), study.speaking():
        participant_id = sittings.lock_participant(study, entry.worker_id)
        history = person.history()
        place_used = entry.place_id and any(sitting.place_id == entry.place_id for sitting in history)
        if len(history) <= entry.earlier_sittings and not place_used:
            visits.check_open(study, under_way=entry.confirmed)
            if unfit := texts.screen_refusal(study, device, px):
                raise TaskRefusal(unfit, 409, "screen")
            _admit(person.recruitment, network)
            sitting = sittings.start(study, participant_id, history, entry, network=network, device=device, signs=signs)
            history.append(sitting)
    return visits.describe(person.at(history[-1]), history)


def decline(entry: Entry) -> Json:
    person = _person(entry)
    sittings.decline(person.study, entry)
    return visits.describe(person, person.history())


@transaction.atomic
def readmit(ticket: Ticket) -> None:
    """Give a lapsed sitting a paid place again, if the budget has one."""
    _readmit(sittings.lock(ticket))


def dots(ticket: Ticket) -> list[bytes]:
    sitting = run_sql("SELECT motion_tries FROM studies_sitting WHERE id = %s", [ticket.sitting_id])
    tries_used = sitting[0][0] if sitting else 0  # A preview has no sitting.
    return motion.clips(ticket.secret, motion.TRIES - tries_used)


def finish(entry: Entry, ticket: Ticket, motion_try: tuple[object, object] | None = None) -> Json:
    """Mark any try at the motion check, and settle the sitting once the check is over."""
    person = _person(entry)
    study = person.study
    if ticket.study_key != study.key:
        raise TaskRefusal(_("This request is not valid. Open the study's link again."), 403, "invalid")
    with transaction.atomic():
        sitting = sittings.lock(ticket)
        _readmit(sitting)
        sitting.study = study
        if sitting.recruitment_id == person.recruitment.pk:
            sitting.recruitment = person.recruitment
        if motion_try and visits.owes_motion_check(study, sitting):
            # First, or a refusal afterwards would say how the try went and then give it back.
            standing.require_every_answer(sitting)
            motion.record(study, sitting, *motion_try)
            if sitting.finished_at and sitting.motion == Sitting.Motion.PASSED:
                standing.lift(sitting, FAILED_MOTION, pending=recruiting.awaits_confirmation(sitting))
        if not visits.owes_motion_check(study, sitting):
            _settle(sitting)
    _watch_for_failures(sitting)
    only_sitting = study.blocks_per_person == 1
    return visits.describe(person.at(sitting), [sitting] if only_sitting else person.history())


def about(entry: Entry, replies: object) -> Json:
    person = _person(entry)
    sittings.describe(person.study, entry.worker_id, replies)
    return visits.describe(person, person.history())


def withdraw(entry: Entry) -> Json:
    person = _person(entry)
    standing.withdraw(person.study, entry.worker_id)
    return visits.describe(person, person.history())


def sweep() -> None:
    """Settle those who answered every pair but whose last request never came, and forget what is no longer needed."""
    answered = Answer.objects.filter(sitting=OuterRef(OuterRef("pk")), trial=OuterRef("pk"))
    unanswered = Trial.objects.filter(~Exists(answered), seat=OuterRef("seat"), void=False)
    recent = Q(study__closed_at=None) | Q(study__closed_at__gt=timezone.now() - SWEPT_AFTER_CLOSING)
    complete = Sitting.objects.filter(recent, ~Exists(unanswered), state=State.STARTED)
    for sitting in complete.select_related("study"):
        last_answer_ms = sitting.answers.aggregate(last=Max("received_ms", default=0))["last"]
        gone = timing.now_ms() - last_answer_ms > sitting.study.lease_minutes * 60_000
        if gone or not visits.owes_motion_check(sitting.study, sitting):
            _settle_if_complete(sitting)
    sittings.forget_addresses()


def _person(entry: Entry) -> Person:
    """Every step begins here, and plain SQL takes half the time that a queryset of so many columns does."""
    its_route = "SELECT * FROM studies_recruitment WHERE id = %s AND study_id = %s AND route = %s"
    for study in Study.objects.raw("SELECT * FROM studies_study WHERE key = %s", [entry.study_key]):
        for recruitment in Recruitment.objects.raw(its_route, [entry.recruitment_id, study.pk, entry.route]):
            recruitment.study = study
            return Person(study, recruitment, entry)
    raise TaskRefusal(_("This page is out of date. Open the study's link again."), 410, "gone")


def _resume(person: Person, history: list[Sitting]) -> Json:
    if history and history[-1].state == State.STARTED and not visits.owes_motion_check(person.study, history[-1]):
        _settle_if_complete(history[-1])
    return visits.describe(person, history)


def _admit(recruitment: Recruitment, network: str) -> None:
    """Reserve a paid place, taking one back if need be from a network that sits on several."""
    try:
        recruiting.admit(recruitment)
    except Refusal:
        for sitting in sittings.crowding(recruitment, network):
            sittings.lapse(sitting)
            with suppress(Refusal):
                return recruiting.admit(recruitment)
        raise


def _readmit(sitting: Sitting) -> None:
    if sitting.state == State.LAPSED:
        with sitting.study.speaking():
            recruiting.admit(sitting.recruitment)
        sitting.move(State.STARTED, active_at=timezone.now())


def _settle(sitting: Sitting) -> None:
    if sitting.state == State.STARTED:
        standing.finish(sitting.study, sitting, pending=recruiting.awaits_confirmation(sitting))


def _settle_if_complete(sitting: Sitting) -> None:
    with suppress(TaskRefusal), transaction.atomic():
        sitting.refresh_from_db(from_queryset=Sitting.objects.select_for_update(no_key=True))
        _settle(sitting)
    _watch_for_failures(sitting)


def _watch_for_failures(sitting: Sitting) -> None:
    """At once, since a quick run of failures could spend the budget between two sweeps."""
    if sitting.state == State.EXCLUDED:
        pause_if_failing(sitting.study)
