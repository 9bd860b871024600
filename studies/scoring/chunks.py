"""Scoring as chunks for workers to lease, and the order in which they are due."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet, Sum
from django.utils import timezone

from studies.jobs import leases
from studies.jobs.waking import send_after_commit
from studies.models import Chunk, Contestant
from studies.scoring import abilities

PHOTOS_PER_CHUNK = 256


def add(digests: Sequence[str], **fields: Any) -> None:
    pieces = [digests[at : at + PHOTOS_PER_CHUNK] for at in range(0, len(digests), PHOTOS_PER_CHUNK)]
    Chunk.objects.bulk_create(Chunk(digests=piece, size=len(piece), **fields) for piece in pieces)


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
    short = abilities.possible_here(due()).exclude(kind__in=Chunk.LONG)
    return short.filter(free_at__lte=timezone.now() - 3 * leases.PAUSE).exists()


def claim() -> Chunk | None:
    def next_free() -> Chunk | None:
        # Crops come first, since a launch waits for them, and training last.
        free = abilities.possible_here(due())
        return free.filter(kind=Chunk.Kind.CROP).first() or free.exclude(kind__in=Chunk.LONG).first() or free.first()

    return leases.claim(next_free)


def finish(chunk: Chunk, **fields: Any) -> bool:
    """Mark the chunk done, and say whether it was still this worker's."""
    _lock_contestant(chunk)
    return bool(leases.held(chunk).update(state=Chunk.State.DONE, digests=[], **fields))


@transaction.atomic
def fail(chunk: Chunk, error: str) -> None:
    """Stop all that depends on the chunk. Finished chunks stay in the cache for the next try."""
    _lock_contestant(chunk)
    if not leases.held(chunk).update(state=Chunk.State.FAILED, error=error):
        return
    whose = Q(contestant=chunk.contestant_id, classifier=chunk.classifier_id)
    if chunk.kind == Chunk.Kind.CROP:
        whose = Q(dataset=chunk.dataset_id, crop=chunk.crop)
    stopped = Chunk.objects.filter(whose, state=Chunk.State.OPEN)
    contestants = {pk for pk in (chunk.contestant_id, *stopped.values_list("contestant", flat=True)) if pk}
    Contestant.objects.filter(pk__in=contestants).move(Contestant.State.FAILED, error=error)
    stopped |= Chunk.objects.filter(contestant__in=contestants, state=Chunk.State.OPEN)
    stopped.update(state=Chunk.State.FAILED, error=error)


def photos_left(chunks: QuerySet[Chunk]) -> int:
    return chunks.exclude(state=Chunk.State.DONE).aggregate(left=Sum(F("size") - F("done"), default=0))["left"]


def _lock_contestant(chunk: Chunk) -> None:
    # Always before its chunks, as `control` does, so that PostgreSQL cannot deadlock on the two.
    if chunk.contestant_id:
        list(Contestant.objects.select_for_update().filter(pk=chunk.contestant_id).values("pk"))
