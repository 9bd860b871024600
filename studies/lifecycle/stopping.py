"""A site on a researcher's own machine comes and goes, and must not leave a posting that leads to a dead link."""

from django.db.models import QuerySet

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch
from studies.lifecycle.addresses import require_posted_address
from studies.models import Study
from studies.recruiting.market import Market
from studies.recruiting.pausing import pause_because

STOPPED = "The study was paused because its site stopped. It resumes when the site starts at the same address."


def _collecting() -> QuerySet[Study]:
    return Study.objects.filter(state=Study.State.COLLECTING, simulated=False).order_by("pk")


def pause_for_stop() -> list[str]:
    """Halt the postings that Pairlab made, and return what the researcher should know or do."""
    notes = []
    for study in _collecting():
        route = recruiting.route_of(recruiting.current(study))
        if isinstance(route, Market) and pause_because(study, STOPPED):
            try:
                launch.halt_postings(study)
                notes.append(f"Paused “{study}” on {route.site}. Anyone at work on it is cut off until the site is up.")
            except Refusal:
                notes.append(f"“{study}” may still be recruiting on {route.site}. Pause it there now.")
        elif route.site:
            notes.append(f"Pause “{study}” on {route.site} now: its link is dead until this site is up again.")
    return notes


def resume_after_stop() -> list[str]:
    """Resume what a stop paused, and pause whatever was posted with an address that the site has left."""
    notes = []
    for study in Study.objects.filter(state=Study.State.PAUSED, recruitments__paused_because=STOPPED).order_by("pk"):
        try:
            launch.resume(study)
            notes.append(f"Resumed “{study}”.")
        except Refusal as refusal:
            notes.append(f"“{study}” stays paused. {refusal} Then run `pairlab recruit {study.pk} resume`.")
    for study in _collecting():
        try:
            require_posted_address(study)
        except Refusal as refusal:
            pause_because(study, str(refusal))
            notes.append(f"Paused “{study}”. {refusal}")
    return notes
