"""Long work for the admin. Its state is in the database; a message only wakes a worker."""

import errno
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import Error, InterfaceError, OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from studies.datasets.importing import Progress
from studies.errors import Refusal
from studies.models import Dataset, Job, Study
from studies.queue import send_after_commit
from studies.workflows.job_kinds import WORK

State = Job.State
OPEN = [State.WAITING, State.RUNNING]
HEARTBEAT_SECONDS = 0.5
SILENT_FOR = timedelta(seconds=90)
UPLOADS_KEPT_FOR = timedelta(days=7)
MAX_ATTEMPTS = 3

log = logging.getLogger(__name__)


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


def run(job_id: int) -> None:
    claim = {"state": State.RUNNING, "attempt": F("attempt") + 1, "alive_at": timezone.now(), "error": ""}
    claimed = Job.objects.filter(pk=job_id, state=State.WAITING).update(**claim)
    job = Job.objects.filter(pk=job_id).first()
    if not claimed or not job:
        return
    # Matches nothing once the job has been replaced, or given to another worker.
    mine = Job.objects.filter(pk=job_id, attempt=job.attempt, state=State.RUNNING)
    outcome: dict[str, Any]
    try:
        with _heartbeat(mine) as progress:
            outcome = {"state": State.DONE, "result": WORK[job.kind](job, progress) or {}}
    except Refusal as refusal:
        outcome = {"state": State.FAILED, "error": str(refusal)}
    except Exception as error:
        log.exception("Job %s failed", job_id)
        outcome = _after_crash(error)
    mine.update(alive_at=timezone.now(), **outcome)


def _after_crash(error: Exception) -> dict[str, Any]:
    if isinstance(error, (OperationalError, InterfaceError)) or getattr(error, "errno", None) == errno.ENOSPC:
        # It stays open for the sweep, and this attempt is not held against it.
        return {"attempt": F("attempt") - 1, "error": "The disk was full or the database was away. It will try again."}
    cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
    return {"state": State.FAILED, "error": f"Something went wrong ({cause}). The server's log has details."}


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


@contextmanager
def _heartbeat(job: QuerySet[Job]) -> Iterator[Progress]:
    """A thread records progress and signs of life, so that work which reports neither is not taken for dead."""
    counts = {"done": 0, "total": 0}
    finished = threading.Event()

    def beat() -> None:
        while not finished.wait(HEARTBEAT_SECONDS):
            try:
                job.update(alive_at=timezone.now(), **counts)
            except Error:
                connection.close()  # The next beat connects afresh.
        connection.close()

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield lambda done, total: counts.update(done=done, total=total)
    finally:
        finished.set()
        thread.join()
