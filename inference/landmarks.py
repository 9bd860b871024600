"""Where dlib's landmark model is. Run as a module, it fetches one if there is none, and prints its path."""

import bz2
import hashlib
import os
from pathlib import Path

import httpx
import platformdirs

from inference.errors import InferenceError

# It has 68 points, and its terms bar commercial use, so Pairlab never fetches it.
DEBIAN_LANDMARKS = "/usr/share/dlib/shape_predictor_68_face_landmarks.dat"
# Its maker has put this one in the public domain.
FIVE_POINTS = "shape_predictor_5_face_landmarks.dat"
SOURCE = f"https://github.com/davisking/dlib-models/raw/fd81b6308a6a73d4ce08859eb2f4b628a21e27a2/{FIVE_POINTS}.bz2"
SOURCE_SHA256 = "6e787bbebf5c9efdb793f6cd1f023230c4413306605f24f299f12869f95aa472"
ADVICE = f"Set PAIRLAB_LANDMARKS on each scoring worker to a copy of dlib's {FIVE_POINTS}."
NEEDS_68 = (
    "Drawing the landmarks needs dlib's 68-point model. Install Debian's libdlib-data, or name it in PAIRLAB_LANDMARKS."
)


def locate(crop: str = "face") -> Path:
    """The one that the operator chose or installed, or else the five-point model, which is fetched once."""
    if chosen := os.environ.get("PAIRLAB_LANDMARKS"):
        if not Path(chosen).is_file():
            raise InferenceError(f"There is no landmark model at {chosen}. {ADVICE}")
        return Path(chosen)
    if Path(DEBIAN_LANDMARKS).is_file():
        return Path(DEBIAN_LANDMARKS)
    if crop == "mid-face-landmarks":
        raise InferenceError(NEEDS_68)
    if not (path := platformdirs.user_cache_path("pairlab") / FIVE_POINTS).is_file():
        _fetch(path)
    return path


def _fetch(path: Path) -> None:
    try:
        packed = httpx.get(SOURCE, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx.HTTPError as error:
        raise InferenceError(
            f"Face crops need a landmark model, and {SOURCE} could not be downloaded ({type(error).__name__}). "
            f"{ADVICE} Or check the connection, and try again."
        ) from error
    if hashlib.sha256(packed).hexdigest() != SOURCE_SHA256:
        raise InferenceError(f"What came from {SOURCE} is not the landmark model that Pairlab expects. {ADVICE}")
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_bytes(bz2.decompress(packed))
    unfinished.replace(path)


if __name__ == "__main__":
    try:
        print(locate())
    except InferenceError as failure:
        raise SystemExit(str(failure)) from failure
