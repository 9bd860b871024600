"""What a scoring worker does when it is woken."""

import logging
from importlib import import_module
from pathlib import Path

from inference.errors import InferenceError
from studies.errors import Refusal
from studies.models import Chunk, Photo
from studies.scoring import chunks, features

MAX_ATTEMPTS = 3
# The module whose `run_chunk` does each kind, imported when needed to keep other processes light.
STEPS = {"crop": "crops", "features": "features", "fit": "predictions"}

logger = logging.getLogger(__name__)


def work() -> None:
    """Do chunks until none is due."""
    chunk = chunks.claim()
    if chunk:
        chunks.wake()  # Each worker that finds work wakes the next.
    while chunk:
        _attempt(chunk)
        chunk = chunks.claim()


def _attempt(chunk: Chunk) -> None:
    if chunk.attempts > MAX_ATTEMPTS:
        died = "The worker died each time, which usually means that it ran out of memory."
        chunks.fail(chunk, f"Stopped after {MAX_ATTEMPTS} tries. {chunk.error or died}")
        return
    try:
        with chunks.lease_kept(chunk):
            import_module(f"studies.scoring.{STEPS[chunk.kind]}").run_chunk(chunk)
    except (InferenceError, Refusal) as error:
        chunks.fail(chunk, str(error))
    except ModuleNotFoundError as error:
        chunks.fail(chunk, f"The worker has no {error.name}. Install pairlab[scoring] there, then score again.")
    except FileNotFoundError as error:
        photo = Photo.objects.filter(dataset=chunk.dataset_id, digest=Path(error.filename or "").stem).first()
        chunks.fail(chunk, f"The worker cannot find {photo or 'a file of this model'} in the store.")
    except MemoryError:
        features.extractor_for.cache_clear()
        chunks.release(chunk, "The worker ran out of memory. Give it more, or choose a smaller model.")
    except Exception as error:
        logger.exception("%s failed", chunk)
        chunks.release(chunk, f"The worker's log has the details of this {type(error).__name__}.")
