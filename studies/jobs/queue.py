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
UPLOADS_KEPT_FOR = timedelta(days=7)


@transaction.atomic
def start(kind: Job.Kind, subject: Study | Dataset, restart: bool = False, **options: Any) -> Job:
    """Queue a job unless it is under way, or with `restart` in its place. Only the latest of a kind is kept."""
    type(subject).objects.select_for_update(no_key=True).get(pk=subject.pk)
    earlier = _jobs_of(subject).filter(kind=kind)
    if not restart and (under_way := earlier.filter(state=State.OPEN).first()):
        return under_way
    # Its page goes on showing the last result until there is a new one.
    result = earlier.values_list("result", flat=True).first() or {}
    earlier.delete()
    job = Job.objects.create(kind=kind, options=options, result=result, **_owner(subject))
    wake()
    return job


def latest(subject: Study | Dataset) -> dict[str, Job]:
    return {job.kind: job for job in _jobs_of(subject)}


def require_idle(subject: Study | Dataset, *kinds: str) -> None:
    if job := _jobs_of(subject).filter(kind__in=kinds, state=State.OPEN).first():
        raise Refusal(f"{job} has to finish first.")


def wake() -> None:
    if Job.objects.filter(Job.free()).exists():
        send_after_commit("studies.run_jobs")


def resume_stale() -> None:
    """Wake a worker for jobs whose message or worker was lost, and drop uploads that nobody saved."""
    wake()
    now = timezone.now()
    forgotten = Dataset.objects.filter(saved=False, created_at__lt=now - UPLOADS_KEPT_FOR)
    for dataset in forgotten.exclude(jobs__free_at__gt=now - timedelta(days=1)):
        start(Job.Kind.DELETE, dataset)


def _owner(subject: Study | Dataset) -> dict[str, Any]:
    if isinstance(subject, Study):
        return {"dataset_id": subject.dataset_id, "study": subject}
    return {"dataset_id": subject.pk, "study": None}


def _jobs_of(subject: Study | Dataset) -> QuerySet[Job]:
    return Job.objects.filter(**_owner(subject))
