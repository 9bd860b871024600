"""Weights from the Hugging Face Hub. Run as a module, it downloads the default recipe's."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # Read at import.

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import LocalEntryNotFoundError

from inference.errors import InferenceError
from inference.registry import CLIP

# Weights, settings and vocabularies. Code and pickles are never fetched.
DATA_FILES = ["*.safetensors", "*.json", "*.txt", "*.jinja", "*.model"]


def download(repository: str, file: str) -> Path:
    """A copy already on this machine is used as it is, so that a study's weights cannot change under it."""
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    with _downloading(repository):
        return Path(hf_hub_download(repository, file))


def snapshot(repository: str, revision: str = "") -> Path:
    """The folder of a model's files, which is named for its commit. A copy on this machine is used as it is."""
    wanted: dict[str, Any] = {"revision": revision or None, "allow_patterns": DATA_FILES, "ignore_patterns": "*/*"}
    with suppress(LocalEntryNotFoundError):
        return Path(snapshot_download(repository, local_files_only=True, **wanted))
    with _downloading(repository):
        return Path(snapshot_download(repository, **wanted))


def require_within_reach(repository: str, file: str) -> None:
    """Raise, within seconds, if a file is neither on this machine nor on offer at the Hub."""
    if not isinstance(try_to_load_from_cache(repository, file), str):
        with _downloading(repository):
            get_hf_file_metadata(hf_hub_url(repository, file), timeout=5)


@contextmanager
def _downloading(repository: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client lets its transports' own errors through.
        raise InferenceError(
            f"The weights {repository} could not be downloaded ({type(error).__name__}). "
            "Check the name, the worker's free disk space and its connection to the Hugging Face Hub, then score again."
        ) from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


if __name__ == "__main__":
    try:
        download(*CLIP)
    except InferenceError as failure:
        raise SystemExit(str(failure)) from failure
