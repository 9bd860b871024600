"""The pictures of a catch trial that needs no face: a star to choose, and a circle."""

import io
import math
import random
from functools import cache

from PIL import Image, ImageDraw

SIDE, VARIANTS = 400, 32
GROUND = (200, 200, 200)
FILE_BYTES = 12_000
COMMENT_MARKER_BYTES = 4


def star_and_circle() -> tuple[bytes, bytes]:
    return _variant(random.randrange(VARIANTS))


@cache
def _variant(_number: int) -> tuple[bytes, bytes]:
    """Each process draws its own, so no list of files holds for another site or another day."""
    centre, radius, turn = SIDE / 2, random.uniform(0.2, 0.3) * SIDE, random.uniform(0, math.tau)
    colour = (random.randrange(90), random.randrange(90), random.randrange(90))
    star, circle = (Image.new("RGB", (SIDE, SIDE), GROUND) for _ in range(2))
    corners = [(turn + corner * math.tau / 10, radius * (0.55 if corner % 2 else 1.35)) for corner in range(10)]
    ImageDraw.Draw(star).polygon([(centre + r * math.cos(a), centre + r * math.sin(a)) for a, r in corners], colour)
    ImageDraw.Draw(circle).circle((centre, centre), radius, colour)
    return _padded_jpeg(star), _padded_jpeg(circle)


def _padded_jpeg(image: Image.Image) -> bytes:
    """A comment brings every file to one length, or the larger would be the answer."""
    return _jpeg(image, comment=random.randbytes(FILE_BYTES - COMMENT_MARKER_BYTES - len(_jpeg(image))))


def _jpeg(image: Image.Image, comment: bytes = b"") -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=75, comment=comment)
    return content.getvalue()
