"""The database as the queue, for the admin's jobs and for scoring alike.

A worker claims a row with a conditional update and keeps its lease alive while it works. A message only wakes it.
"""

import errno
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from django.db import InterfaceError, OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone

from studies.errors import Refusal
from studies.models import Chunk, Job
from studies.models.leased import Leased

PAUSE = timedelta(seconds=5)
HEARTBEAT_SECONDS = 0.5
OUTAGES = (InterfaceError, OperationalError)
Work = TypeVar("Work", bound=Leased)

logger = logging.getLogger(__name__)


def claim(next_free: Callable[[], Work | None]) -> Work | None:
    """Lease the work that `next_free` picks, asking again whenever another worker was quicker."""
    while work := next_free():
        still_free = held(work).filter(work.free())
        work.attempts += 1
        # It counts as a death until this worker reports back.
        if still_free.update(attempts=work.attempts, unanswered=work.unanswered + 1, **_renewal(work)):
            return work
    return None


def held(work: Work) -> QuerySet[Work]:
    """The work's row, unless it was cancelled or has passed to another worker."""
    return type(work)._default_manager.filter(pk=work.pk, state=Leased.State.OPEN, attempts=work.attempts)


def attempt(work: Work, do: Callable[[dict[str, int]], None], fail: Callable[[Work, str], object]) -> None:
    """Do claimed work, and retry or fail it if it goes wrong. `do` marks it done, and may note its progress."""
    if work.unanswered >= work.MAX_DEATHS:
        fail(work, f"Workers died {work.MAX_DEATHS} times on this, most likely from a lack of memory.")
        return
    try:
        with kept(work) as progress:
            do(progress)
    except Refusal as refusal:
        fail(work, str(refusal))
    except Exception as error:
        logger.exception("%s %s failed", type(work).__name__, work.pk)
        if isinstance(error, OUTAGES) or getattr(error, "errno", None) == errno.ENOSPC:
            release(work, "The disk was full or the database was away. It will try again.")
            return
        work.failures += 1
        if work.failures < work.MAX_FAILURES:
            release(work, _cause(error))
        elif work.failures == 1:
            fail(work, _cause(error))
        else:
            fail(work, f"Stopped after {work.failures} tries. {_cause(error)}")


@contextmanager
def kept(work: Leased) -> Iterator[dict[str, int]]:
    """Renew the lease from a thread, which also stores any fields of progress that are put in the yielded dict."""
    progress: dict[str, int] = {}
    finished = threading.Event()

    def beat() -> None:
        stored: dict[str, int] = {}
        renewed_at = timezone.now()
        while not finished.wait(HEARTBEAT_SECONDS):
            if progress != stored or timezone.now() - renewed_at > work.LEASE / 5:
                stored, renewed_at = dict(progress), timezone.now()
                try:
                    held(work).update(**stored, **_renewal(work))
                except OUTAGES:
                    connection.close()  # The next beat connects afresh.
        connection.close()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield progress
    finally:
        finished.set()


def forgive(work: Leased) -> None:
    """After a checkpoint, past deaths and errors no longer suggest that the work cannot be done."""
    work.unanswered = work.failures = 0
    held(work).update(unanswered=1, failures=0)


def release(work: Leased, error: str) -> None:
    """Hand the work back for a later try, waiting out any outage so that this does not count as a death."""
    counts = {"unanswered": work.unanswered, "failures": work.failures}
    while True:
        try:
            held(work).update(free_at=timezone.now() + PAUSE, error=error, **counts)
            return
        except OUTAGES:
            connection.close()
            time.sleep(1)


def free_all() -> None:
    """Call it when every worker is known to be gone. That is no fault of their work, which need not wait either."""
    for kind in (Job, Chunk):
        kind.objects.filter(state=Leased.State.OPEN, unanswered__gt=0).update(free_at=timezone.now(), unanswered=0)


def _renewal(work: Leased) -> dict[str, Any]:
    return {"free_at": timezone.now() + work.LEASE}


def _cause(error: Exception) -> str:
    """Not the error's own words, which may hold a path or a name."""
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Give it more, or choose a smaller model."
    cause = error.strerror if isinstance(error, OSError) and error.strerror else type(error).__name__
    return f"Something went wrong ({cause}). The server's log has details."
