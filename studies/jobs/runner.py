"""Carry out a job that a worker was woken for."""

import errno
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from django.db import Error, InterfaceError, OperationalError, connection
from django.db.models import F, QuerySet
from django.utils import timezone

from studies.errors import Refusal
from studies.jobs.queue import Progress
from studies.models import Job

State = Job.State
HEARTBEAT_SECONDS = 0.5


log = logging.getLogger(__name__)


def run(job_id: int, work: Mapping[str, Callable[[Job, Progress], Any]]) -> None:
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
            outcome = {"state": State.DONE, "result": work[job.kind](job, progress) or {}}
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
