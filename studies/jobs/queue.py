"""Long work for the admin. Its state is in the database; a message only wakes a worker."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from studies.errors import Refusal
from studies.jobs.waking import send_after_commit
from studies.models import Dataset, Job, Study

State = Job.State
Progress = Callable[[int, int], None]
OPEN = [State.WAITING, State.RUNNING]
SILENT_FOR = timedelta(seconds=90)
UPLOADS_KEPT_FOR = timedelta(days=7)
MAX_ATTEMPTS = 3


@transaction.atomic
def start(kind: Job.Kind, subject: Study | Dataset, restart: bool = False, **options: Any) -> Job:
    """Queue a job unless it is under way, or with `restart` in its place. Only the latest of a kind is kept."""
    type(subject).objects.select_for_update(no_key=True).get(pk=subject.pk)
    earlier = _jobs_of(subject).filter(kind=kind)
    if not restart and (under_way := earlier.filter(state__in=OPEN).first()):
        return under_way
    # Its page goes on showing the last result until there is a new one.
    result = earlier.values_list("result", flat=True).first() or {}
    earlier.delete()
    job = Job.objects.create(kind=kind, options=options, result=result, **_owner(subject))
    send_after_commit("studies.run_job", job_id=job.pk)
    return job


def latest(subject: Study | Dataset) -> dict[str, Job]:
    return {job.kind: job for job in _jobs_of(subject)}


def require_idle(subject: Study | Dataset, *kinds: str) -> None:
    if job := _jobs_of(subject).filter(kind__in=kinds, state__in=OPEN).first():
        raise Refusal(f"{job} has to finish first.")


def resume_stale() -> None:
    """Queue again each job whose message or worker was lost, and drop uploads that nobody saved."""
    now = timezone.now()
    silent = Job.objects.filter(state__in=OPEN, alive_at__lt=now - SILENT_FOR)
    error = f"Its worker died {MAX_ATTEMPTS} times. The machine may be short of memory."
    silent.filter(attempt__gte=MAX_ATTEMPTS, state=State.RUNNING).update(state=State.FAILED, error=error)
    for job_id in silent.values_list("pk", flat=True):
        if silent.filter(pk=job_id).update(state=State.WAITING, alive_at=now):
            send_after_commit("studies.run_job", job_id=job_id)
    forgotten = Dataset.objects.filter(saved=False, created_at__lt=now - UPLOADS_KEPT_FOR)
    for dataset in forgotten.exclude(jobs__alive_at__gt=now - timedelta(days=1)):
        start(Job.Kind.DELETE, dataset)


def _owner(subject: Study | Dataset) -> dict[str, Any]:
    if isinstance(subject, Study):
        return {"dataset_id": subject.dataset_id, "study": subject}
    return {"dataset_id": subject.pk, "study": None}


def _jobs_of(subject: Study | Dataset) -> QuerySet[Job]:
    return Job.objects.filter(**_owner(subject))
