"""One rehearsed study under faults, and the audit of what it left. Django must be set up first."""

import random
import threading
import time
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

from django.db import Error, connection
from django.utils import timezone

from benchmarks.faulting.people import CountingMTurk, Crowd
from studies import recruiting
from studies.design.bins import PAPER_BINS
from studies.errors import Refusal
from studies.jobs import leases, queue
from studies.jobs.waking import send_after_commit
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.models import Answer, Chunk, Contestant, Job, Pair, Payment, Study
from studies.recruiting import decisions
from studies.scoring import answering, crops, endpoints
from studies.scoring.contestants import add_contestant
from tests.factories import draft_study, make_dataset
from tests.inference.chat_server import ChatServer

AT_ONCE = 6
SECONDS_BETWEEN_KILLS = (0.5, 3.5)
TWO_AT_ONCE_SHARE = 0.3
KILLS_BETWEEN_FILLS = 40
RECOVERY_SECONDS = 30
SETTLE_SECONDS = 420  # After the last answer.
CONDITIONS = [{"name": "colour"}, {"name": "grey", "grey": True}]
REQUESTS_AT_ONCE = 4


def run(site, folder, kills, seed, quick):
    with CountingMTurk(folder / "mturk") as market, ChatServer() as endpoint:
        study = _launched_study(market, endpoint, quick)
        site.start()
        # Paced so that answering lasts about as long as the kills do.
        seats = study.seats.count()
        killing_seconds = kills / (1 + TWO_AT_ONCE_SHARE) * sum(SECONDS_BETWEEN_KILLS) / 2
        pause = killing_seconds * AT_ONCE / (seats * (study.block_size + study.catch_trials))
        endpoint.delay = killing_seconds / 2 * REQUESTS_AT_ONCE / _trials_of_model(study)
        crowd, researcher = Crowd(market.url, site.ports, pause, seed), Researcher(study)
        for _ in range(AT_ONCE):
            threading.Thread(target=crowd.work, daemon=True).start()

        rng, killed, waiting = random.Random(seed), Counter(), []
        during = double_kills = spared = 0
        fill_disk_at = min(kills // 2, KILLS_BETWEEN_FILLS // 2)
        while killed.total() < kills:
            time.sleep(rng.uniform(*SECONDS_BETWEEN_KILLS))
            waiting = waiting or rng.sample(site.targets, len(site.targets))
            _wait_for_an_answer(site, crowd, seats)
            targets = [waiting.pop()]
            if rng.random() < TWO_AT_ONCE_SHARE:
                targets.append(rng.choice([other for other in site.targets if other not in targets]))
            doomed = [target for target in targets if not _on_its_last_try(target)]
            spared += len(targets) - len(doomed)
            died = [target for target in doomed if site.kill(target)]
            killed.update(died)
            double_kills += len(died) == 2
            during += len(died) if len(crowd.handed_in) < seats else 0
            if killed.total() >= fill_disk_at:
                site.fill_disk()
                fill_disk_at += KILLS_BETWEEN_FILLS
            time.sleep(0.3)
            site.restart_policy()
            _unless_down(researcher.act)

        paid_meanwhile = len(market.asked_to_pay)
        endpoint.delay = crowd.pause = 0
        while quick and not _unless_down(_end_leases):
            site.restart_policy()
            time.sleep(0.3)
        killing_ended = time.monotonic()
        while _unless_down(lambda: _under_way(study)) != []:
            if time.monotonic() > max(killing_ended, crowd.answered_at) + SETTLE_SECONDS:
                break
            site.restart_policy()
            time.sleep(1)
        crowd.stopped.set()
        return {
            "kills": killed.total(),
            "double_kills": double_kills,
            "spared": spared,
            "kills_while_collecting": during,
            "disk_fills": site.disk_fills,
            **_audit(study, crowd, market, researcher),
            "payments_between_kills": paid_meanwhile,
            "model_requests": len(endpoint.requests),
            "killed": killed,
        }


def _wait_for_an_answer(site, crowd, seats):
    """So that kills find a site at work, and not one that is still starting after the last."""
    answered, deadline = len(crowd.acknowledged), time.monotonic() + RECOVERY_SECONDS
    while len(crowd.acknowledged) == answered and len(crowd.handed_in) < seats and time.monotonic() < deadline:
        site.restart_policy()
        time.sleep(0.1)


def _on_its_last_try(target):
    """Pairlab rightly gives up on work whose worker keeps dying, so kills stop one short of that limit."""
    if not (kind := {"worker": Job, "scoring": Chunk}.get(target.split("-")[0])):
        return False
    last_try = kind.objects.filter(state=kind.State.OPEN, unanswered__gte=kind.MAX_DEATHS)
    return _unless_down(last_try.exists) is not False


def _launched_study(market, endpoint, quick):
    """It has a model that predicts and one that answers pairs, and both still have all their work to do."""
    design = {"answers_per_pair": 2} if quick else {"bins": PAPER_BINS, "per_cell": 10, "block_size": 30}
    dataset = make_dataset(60 if quick else 450, pictures="faces")
    study = draft_study(dataset, simulated=True, conditions=CONDITIONS, **design)
    limits = {"concurrency": REQUESTS_AT_ONCE, "per_minute": 0, "max_requests": 0}
    form = endpoints.EndpointForm({"name": "stand-in", "url": endpoint.url, "model": "always-a"} | limits)
    assert form.is_valid(), form.errors
    endpoints.save(form)
    add_contestant(study, {}, Path())
    asked = add_contestant(study, {"recipe": "api:stand-in"}, Path())
    prepare(study)
    while chunk := leases.claim(dataset.chunks.filter(Chunk.free(), kind=Chunk.Kind.CROP).first):
        crops.run_chunk(chunk)  # Launching needs the pictures.
    answering.confirm(asked, str(_trials_of_model(study)), "The faces are drawn.")
    recruiting.use_stand_in(study, market.url)
    launch.launch(study)
    return study


def _trials_of_model(study):
    """Each pair, both ways round, in each condition."""
    return 2 * len(CONDITIONS) * study.pairs.filter(kind=Pair.Kind.SCORED).count()


def _end_leases():
    """A quick run cannot wait minutes for the leases of dead workers to end by themselves."""
    for kind in (Job, Chunk):
        kind.objects.filter(kind.in_hand()).update(free_at=timezone.now())
    return True


def _unless_down(query):
    try:
        return query()
    except Error:
        connection.close()


class Researcher:
    """Asks for extra sweeps, reports and bonuses meanwhile, so that kills find those under way too."""

    def __init__(self, study):
        self.study, self.failed_jobs = study, {}

    def act(self):
        send_after_commit("studies.sweep")
        report = queue.latest(self.study).get(Job.Kind.REPORT)
        # Asking again deletes the last job, so only one that has been seen to end is replaced.
        if report and report.state == Job.State.FAILED:
            self.failed_jobs[report.pk] = _named(report)
        if not (report and report.open) and self.study.sittings.filter(state="won").exists():
            queue.start(Job.Kind.REPORT, self.study)
        recruitment = recruiting.current(self.study)
        rewarded = recruitment.payments.filter(kind=Payment.Kind.REWARD, state=Payment.State.CONFIRMED)
        bonused = recruitment.payments.filter(kind=Payment.Kind.BONUS).values("worker_id")
        with suppress(Refusal):
            for payment in rewarded.exclude(worker_id__in=bonused)[:2]:
                decisions.bonus(recruitment, payment.worker_id, Decimal("0.10"), "Thank you")


def _named(row):
    return f"{row}: {row.state} {getattr(row, 'error', '')}"


def _payments(study):
    return Payment.objects.filter(recruitment__study=study)


def _under_way(study):
    """What the site should still bring to an end by itself."""
    moving = [Payment.State.OWED, Payment.State.UNKNOWN, Payment.State.SENT]
    return [
        *Study.objects.filter(pk=study.pk).exclude(state=Study.State.CLOSED),
        *study.contestants.filter(state=Contestant.State.SCORING),
        *study.jobs.filter(state=Job.State.OPEN),
        *_payments(study).filter(state__in=moving),
    ]


def _audit(study, crowd, market, researcher):
    answers = Answer.objects.filter(sitting__study=study)
    stored = {
        (sitting, at): choice for sitting, at, choice in answers.values_list("sitting", "trial__position", "choice")
    }
    won = answers.filter(sitting__state="won", choice__in=["left", "right"])
    asked_of = set(won.values_list("trial__pair", "trial__seat__condition", "sitting__participant"))
    people = Counter((pair, condition) for pair, condition, _ in asked_of)
    scored = study.pairs.filter(kind=Pair.Kind.SCORED).values_list("pk", flat=True)
    wanted = [(pair, condition) for pair in scored for condition in range(len(CONDITIONS))]

    failed_jobs = researcher.failed_jobs | {job.pk: _named(job) for job in study.jobs.filter(state=Job.State.FAILED)}
    stopped_models = study.contestants.exclude(state__in=[Contestant.State.DONE, Contestant.State.SCORING])
    unpaid = [key for key in crowd.handed_in if market.tables["Assignment"][key]["AssignmentStatus"] != "Approved"]
    stuck = [*map(_named, [*_under_way(study), *stopped_models]), *failed_jobs.values()]
    stuck += ["handed in and not approved"] * len(unpaid)
    return {
        "lost_answers": sum(stored.get(key) != choice for key, choice in crowd.acknowledged.items()),
        "double_payments": sum(count - 1 for count in market.asked_to_pay.values()),
        "unknown_payments": _payments(study).filter(state=Payment.State.UNKNOWN).count(),
        "wrong_fill": sum(people[key] != study.answers_per_pair for key in wanted),
        "wrong_model_answers": abs(
            study.contestants.get(recipe="api:stand-in").answers.count() - _trials_of_model(study)
        ),
        "stuck_jobs": len(stuck),
        "answers": len(crowd.acknowledged),
        "payments": len(market.asked_to_pay),
        "stuck": stuck[:10],
        "places_held": sum(recruiting.current(study).batches.values_list("working", flat=True)),
        "troubles": recruiting.troubles(study),
        "refusals": crowd.refusals[:10],
    }
