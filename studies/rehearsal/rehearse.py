"""Run a study for free: simulated participants come by its own route, with a stand-in for a marketplace."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
from django.conf import settings
from django.db import connection
from django.db.models import StdDev

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, recruit
from studies.lifecycle.creating import copy_study
from studies.lifecycle.prepare import prepare
from studies.models import Study
from studies.participation import texts
from studies.participation.progress import progress as seat_progress
from studies.rehearsal.crowds import Crowd, crowd_for
from studies.rehearsal.participants import Observer, Refused, TaskClient
from studies.scoring import crops

AT_ONCE = 4
WAVE = 24
GUESSER_SHARE = QUITTER_SHARE = 0.04
STALLED_AFTER_SECONDS = 180


def rehearsal_of(study: Study) -> Study:
    rehearsal = copy_study(study, simulated=True)
    recruiting.configure(rehearsal, recruiting.options_of(recruiting.current(study)))
    return rehearsal


def rehearse(study: Study, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
    """Take a simulated study from wherever it stands to closed. The site must be running."""
    if not study.simulated:
        raise Refusal("Only a simulated copy of a study can be rehearsed.")
    prepare(study)
    progress(0, 1)
    crops.wait_for_all(study)
    with httpx.Client(timeout=60, trust_env=False) as http, crowd_for(study, http) as crowd:
        if not study.launched:
            launch.launch(study)
        _collect(study, crowd, http, progress)


def _collect(study: Study, crowd: Crowd, http: httpx.Client, progress: Callable[[int, int], None]) -> None:
    spread = study.dataset.photos.aggregate(spread=StdDev("value"))["spread"]
    questions = texts.questions_about_you(study)
    seeds = np.random.SeedSequence([study.seed, study.sittings.count()])
    moved_at = time.monotonic()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while True:
            crowd.free_places()  # Those who quit, or were cut off with an earlier run, will never finish.
            recruit.sync(study)
            study.refresh_from_db()
            counts = seat_progress(study)
            progress(counts.won, counts.seats)
            if study.state == Study.State.CLOSED:
                return
            if study.state == Study.State.PAUSED and (reason := recruiting.current(study).paused_because):
                raise Refusal(reason)
            people = [np.random.default_rng(seed) for seed in seeds.spawn(WAVE)]
            worked = list(pool.map(lambda rng: _take_part(crowd, http, spread, questions, rng), people))
            if any(worked) or study.state == Study.State.PAUSED:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > STALLED_AFTER_SECONDS:
                cause = recruiting.current(study).error or f"check that the site is up at {settings.PAIRLAB_LOCAL_URL}"
                raise Refusal(f"The rehearsal stalled with {counts.won} of {counts.seats} seats won: {cause}")
            if not any(worked):
                time.sleep(0.5)


def _take_part(
    crowd: Crowd, http: httpx.Client, spread: float, questions: dict[str, list[str]], rng: np.random.Generator
) -> bool:
    """One newcomer takes a place, and does the task or quits. Return whether they handed it in."""
    if not (link := crowd.take_place()):
        return False
    # A resumed rehearsal's posting still names the address that the site had before.
    link = str(httpx.URL(settings.PAIRLAB_LOCAL_URL).copy_with(raw_path=httpx.URL(link).raw_path))
    quits = rng.random() < QUITTER_SHARE
    try:
        task = TaskClient(http, link).arrive().consent()
        observer = Observer(spread, rng, guesses=rng.random() < GUESSER_SHARE)
        observer.take(task, stop_after=int(rng.integers(task.sitting["trials"])) if quits else None)
        if not quits:
            hand_off = task.finish()
            if questions:  # So that groups of participants can be compared in a rehearsal too.
                task.post("about", replies={asked: rng.choice(among) for asked, among in questions.items() if among})
            crowd.hand_in(link, hand_off)
            return True
    except (httpx.HTTPError, Refused):
        pass  # Like a person who meets an error, they leave.
    finally:
        connection.close()
    return False
