from celery import shared_task

from studies.models import Heartbeat
from studies.scoring import worker
from studies.workflows import jobs, sweep


@shared_task(name="studies.sweep")
def run_sweep() -> None:
    Heartbeat.beat(Heartbeat.SWEEP)
    sweep.sweep()


@shared_task(name="studies.run_job")
def run_job(job_id: int) -> None:
    jobs.run(job_id)


@shared_task(name="studies.score")
def score() -> None:
    Heartbeat.beat(Heartbeat.SCORING)
    worker.work()
