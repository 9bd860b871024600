"""Encode a dataset's photos on every core, and put them in the store."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import FileSystemStorage, default_storage

from studies.datasets import encoding
from studies.datasets.copies import Print, print_of
from studies.datasets.sources import Source
from studies.errors import Refusal
from studies.jobs.queue import Progress
from studies.models import picture_name

# A thread takes several small photos in one turn.
PHOTOS_PER_TURN = 8
BYTES_PER_TURN = 2**20
THREADS = min(os.cpu_count() or 1, 8)


@dataclass
class Turn:
    """By row: the files as they came, and for each either what was stored or why nothing was."""

    contents: dict[int, bytes] = field(default_factory=dict)
    prints: dict[int, Print] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)


def store_photos(
    dataset_id: int, source: Source, files: dict[int, str], progress: Progress | None, on_read: Callable[[bytes], None]
) -> tuple[dict[int, Print], dict[int, str]]:
    """Each row's stored photo, or why it has none. `on_read` gets the files' content, in the order of the rows."""
    prints: dict[int, Print] = {}
    reasons: dict[int, str] = {}
    # The codecs release the interpreter's lock, so threads use every core, and they may run in a Celery worker.
    pool = ThreadPoolExecutor(THREADS)
    try:
        for turn in pool.map(partial(_take_turn, source, _writer(dataset_id)), _in_turns(source, files)):
            for content in turn.contents.values():
                on_read(content)
            prints |= turn.prints
            reasons |= turn.reasons
            if progress:
                progress(len(prints) + len(reasons), len(files))
    finally:
        pool.shutdown(cancel_futures=True)
    return prints, reasons


def _in_turns(source: Source, files: dict[int, str]) -> Iterator[dict[int, str]]:
    turn, size = {}, 0
    for row, name in files.items():
        turn[row] = name
        size += source.size(name)
        if len(turn) == PHOTOS_PER_TURN or size >= BYTES_PER_TURN:
            yield turn
            turn, size = {}, 0
    yield turn


def _take_turn(source: Source, write: Callable[[str, bytes], object], files: dict[int, str]) -> Turn:
    """Each step is done for all the photos before the next, while its code is in the processor's cache.

    That is a seventh quicker than taking each photo through every step.
    """
    turn, pictures = Turn(), {}
    for row, name in files.items():
        try:
            turn.contents[row] = source.read(name)
        except Refusal as cause:
            turn.reasons[row] = f"the photo “{name}” {cause}"
    for row, content in turn.contents.items():
        try:
            pictures[row] = encoding.normalise(content)
        except Refusal as cause:
            turn.reasons[row] = f"the photo “{files[row]}” {cause}"
    jpegs = {row: encoding.encode(pixels) for row, (pixels, _) in pictures.items()}
    turn.prints = {row: print_of(pixels, jpegs[row], origin) for row, (pixels, origin) in pictures.items()}
    for row, jpeg in jpegs.items():
        write(turn.prints[row].digest, jpeg)
    return turn


def _writer(dataset_id: int) -> Callable[[str, bytes], object]:
    """Django checks each name anew, which takes a tenth of a small photo's time. On a disk, once is enough."""
    if not isinstance(default_storage, FileSystemStorage):
        return lambda digest, jpeg: default_storage.save(picture_name(dataset_id, digest), ContentFile(jpeg))
    # The store makes the folders, with its own permissions.
    placeholder = default_storage.save(picture_name(dataset_id, "placeholder"), ContentFile(b""))
    default_storage.delete(placeholder)
    folder = Path(default_storage.path(placeholder)).parent

    def privately(path: str, flags: int) -> int:
        return os.open(path, flags, settings.FILE_UPLOAD_PERMISSIONS)

    def write(digest: str, jpeg: bytes) -> None:
        with open(f"{folder}/{digest}.jpg", "wb", opener=privately) as file:
            file.write(jpeg)

    return write
