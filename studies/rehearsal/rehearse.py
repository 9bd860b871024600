"""Run a study for free: simulated participants take its HITs from a local stand-in for MTurk."""

import secrets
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
from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.participants import Observer, Refused, TaskClient
from studies.scoring import crops

AT_ONCE = 4
WAVE = 24
GUESSER_SHARE = QUITTER_SHARE = 0.04
STALLED_AFTER_SECONDS = 180


def rehearsal_of(study: Study) -> Study:
    return copy_study(study, simulated=True)


def rehearse(study: Study, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
    """Take a simulated study from wherever it stands to closed. The site must be running."""
    if not study.simulated:
        raise Refusal("Only a simulated copy of a study can be rehearsed.")
    prepare(study)
    progress(0, 1)
    crops.wait_for_all(study)
    folder = settings.PAIRLAB_HOME / "rehearsals"
    folder.mkdir(exist_ok=True)
    with LocalMTurk(folder / study.key) as mturk, httpx.Client(timeout=60, trust_env=False) as http:
        recruiting.use_stand_in(study, mturk.url)
        if not study.launched:
            launch.launch(study)
        # People who held a HIT when an earlier run was stopped will never hand it in.
        for held in list(mturk.tables["Assignment"].values()):
            if held["AssignmentStatus"] == "Accepted":
                _give_back(http, mturk.url, held["WorkerId"], held["AssignmentId"])
        _collect(study, mturk.url, http, progress)


def _collect(study: Study, market: str, http: httpx.Client, progress: Callable[[int, int], None]) -> None:
    spread = study.dataset.photos.aggregate(spread=StdDev("value"))["spread"]
    questions = texts.questions_about_you(study)
    seeds = np.random.SeedSequence([study.seed, study.sittings.count()])
    moved_at = time.monotonic()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while True:
            recruit.sync(study)
            study.refresh_from_db()
            counts = seat_progress(study)
            progress(counts.won, counts.seats)
            if study.state == Study.State.CLOSED:
                return
            if study.state == Study.State.PAUSED and (reason := recruiting.current(study).paused_because):
                raise Refusal(reason)
            people = [np.random.default_rng(seed) for seed in seeds.spawn(WAVE)]
            worked = list(pool.map(lambda rng: _take_a_hit(market, http, spread, questions, rng), people))
            if any(worked) or study.state == Study.State.PAUSED:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > STALLED_AFTER_SECONDS:
                cause = recruiting.current(study).error or f"check that the site is up at {settings.PAIRLAB_LOCAL_URL}"
                raise Refusal(f"The rehearsal stalled with {counts.won} of {counts.seats} seats won: {cause}")
            if not any(worked):
                time.sleep(0.5)


def _take_a_hit(
    market: str, http: httpx.Client, spread: float, questions: dict[str, list[str]], rng: np.random.Generator
) -> bool:
    """One new worker accepts a HIT and does it, or gives it back. Return whether they handed it in."""
    worker = {"workerId": f"ASIM{secrets.token_hex(6).upper()}"}
    accepted = http.post(f"{market}/worker/accept", data=worker)
    if accepted.is_error:
        return False
    quits = rng.random() < QUITTER_SHARE
    try:
        task = TaskClient(http, accepted.json()["taskUrl"]).arrive().consent()
        observer = Observer(spread, rng, guesses=rng.random() < GUESSER_SHARE)
        observer.take(task, stop_after=int(rng.integers(task.sitting["trials"])) if quits else None)
        if not quits:
            hand_off = task.finish()
            if questions:  # So that groups of participants can be compared in a rehearsal too.
                task.post("about", replies={asked: rng.choice(among) for asked, among in questions.items() if among})
            http.post(hand_off["url"], data=hand_off["fields"]).raise_for_status()
            return True
    except (httpx.HTTPError, Refused):
        pass  # Like a person who meets an error, they give the HIT back.
    finally:
        connection.close()
    _give_back(http, market, worker["workerId"], accepted.json()["assignmentId"])
    return False


def _give_back(http: httpx.Client, market: str, worker_id: str, assignment_id: str) -> None:
    http.post(f"{market}/worker/return", data={"workerId": worker_id, "assignmentId": assignment_id})
