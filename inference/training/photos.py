"""Photos decoded and sized once, for every epoch."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from tempfile import TemporaryFile

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from inference.errors import UnreadablePhoto
from inference.pictures import GREY, decode

Pixels = NDArray[np.uint8]


def fit(data: bytes, size: tuple[int, int], crop: str) -> Image.Image:
    """A whole photo is scaled and cut to its centre. One that is cropped already is padded, and loses no more."""
    if crop == "whole":
        return ImageOps.fit(decode(data, 2 * max(size)), size, Image.Resampling.BICUBIC)
    return ImageOps.pad(decode(data, max(size)), size, Image.Resampling.BICUBIC, GREY)


def load(
    names: Sequence[str], read: Callable[[str], bytes], size: tuple[int, int], crop: str
) -> tuple[Pixels, NDArray[np.bool_]]:
    """The pixels of the photos that can be decoded, and which those are.

    They lie in a nameless file, so there can be more than memory holds, and a killed worker leaves none behind.
    """

    def pixels_of(name: str) -> bytes:
        try:
            return fit(read(name), size, crop).tobytes()
        except UnreadablePhoto:
            return b""

    with TemporaryFile() as file, ThreadPoolExecutor(torch.get_num_threads()) as pool:
        readable = np.array([file.write(pixels) > 0 for pixels in pool.map(pixels_of, names)], bool)
        file.flush()
        shape = (int(readable.sum()), size[1], size[0], 3)
        return np.memmap(file, np.uint8, "r", shape=shape) if shape[0] else np.empty(shape, np.uint8), readable
