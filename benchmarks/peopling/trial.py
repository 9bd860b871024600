"""Give each kind of participant default studies of its own, play them all, and count what the database then holds."""

import asyncio
import math
import os
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass

import httpx

from benchmarks.collecting import pairlab_site as pairlab
from benchmarks.peopling import agent, scripts
from studies.lifecycle import launch, recruit
from studies.models import Sitting, Study, Trial
from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.participants import shown_in
from tests.factories import ready_study

SITTINGS_A_STUDY = 80  # Of its 90 seats, so nobody is left out for want of one.
NEAR_THEIR_LIMITS = ("guessers", "honest")


@dataclass
class Stage:
    """A study, and what the simulation knows of each seat: the side that a perfect judge would choose."""

    study: Study
    link: str
    right_sides: dict[int, list[str]]


def stage(study, link):
    pairlab.scoring.cancel(study)
    seats = Trial.objects.filter(seat__study=study).values_list("seat", flat=True).distinct()
    sides = {seat: ["left" if left > right else "right" for (_, left), (_, right) in shown_in(seat)] for seat in seats}
    return Stage(study, link, sides)


def on_open_link(dataset):
    study = pairlab.launched_study(dataset, **pairlab.PAPER)
    return stage(study, pairlab.recruiting.task_url(study))


def on_mturk(dataset, market):
    """Its link is a real worker's, in which others can put ids of their own making."""
    study = ready_study(dataset, simulated=True, **pairlab.PAPER)
    pairlab.recruiting.use_stand_in(study, market.url)
    launch.launch(study)
    recruit.sync(study)
    accepted = httpx.post(f"{market.url}/worker/accept", data={"workerId": "AREALWORKER"}, trust_env=False)
    return stage(study, accepted.json()["taskUrl"])


def play(kinds, sittings, seed):
    os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"
    pairlab.migrate()
    dataset, results = pairlab.make_dataset(450, pictures="faces"), {}
    with pairlab.Site(port=0), ExitStack() as markets:
        for kind in kinds:
            played = 2 * sittings if kind in NEAR_THEIR_LIMITS else sittings
            stages = []
            for number in range(math.ceil(played / SITTINGS_A_STUDY)):
                if kind == "unconfirmed":
                    market = markets.enter_context(LocalMTurk(f"{os.environ['PAIRLAB_HOME']}/mturk-{number}"))
                    stages.append(on_mturk(dataset, market))
                else:
                    stages.append(on_open_link(dataset))
            cast = [(stages[n % len(stages)], random.Random(f"{seed} {kind} {n}")) for n in range(played)]
            asyncio.run(agent.play(cast) if kind == "screenshot_agent" else scripts.play(kind, cast))
            results[kind] = count(stages, played)
    return results


def count(stages, played):
    for each in stages:
        recruit.sync(each.study)
    sittings = Sitting.objects.filter(study__in=[each.study for each in stages])
    finished = sittings.exclude(finished_at=None)
    assert finished.count() == played, f"only {finished.count()} of {played} sittings were played to their end"
    causes = Counter(" and ".join(each.excluded_by) or each.state for each in finished.exclude(state="won"))
    paused = Study.objects.filter(pk__in=sittings.values("study"), state="paused").count()
    return {
        "played": played,
        "counted": finished.filter(state="won").count(),
        "left_out_for": dict(causes),
        "pay_held": sum(each.impossible for each in finished),
        "studies_paused": paused,
    }
