"""A pilot is a study of its own on a few blocks of another's design, so it pools with nothing and freezes nothing."""

from dataclasses import dataclass
from decimal import ROUND_UP, Decimal
from math import ceil
from typing import Any

import numpy as np
from django.db import transaction

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import editing
from studies.lifecycle.creating import make_study
from studies.models import Answer, Recruitment, Sitting, Study
from studies.participation.progress import motion_failures
from studies.participation.texts import task_minutes
from studies.phrases import counted
from studies.recruiting.quotes import FAIR_HOURLY
from studies.recruiting.route import to_cent

Via = Recruitment.Via
MAX_BLOCKS = 20
UNTIMED_MINUTES = 1  # The consent page and the debrief are read outside the sitting.
QUICKEST_CHOICE_MS = 200
SAY_NOTHING_OF_ATTENTION = {"too-fast", "away", "unconfirmed"}


@dataclass(frozen=True)
class Proposal:
    sittings: int
    median_minutes: float
    minutes: int
    reward: Decimal
    currency: str
    too_fast_ms: int

    def sentences(self) -> list[str]:
        pay = f" and pay {self.reward} {self.currency}" if self.reward else ""
        return [
            f"Attentive sittings timed: {self.sittings:,}. The median took {self.median_minutes:.1f} minutes.",
            f"Allow {self.minutes} minutes{pay}. That covers three quarters of them, with a minute for reading.",
            f"Count an answer under {self.too_fast_ms} ms as too fast: half of the 5th percentile of theirs, "
            f"and at least {QUICKEST_CHOICE_MS} ms.",
        ]


@transaction.atomic
def make_pilot(study: Study, blocks: int, user: Any = None, **fields: Any) -> Study:
    """A draft with the study's task and route. Its budget is its own, and is confirmed at its launch."""
    study.refresh_from_db()
    if study.launched or study.simulated or study.pilot_blocks:
        raise Refusal("Only a real study that has not launched can have a pilot.")
    if not 1 <= blocks <= MAX_BLOCKS:
        raise Refusal(f"A pilot has from 1 to {MAX_BLOCKS} blocks.")
    fields |= {"pilot_of": study, "pilot_blocks": blocks, "ids_kept_until": study.ids_kept_until}
    name = f"{study.name[:180]} (pilot {study.pilots.count() + 1})"
    pilot = make_study(study.dataset, name, user, **study.settings() | {"audit_people": False}, **fields)
    options = recruiting.options_of(recruiting.current(study))
    recruiting.configure(pilot, {name: value for name, value in options.items() if name != "budget"})
    return pilot


def check_order(study: Study) -> None:
    """A marketplace is told whom to keep out when the study is posted, so its pilots must be over by then."""
    if study.pilot_of and study.pilot_of.launched:
        raise Refusal("The main study has launched, so it is too late for its pilot.")
    if running := study.pilots.filter(launched_at__isnull=False, closed_at=None).first():
        raise Refusal(f"Close “{running}” first, so that all its participants can be kept out.")


def bar_pilots(study: Study, recruitment: Recruitment) -> None:
    barred = {*recruitment.exclude_studies, *study.pilots.exclude(launched_at=None).values_list("pk", flat=True)}
    if not getattr(recruiting.route_of(recruitment), "anonymous", False):
        study.recruitments.filter(pk=recruitment.pk).update(exclude_studies=sorted(barred))


def barring(piloted: Recruitment, main: Recruitment) -> str:
    """Whether the people of a pilot on one route can be kept out of a study on another."""
    routes = [recruiting.route_of(each) for each in (piloted, main)]
    cannot = "Pairlab cannot keep the pilot's participants out of the main study:"
    if any(getattr(route, "anonymous", False) for route in routes):
        return f"{cannot} an open link without an id does not say who anyone is."
    if main.route == Via.SONA:
        return f"{cannot} SONA gives each sign-up a new code. Make the pilot a disqualifier in SONA."
    if piloted.route != main.route and not routes[0].site == routes[1].site != "":
        return f"{cannot} the two routes know people by different ids."
    if main.route == Via.INVITATIONS:
        return "The pilot's participants are kept out of the main study if their invitations have the same label."
    return "The pilot's participants are kept out of the main study by their ids."


def motion_check_note(pilot: Study) -> str:
    failed, took = motion_failures(pilot)
    if not took:
        return ""
    return (
        f"The motion check stopped {failed:,} of the {counted(took, 'sitting')} that reached it ({failed / took:.0%})."
    )


def propose(pilot: Study) -> Proposal | None:
    """From the finished sittings that failed no check, whatever the present threshold made of them."""
    finished = pilot.sittings.filter(finished_at__isnull=False).exclude(state__in=Sitting.EMPTIED)
    attentive = [each for each in finished if not set(each.flags) - SAY_NOTHING_OF_ATTENTION]
    answers = Answer.objects.filter(sitting__in=attentive, choice__in=["left", "right"])
    if not (times := list(answers.values_list("response_ms", flat=True))):
        return None
    taken = [(each.finished_at - each.consented_at).total_seconds() / 60 for each in attentive if each.finished_at]
    minutes = min(600, ceil(np.quantile(taken, 0.75) + UNTIMED_MINUTES))
    main = pilot.pilot_of or pilot
    route, reward = recruiting.current(main), Decimal(0)
    if route.reward:
        paid = recruiting.current(pilot)
        offered = paid.reward * 60 / (paid.minutes or minutes) if paid.currency == route.currency else Decimal(0)
        hourly = FAIR_HOURLY.get(route.currency) or offered or route.reward * 60 / task_minutes(main)
        # A launch judges the platform's minimum by Pairlab's own estimate of the time, if that is longer.
        minimum = recruiting.route_of(route).minimum_hourly.get(route.currency, Decimal(0)) * task_minutes(main)
        reward = to_cent(max(hourly * minutes, minimum) / 60, ROUND_UP)
    too_fast = max(QUICKEST_CHOICE_MS, int(round(np.quantile(times, 0.05) / 2, -1)))
    return Proposal(len(attentive), float(np.median(taken)), minutes, reward, route.currency, too_fast)


@transaction.atomic
def adopt(pilot: Study, user: Any = None) -> None:
    if not pilot.pilot_of or not (proposal := propose(pilot)):
        raise Refusal("The pilot has no timings to propose anything from yet.")
    study = pilot.pilot_of
    editing.change(study, {"too_fast_ms": proposal.too_fast_ms}, user)
    options = recruiting.options_of(recruiting.current(study)) | {"minutes": proposal.minutes}
    recruiting.configure(study, options | ({"reward": proposal.reward} if proposal.reward else {}))
