"""What a scoring worker does when it is woken."""

import errno
import logging
from importlib import import_module
from pathlib import Path

from inference.errors import InferenceError
from studies.errors import Refusal
from studies.models import Chunk, Photo
from studies.scoring import checkpoints, chunks, features

MAX_FAILURES = 3
MAX_DEATHS = 10
# The module whose `run_chunk` does each kind, imported when needed to keep other processes light.
STEPS = {
    "crop": "studies.scoring.crops",
    "features": "studies.scoring.features",
    "train": "studies.scoring.folds",
    "fit": "studies.scoring.predictions",
    "classify": "studies.classifiers.classifying",
}

logger = logging.getLogger(__name__)


def work() -> None:
    """Do chunks until none is due."""
    chunk = chunks.claim()
    if chunk:
        chunks.wake()  # Each worker that finds work wakes the next.
    while chunk:
        _attempt(chunk)
        if chunk.kind in Chunk.LONG:
            checkpoints.forget_ended()
        chunk = chunks.claim()


def _attempt(chunk: Chunk) -> None:
    if chunk.unanswered >= MAX_DEATHS:
        chunks.fail(chunk, f"Workers died {MAX_DEATHS} times on one chunk, most likely from a lack of memory.")
        return
    try:
        with chunks.lease_kept(chunk):
            import_module(STEPS[chunk.kind]).run_chunk(chunk)
    except (InferenceError, Refusal) as error:
        chunks.fail(chunk, str(error))
    except ModuleNotFoundError as error:
        chunks.fail(chunk, f"The worker has no {error.name}. Install pairlab[scoring] there, then score again.")
    except FileNotFoundError as error:
        photo = Photo.objects.filter(dataset=chunk.dataset_id, digest=Path(error.filename or "").stem).first()
        chunks.fail(chunk, f"The worker cannot find {photo or 'a file of this model'} in the store.")
    except MemoryError:
        features.extractor_for.cache_clear()
        _retry(chunk, "The worker ran out of memory. Give it more, or choose a smaller model.")
    except Exception as error:
        logger.exception("%s failed", chunk)
        if isinstance(error, chunks.OUTAGES) or getattr(error, "errno", None) == errno.ENOSPC:
            chunks.release(chunk, "The database was out of reach, or a disk was full.")
        else:
            _retry(chunk, f"The worker's log has the details of this {type(error).__name__}.")


def _retry(chunk: Chunk, error: str) -> None:
    chunk.failures += 1
    if chunk.failures < MAX_FAILURES:
        chunks.release(chunk, error)
    else:
        chunks.fail(chunk, f"Stopped after {MAX_FAILURES} tries. {error}")
