from celery import shared_task

from studies.scoring import worker
from studies.workflows import jobs, sweep


@shared_task(name="studies.sweep")
def run_sweep() -> None:
    sweep.sweep()


@shared_task(name="studies.run_job")
def run_job(job_id: int) -> None:
    jobs.run(job_id)


@shared_task(name="studies.score")
def score() -> None:
    worker.work()
