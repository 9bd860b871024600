"""One process at a time talks to a study's marketplace. The lock dies with its holder, so none goes stale."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection
from filelock import FileLock, Timeout

NAMESPACE = 0x50414952  # Sets these apart from other advisory locks.


@contextmanager
def study_lock(study_id: int, wait: bool = True) -> Iterator[bool]:
    """Yields whether the lock is held, which it always is after waiting."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(%s, %s)", [NAMESPACE, study_id])
            held = wait or cursor.fetchone()[0]
            try:
                yield held
            finally:
                if held:
                    cursor.execute("SELECT pg_advisory_unlock(%s, %s)", [NAMESPACE, study_id])
        return
    lock = FileLock(settings.PAIRLAB_HOME / "locks" / f"study-{study_id}.lock")
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        held = False
    else:
        held = True
    try:
        yield held
    finally:
        lock.release()
