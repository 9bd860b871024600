"""A site on a researcher's own machine comes and goes, and must not leave a posting that leads to a dead link."""

from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch
from studies.lifecycle.addresses import prove_reachable, require_posted_address
from studies.models import Payment, Recruitment, Study
from studies.participation.progress import progress
from studies.participation.texts import questions_about_you
from studies.phrases import counted
from studies.recruiting.market import Market
from studies.recruiting.pausing import pause_because
from studies.recruiting.payments import UNSETTLED

State = Study.State
TIME_FOR_QUESTIONS = timedelta(minutes=2)
STOPPED = "The study was paused because its link led nowhere. It resumes once the site is up at that address again."


def under_way() -> QuerySet[Study]:
    """Real studies that are open, or that a marketplace may not be done with."""
    unsettled = Recruitment.objects.filter(settled_at=None).exclude(confirmed_at=None).exclude(endpoint="")
    wanted = Q(state__in=[State.COLLECTING, State.PAUSED]) | Q(pk__in=unsettled.values("study"))
    return Study.objects.filter(wanted, simulated=False).order_by("pk")


def still_at_work(study: Study) -> bool:
    """Whether stopping the site would cut someone off. It does not wait on a marketplace that is failing."""
    places_held = study.recruitments.filter(error="", batches__ended=False, batches__working__gt=0)
    just_finished = study.sittings.filter(finished_at__gt=timezone.now() - TIME_FOR_QUESTIONS, about_you={})
    on_questions = bool(questions_about_you(study)) and just_finished.exists()
    return bool(progress(study).active) or places_held.exists() or on_questions


def _stop_recruiting(study: Study) -> list[str]:
    """Halt the postings that Pairlab made, and ask the researcher to halt their own."""
    route, notes = recruiting.route_of(recruiting.current(study)), []
    paused = isinstance(route, Market) and pause_because(study, STOPPED)
    if route.site and not isinstance(route, Market) and study.state != State.CLOSED:
        notes.append(f"Pause “{study}” on {route.site} now: its link is dead until this site is up at that address.")
    if study.state == State.COLLECTING:
        return notes
    try:
        launch.halt_postings(study)
    except Refusal:
        return [*notes, f"“{study}” may still be recruiting on its marketplace. Pause it there now."]
    if paused:
        notes.append(f"Paused “{study}” on {route.site}.")
    return notes


def _left_undone(study: Study) -> list[str]:
    notes = [f"People at work on “{study}” are cut off until the site is up again."] if still_at_work(study) else []
    unsettled = Payment.objects.filter(recruitment__study=study, state__in=UNSETTLED).exclude(recruitment__endpoint="")
    if count := unsettled.count():
        remedy = f"Start the site again later, or run `pairlab recruit {study.pk} status`."
        notes.append(f"“{study}” has {counted(count, 'payment')} still to settle. {remedy}")
    return notes


def pause_for_stop() -> list[str]:
    """Call it as the site stops. Returns what the researcher should know or do."""
    notes = []
    for study in under_way():
        notes += _stop_recruiting(study) + _left_undone(study)
    return notes


def pause_unreachable() -> list[str]:
    """A tunnel can die under a running site, and a crash leaves postings live for an address that may be gone."""
    notes = []
    for study in under_way().filter(state=State.COLLECTING):
        try:
            require_posted_address(study)
            prove_reachable(study)
        except Refusal as refusal:
            notes += [f"“{study}” cannot be reached. {refusal}", *_stop_recruiting(study)]
    return notes


def resume_after_stop(only: Study | None = None) -> list[str]:
    """A site that is up for one study leaves the others paused, since it will go down under their participants."""
    waiting = Recruitment.objects.filter(paused_because=STOPPED, retired=False)
    stopped = under_way().filter(state=State.PAUSED, pk__in=waiting.values("study"))
    notes = []
    for study in stopped.filter(pk=only.pk) if only else stopped:
        try:
            launch.resume(study, only_if_because=STOPPED)
        except Refusal as refusal:
            notes.append(f"“{study}” stays paused. {refusal}")
        else:
            troubles = recruiting.troubles(study)
            notes.append(f"“{study}” is held up. {' '.join(troubles)}" if troubles else f"Resumed “{study}”.")
    return notes
