"""A fitted model as a file: its recipe and its head, as plain arrays that run no code when read."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inference.errors import InferenceError
from inference.head import Head

MAX_BYTES = 64 * 2**20


def marks(digests: Iterable[str]) -> NDArray[np.uint64]:
    """Enough of each photo's hash to recognise it in another dataset."""
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


@dataclass(frozen=True)
class Fitted:
    recipe: str
    crop: str
    trait: str
    weights_sha256: list[str]  # of each backbone
    head: Head
    trained_on: NDArray[np.uint64]

    def dump(self) -> bytes:
        about = json.dumps([self.recipe, self.crop, self.trait, self.weights_sha256])
        out = io.BytesIO()
        np.savez(
            out,
            about=about,
            weights=self.head.weights,
            intercept=self.head.intercept,
            trained_on=self.trained_on,
        )
        return out.getvalue()

    @classmethod
    def load(cls, data: bytes) -> "Fitted":
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                    raise ValueError("too large")
            arrays = np.load(io.BytesIO(data), allow_pickle=False)
            recipe, crop, trait, hashes = json.loads(str(arrays["about"]))
            head = Head(arrays["weights"].astype(float).ravel(), float(arrays["intercept"]))
            np.asarray_chkfinite([head.intercept, *head.weights])
            trained_on = arrays["trained_on"].astype(np.uint64)
            return cls(str(recipe), str(crop), str(trait), list(map(str, hashes)), head, trained_on)
        except (
            zipfile.BadZipFile,
            zlib.error,
            KeyError,
            ValueError,
            TypeError,
            EOFError,
            MemoryError,
        ) as error:
            raise InferenceError("It is not a fitted model that Pairlab exported.") from error
