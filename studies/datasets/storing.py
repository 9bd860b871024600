"""Encode a dataset's photos on every core, and put them in the store."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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

# Handing a small photo to a thread costs a twentieth of encoding it.
PHOTOS_PER_TURN = 8
# The codecs release the interpreter's lock. The spare thread keeps a core busy while another waits for that lock.
THREADS = min(os.cpu_count() or 1, 8) + 1


def store_photos(
    dataset_id: int, source: Source, files: dict[int, str], progress: Progress | None, on_read: Callable[[bytes], None]
) -> tuple[dict[int, Print], dict[int, str]]:
    """Each row's stored photo, or why it has none. `on_read` gets the files' content, in the order of the rows."""
    write = _writer(dataset_id)

    def store(row: int) -> tuple[bytes, Print | str]:
        content = b""
        try:
            content = source.read(files[row])
            pixels, origin = encoding.normalise(content)
        except Refusal as cause:
            return content, f"the photo “{files[row]}” {cause}"
        jpeg = encoding.encode(pixels)
        stored = print_of(pixels, jpeg, origin)
        write(stored.digest, jpeg)
        return content, stored

    rows = list(files)
    size = max(1, min(PHOTOS_PER_TURN, len(rows) // (8 * THREADS)))
    turns = [rows[start : start + size] for start in range(0, len(rows), size)]
    prints, reasons = {}, {}
    pool = ThreadPoolExecutor(THREADS)  # Threads, since a Celery worker may not start processes.
    try:
        for turn, results in zip(turns, pool.map(lambda turn: list(map(store, turn)), turns), strict=True):
            for row, (content, result) in zip(turn, results, strict=True):
                on_read(content)
                if isinstance(result, str):
                    reasons[row] = result
                else:
                    prints[row] = result
            if progress:
                progress(len(prints) + len(reasons), len(rows))
    finally:
        pool.shutdown(cancel_futures=True)
    return prints, reasons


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
