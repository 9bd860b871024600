"""What a scoring worker does when it is woken."""

from importlib import import_module
from pathlib import Path

from inference.errors import InferenceError
from studies.errors import Refusal
from studies.jobs import leases
from studies.models import Chunk, Photo
from studies.scoring import abilities, checkpoints, chunks, crops, features

# The module whose `run_chunk` does each kind, imported when needed to keep other processes light.
STEPS = {
    "crop": "studies.scoring.crops",
    "features": "studies.scoring.features",
    "train": "studies.scoring.folds",
    "fit": "studies.scoring.predictions",
    "answer": "studies.scoring.answering",
    "classify": "studies.classifiers.classifying",
}


def work() -> None:
    """Do chunks until none is due."""
    abilities.report()
    chunk = chunks.claim()
    if chunk:
        chunks.wake()  # Each worker that finds work wakes the next.
    while chunk:
        _attempt(chunk)
        if chunk.kind in Chunk.LONG:
            checkpoints.forget_ended()
        chunk = chunks.claim()


def _attempt(chunk: Chunk) -> None:
    leases.attempt(chunk, lambda _: _run(chunk), chunks.fail)


def _run(chunk: Chunk) -> None:
    """Turn the faults that another try would not mend into refusals."""
    if chunk.contestant and chunk.kind != Chunk.Kind.FEATURES and not crops.ready_for(chunk.contestant):
        leases.release(chunk, "")
        return
    try:
        import_module(STEPS[chunk.kind]).run_chunk(chunk)
    except InferenceError as error:
        raise Refusal(str(error)) from error
    except ModuleNotFoundError as error:
        raise Refusal(f"The worker has no {error.name}. Install pairlab[scoring] there, then score again.") from error
    except FileNotFoundError as error:
        photo = Photo.objects.filter(dataset=chunk.dataset_id, digest=Path(error.filename or "").stem).first()
        raise Refusal(f"The worker cannot find {photo or 'a file of this model'} in the store.") from error
    except MemoryError:
        features.extractor_for.cache_clear()
        raise
