"""From a photo's bytes to a condition's picture, and to a network's input."""

import io
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps

from inference.errors import UnreadablePhoto

GREY = (124, 116, 104)  # ImageNet's mean colour


def decode(data: bytes, long_side: int | None = None) -> Image.Image:
    """An upright RGB image. A large JPEG is decoded at reduced size, down to `long_side`."""
    try:
        image = Image.open(io.BytesIO(data))
        shrink = long_side / max(image.size) if long_side else 1
        image.draft("RGB", (ceil(image.width * shrink), ceil(image.height * shrink)))
        ImageOps.exif_transpose(image, in_place=True)
        return image if image.mode == "RGB" else image.convert("RGB")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise UnreadablePhoto(str(error)) from error


@dataclass(frozen=True)
class Effects:
    """What a condition does to a picture, after any crop."""

    inverted: bool = False  # upside down
    blur: float = 0  # The Gaussian's standard deviation, as a percentage of the picture's width.
    grey: bool = False

    def as_jpeg(self, image: Image.Image) -> bytes:
        if self.inverted:
            image = image.transpose(Image.Transpose.ROTATE_180)
        if self.blur:
            image = image.filter(ImageFilter.GaussianBlur(self.blur / 100 * image.width))
        if self.grey:
            image = image.convert("L")
        image.save(out := io.BytesIO(), "JPEG", quality=92)
        return out.getvalue()


@dataclass(frozen=True)
class Frame:
    """The square that a network sees."""

    side: int = 224
    resample: Image.Resampling = Image.Resampling.BICUBIC
    oversample: int = 1  # Decoding at twice the side is slower, and closer to a full decode.
    # For some crops, the square part that it looks at: left, top, right and bottom, from 0 to 1.
    windows: dict[str, tuple[float, float, float, float]] = field(default_factory=dict)

    def fit(self, data: bytes, crop: str = "whole", inverted: bool = False) -> NDArray[np.uint8]:
        """Pad to the square: cropping could cut off the jaw, and stretching would change the face's width."""
        left, top, right, bottom = self.windows.get(crop, (0, 0, 1, 1))
        if inverted:
            left, top, right, bottom = 1 - right, 1 - bottom, 1 - left, 1 - top
        image = decode(data, ceil(self.side * self.oversample / (right - left)))
        box = (left * image.width, top * image.height, right * image.width, bottom * image.height)
        width, height = (max(1, round(length * self.side / max(image.size))) for length in image.size)
        square = Image.new("RGB", (self.side, self.side), GREY)
        corner = ((self.side - width) // 2, (self.side - height) // 2)
        square.paste(image.resize((width, height), self.resample, box), corner)
        return np.asarray(square)
