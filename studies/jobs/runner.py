"""What a worker does when it is woken for the admin's jobs."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

from django.utils import timezone

from pairlab.roles import JOB_THREADS
from studies.jobs import leases, queue
from studies.models import Job

Operations = Mapping[str, Callable[[Job, queue.Progress], Any]]

# The worker has more threads than this, so that however long jobs take, the sweep still pays and recovers.
_places = threading.Semaphore(JOB_THREADS)


def work(operations: Operations) -> None:
    """Do jobs until none waits. With every place taken, the first thread to finish does them."""
    if not _places.acquire(blocking=False):
        return
    try:
        while job := leases.claim(lambda: Job.objects.filter(Job.free()).order_by("pk").first()):
            queue.wake()  # Each thread that finds work wakes the next.
            _run(job, operations)
    finally:
        _places.release()


def _run(job: Job, operations: Operations) -> None:
    def do(progress: dict[str, int]) -> None:
        leases.held(job).update(error="")
        result = operations[job.kind](job, lambda done, total: progress.update(done=done, total=total))
        _end(job, state=Job.State.DONE, result=result or {})

    leases.attempt(job, do, fail=lambda job, error: _end(job, state=Job.State.FAILED, error=error))


def _end(job: Job, **outcome: Any) -> None:
    leases.held(job).update(free_at=timezone.now(), **outcome)
