"""Weights from the Hugging Face Hub. Run as a module, it downloads the default recipe's."""

import hashlib
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache

from inference.errors import InferenceError

CLIP = ("timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors")
VGG_NET = ("timm/vgg16.tv_in1k", "model.safetensors")


def download(repository: str, file: str) -> Path:
    """A copy already on this machine is used as it is, so that a study's weights cannot change under it."""
    if isinstance(cached := try_to_load_from_cache(repository, file), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, file))
    except Exception as error:  # The hub's client lets its transports' own errors through.
        raise InferenceError(
            f"The weights {repository} could not be downloaded ({type(error).__name__}). "
            "Check the worker's free disk space and its connection to the Hugging Face Hub, then score again."
        ) from error


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


if __name__ == "__main__":
    try:
        download(*CLIP)
    except InferenceError as failure:
        raise SystemExit(str(failure)) from failure
