"""The only place where a trained network's weights are ever written, and only while its chunk is open."""

import zipfile
from collections.abc import Callable
from typing import IO

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import F

from studies.datasets.importing import delete_folder
from studies.models import Chunk, Contestant, Dataset

FOLDER = "checkpoints"


def save(chunk: Chunk, run: str, step: int, state: IO[bytes]) -> None:
    """The last one stays until this one is whole. `run` stands for the photos and labels that it learned from."""
    name = f"{run}-{step:012}.pt"
    default_storage.save(f"{FOLDER}/{chunk.pk}/{name}", File(state))
    delete_folder(f"{FOLDER}/{chunk.pk}", keep=frozenset([name]))


def resume(chunk: Chunk, run: str, restore: Callable[[IO[bytes]], None]) -> None:
    folder = f"{FOLDER}/{chunk.pk}"
    for name in sorted((name for name in _listing(folder)[1] if name.startswith(run)), reverse=True):
        with default_storage.open(f"{folder}/{name}") as state:
            if zipfile.is_zipfile(state):  # One that was cut short lacks its ending.
                state.seek(0)
                restore(state)
                return
    delete_folder(folder)


def forget_ended() -> None:
    """Delete the weights of every run that has finished, failed, been stopped or been deleted."""
    for folder in _listing(FOLDER)[0]:
        if not Chunk.objects.filter(pk=folder, state=Chunk.State.OPEN).exists():
            delete_folder(f"{FOLDER}/{folder}")


def forget(dataset: Dataset) -> None:
    """Take every run that has learned from a dataset away from its worker, to start again without its weights."""
    for chunk in Chunk.objects.filter(kind__in=Chunk.LONG, state=Chunk.State.OPEN):
        merged = chunk.classifier.benchmark.sources if chunk.classifier else []
        if dataset.pk in [chunk.dataset_id, *(source["id"] for source in merged)]:
            Chunk.objects.filter(pk=chunk.pk).update(attempts=F("attempts") + 1, done=0)
            delete_folder(f"{FOLDER}/{chunk.pk}")
    dataset.chunks.exclude(contestant__state=Contestant.State.SCORING).update(result={})  # of folds never gathered
    forget_ended()


def _listing(folder: str) -> tuple[list[str], list[str]]:
    try:
        return default_storage.listdir(folder)
    except FileNotFoundError:
        return [], []
