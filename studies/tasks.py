"""What workers do: the operation behind each kind of job, and the steps of the sweep."""

from collections.abc import Callable
from typing import Any

from celery import shared_task

from studies.datasets import uploads
from studies.datasets.importing import delete_dataset
from studies.erasure import erase
from studies.jobs import queue, runner
from studies.jobs.sweep import sweep
from studies.lifecycle import arrival, editing, prepare, recruit
from studies.models import Heartbeat, Job
from studies.participation import progress
from studies.rehearsal.rehearse import rehearse
from studies.reports import exports, outlook
from studies.scoring import control as scoring
from studies.scoring import crops, worker

Kind = Job.Kind


def _import(job: Job, show: queue.Progress) -> None:
    uploads.read(job.dataset, show)
    crops.request_survey(job.dataset)


# Each is safe to run again, and returns what its page shows.
WORK: dict[str, Callable[[Any, queue.Progress], Any]] = {
    Kind.IMPORT: _import,
    Kind.CAPACITY: lambda job, _: outlook.capacity_result(job.study),
    Kind.PLAN: lambda job, _: outlook.plan_result(job.study, **job.options),
    Kind.PREPARE: lambda job, _: prepare.prepare(job.study),
    Kind.REOPEN: lambda job, _: prepare.reopen(job.study),
    Kind.SCORE: lambda job, _: scoring.start(job.study),
    Kind.REHEARSE: lambda job, show: rehearse(job.study, show),
    Kind.REPORT: lambda job, _: exports.store_report(job.study),
    Kind.DELETE: lambda job, _: editing.finish_deleting(job.study) if job.study else delete_dataset(job.dataset),
}
SWEEP_STEPS: list[Callable[[], object]] = [
    queue.resume_stale,
    scoring.resume_stale,
    recruit.sweep,
    arrival.sweep,
    progress.refresh_tallies,
    erase.run_due,
]


@shared_task(name="studies.sweep")
def run_sweep() -> None:
    sweep(SWEEP_STEPS)


@shared_task(name="studies.run_jobs")
def run_jobs() -> None:
    runner.work(WORK)


@shared_task(name="studies.score")
def score() -> None:
    Heartbeat.beat(Heartbeat.SCORING)
    worker.work()
