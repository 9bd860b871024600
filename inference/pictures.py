"""From a photo's bytes to a network's input."""

import io
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from inference.errors import UnreadablePhoto

GREY = (124, 116, 104)  # ImageNet's mean colour


def decode(data: bytes, long_side: int) -> Image.Image:
    """An upright RGB image. A large JPEG is decoded at reduced size, down to `long_side`."""
    try:
        image = Image.open(io.BytesIO(data))
        shrink = long_side / max(image.size)
        image.draft("RGB", (ceil(image.width * shrink), ceil(image.height * shrink)))
        ImageOps.exif_transpose(image, in_place=True)
        return image if image.mode == "RGB" else image.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadablePhoto(str(error)) from error


@dataclass(frozen=True)
class Frame:
    """The square that a network sees."""

    side: int = 224
    resample: Image.Resampling = Image.Resampling.BICUBIC
    oversample: int = 1  # Decoding at twice the side is slower, and closer to a full decode.
    # For some crops, the square part that it looks at: left, top, right and bottom, from 0 to 1.
    windows: dict[str, tuple[float, float, float, float]] = field(default_factory=dict)

    def fit(self, data: bytes, crop: str = "whole") -> NDArray[np.uint8]:
        """Pad to the square: cropping could cut off the jaw, and stretching would change the face's width."""
        left, top, right, bottom = self.windows.get(crop, (0, 0, 1, 1))
        image = decode(data, ceil(self.side * self.oversample / (right - left)))
        box = (left * image.width, top * image.height, right * image.width, bottom * image.height)
        width, height = (max(1, round(length * self.side / max(image.size))) for length in image.size)
        square = Image.new("RGB", (self.side, self.side), GREY)
        corner = ((self.side - width) // 2, (self.side - height) // 2)
        square.paste(image.resize((width, height), self.resample, box), corner)
        return np.asarray(square)
