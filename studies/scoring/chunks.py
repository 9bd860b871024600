"""The database as the queue: a worker leases a chunk, and keeps the lease alive while it works."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from studies.jobs.waking import send_after_commit
from studies.models import Chunk, Contestant

PHOTOS_PER_CHUNK = 256
LEASE = timedelta(seconds=40)
PAUSE = timedelta(seconds=5)
OUTAGES = (InterfaceError, OperationalError)

logger = logging.getLogger(__name__)


def add(digests: Sequence[str], **fields: Any) -> None:
    pieces = [digests[at : at + PHOTOS_PER_CHUNK] for at in range(0, len(digests), PHOTOS_PER_CHUNK)]
    now = timezone.now()
    Chunk.objects.bulk_create(Chunk(digests=piece, size=len(piece), free_at=now, **fields) for piece in pieces)


def wake() -> None:
    if due().exists():
        send_after_commit("studies.score")


def due() -> QuerySet[Chunk]:
    """Chunks that no living worker holds. All wait for their crops, and a model's last chunk for its others."""
    unfinished = Chunk.objects.filter(state=Chunk.State.OPEN)
    cropping = unfinished.filter(kind=Chunk.Kind.CROP)
    crops = cropping.filter(dataset=OuterRef("dataset"), crop=OuterRef("crop"))
    pieces = unfinished.filter(kind__in=[Chunk.Kind.FEATURES, Chunk.Kind.TRAIN], contestant=OuterRef("contestant"))
    features = unfinished.filter(kind=Chunk.Kind.FEATURES, classifier=OuterRef("classifier"))
    return unfinished.filter(
        Q(kind=Chunk.Kind.CROP) | ~Exists(crops),
        ~Q(kind=Chunk.Kind.FIT) | ~Exists(pieces),
        ~Q(kind=Chunk.Kind.CLASSIFY) | ~Exists(cropping) & ~Exists(features),  # It may span datasets and crops.
        free_at__lte=timezone.now(),
    )


def short_work_waits() -> bool:
    """Whether a chunk that is soon done has been left so long that no other worker seems free for it."""
    return due().exclude(kind__in=Chunk.LONG).filter(free_at__lte=timezone.now() - 3 * PAUSE).exists()


def claim() -> Chunk | None:
    # Crops come first, since a launch waits for them, and training last.
    while chunk := (
        due().filter(kind=Chunk.Kind.CROP).first() or due().exclude(kind__in=Chunk.LONG).first() or due().first()
    ):
        free = held(chunk).filter(free_at__lte=timezone.now())
        chunk.attempts += 1
        if free.update(attempts=chunk.attempts, unanswered=chunk.unanswered + 1, free_at=timezone.now() + LEASE):
            return chunk
    return None


def held(chunk: Chunk) -> QuerySet[Chunk]:
    """The chunk's row, unless it was cancelled or has passed to another worker."""
    return Chunk.objects.filter(pk=chunk.pk, state=Chunk.State.OPEN, attempts=chunk.attempts)


@contextmanager
def lease_kept(chunk: Chunk) -> Iterator[None]:
    finished = threading.Event()

    def renew() -> None:
        while not finished.wait(LEASE.total_seconds() / 5):
            try:
                held(chunk).update(free_at=timezone.now() + LEASE)
            except OUTAGES:
                logger.exception("Could not renew the lease on %s", chunk)
            finally:
                connection.close()

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        finished.set()


def forgive(chunk: Chunk) -> None:
    """After a checkpoint, past deaths and errors no longer suggest that the chunk cannot be done."""
    chunk.unanswered = chunk.failures = 0
    held(chunk).update(unanswered=1, failures=0)


def finish(chunk: Chunk, **fields: Any) -> bool:
    """Mark the chunk done, and say whether it was still this worker's."""
    _lock_contestant(chunk)
    return bool(held(chunk).update(state=Chunk.State.DONE, digests=[], **fields))


def release(chunk: Chunk, error: str) -> None:
    """Hand the chunk back for a later try, waiting out any outage so that this does not count as a death."""
    counts = {"unanswered": chunk.unanswered, "failures": chunk.failures}
    while True:
        try:
            held(chunk).update(free_at=timezone.now() + PAUSE, error=error, **counts)
            return
        except OUTAGES:
            connection.close()
            time.sleep(1)


@transaction.atomic
def fail(chunk: Chunk, error: str) -> None:
    """Stop all that depends on the chunk. Finished chunks stay in the cache for the next try."""
    _lock_contestant(chunk)
    if not held(chunk).update(state=Chunk.State.FAILED, error=error):
        return
    whose = Q(contestant=chunk.contestant_id, classifier=chunk.classifier_id)
    if chunk.kind == Chunk.Kind.CROP:
        whose = Q(dataset=chunk.dataset_id, crop=chunk.crop)
    stopped = Chunk.objects.filter(whose, state=Chunk.State.OPEN)
    contestants = Contestant.objects.filter(Q(pk=chunk.contestant_id) | Q(pk__in=stopped.values("contestant")))
    contestants.update(state=Contestant.State.FAILED, error=error)
    stopped.update(state=Chunk.State.FAILED, error=error)


def photos_left(chunks: QuerySet[Chunk]) -> int:
    return chunks.exclude(state=Chunk.State.DONE).aggregate(left=Sum(F("size") - F("done"), default=0))["left"]


def _lock_contestant(chunk: Chunk) -> None:
    # Always before its chunks, as `jobs` does, so that PostgreSQL cannot deadlock on the two.
    if chunk.contestant_id:
        list(Contestant.objects.select_for_update().filter(pk=chunk.contestant_id).values("pk"))
