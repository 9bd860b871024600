"""One rehearsed study under faults, and the audit of what it left. Django must be set up first."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress
from decimal import Decimal

from django.db import Error, connection

from benchmarks.faulting.people import CountingMTurk, Crowd
from studies import recruiting
from studies.design.bins import PAPER_BINS
from studies.errors import Refusal
from studies.jobs import queue
from studies.jobs.waking import send_after_commit
from studies.lifecycle import launch
from studies.models import Answer, Contestant, Job, Pair, Payment, Study
from studies.recruiting import decisions
from tests.factories import make_dataset, ready_study

AT_ONCE = 6
SECONDS_BETWEEN_KILLS = (0.5, 3.5)
SETTLE_SECONDS = 420


def run(site, folder, kills, seed, quick):
    rng = random.Random(seed)
    design = {} if quick else {"bins": PAPER_BINS, "per_cell": 20, "block_size": 30}
    # These participants guess, and must still win their seats.
    study = ready_study(
        make_dataset(60 if quick else 450, pictures="faces"), simulated=True, max_failed_catches=4, **design
    )
    with CountingMTurk(folder / "mturk") as market:
        recruiting.use_stand_in(study, market.url)
        launch.launch(study)
        site.start()
        # Paced so that answering lasts about as long as the kills do.
        answers = study.seats.count() * (study.block_size + study.catch_trials)
        crowd = Crowd(market.url, site.ports, kills * sum(SECONDS_BETWEEN_KILLS) / 2 * AT_ONCE / answers, seed)
        for _ in range(AT_ONCE):
            threading.Thread(target=crowd.work, daemon=True).start()

        killed, during, waiting = Counter(), 0, []
        while killed.total() < kills:
            time.sleep(rng.uniform(*SECONDS_BETWEEN_KILLS))
            waiting = waiting or rng.sample(site.targets, len(site.targets))
            if site.kill(target := waiting.pop()):
                killed[target] += 1
                during += len(crowd.handed_in) < answers / (study.block_size + study.catch_trials)
                if killed.total() % 40 == min(kills // 2, 20):
                    site.fill_disk()
            time.sleep(0.3)
            site.restart_policy()
            _act_as_researcher(study)

        paid_meanwhile = len(market.asked_to_pay)
        deadline = time.monotonic() + SETTLE_SECONDS
        while time.monotonic() < deadline and _unless_down(lambda: _stuck(study)) != []:
            site.restart_policy()
            time.sleep(1)
        crowd.stopped.set()
        counts = {"kills": killed.total(), "kills_while_collecting": during, "disk_fills": site.disk_fills}
        return counts | _audit(study, crowd, market) | {"payments_between_kills": paid_meanwhile, "killed": killed}


def _unless_down(query):
    try:
        return query()
    except Error:
        connection.close()


def _act_as_researcher(study):
    """Ask for extra sweeps, reports and bonuses meanwhile, so that kills find those under way too."""

    def act():
        send_after_commit("studies.sweep")
        queue.start(Job.Kind.REPORT, study)
        recruitment = recruiting.current(study)
        rewarded = recruitment.payments.filter(kind=Payment.Kind.REWARD, state=Payment.State.CONFIRMED)
        bonused = recruitment.payments.filter(kind=Payment.Kind.BONUS).values("worker_id")
        with suppress(Refusal):
            for payment in rewarded.exclude(worker_id__in=bonused)[:2]:
                decisions.bonus(recruitment, payment.worker_id, Decimal("0.10"), "Thank you")

    _unless_down(act)


def _stuck(study):
    owed = Payment.objects.filter(recruitment__study=study, state__in=[Payment.State.OWED, Payment.State.SENT])
    unfinished = [
        *Study.objects.filter(pk=study.pk).exclude(state=Study.State.CLOSED),
        *study.contestants.exclude(state=Contestant.State.DONE),
        *study.jobs.exclude(state=Job.State.DONE),
        *owed,
    ]
    return [f"{each}: {each.state} {getattr(each, 'error', '')}" for each in unfinished]


def _audit(study, crowd, market):
    answers = Answer.objects.filter(sitting__study=study)
    stored = {
        (sitting, at): choice for sitting, at, choice in answers.values_list("sitting", "trial__position", "choice")
    }
    people = Counter(
        pair for pair, _ in set(answers.filter(sitting__state="won").values_list("trial__pair", "sitting__participant"))
    )
    scored = study.pairs.filter(kind=Pair.Kind.SCORED).values_list("pk", flat=True)
    unpaid = [key for key in crowd.handed_in if market.tables["Assignment"][key]["AssignmentStatus"] != "Approved"]
    stuck = _stuck(study) + ["handed in and not approved"] * len(unpaid)
    return {
        "lost_answers": sum(stored.get(key) != choice for key, choice in crowd.acknowledged.items()),
        "double_payments": sum(count - 1 for count in market.asked_to_pay.values()),
        "wrong_fill": sum(people[pair] != study.answers_per_pair for pair in scored),
        "stuck_jobs": len(stuck),
        "answers": len(crowd.acknowledged),
        "payments": len(market.asked_to_pay),
        "stuck": stuck[:10],
        "refusals": crowd.refusals[:10],
    }
