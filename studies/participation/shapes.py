"""The pictures of a catch trial that needs no face: a star to choose, and a circle."""

import io
import math
import random
from functools import cache

from PIL import Image, ImageDraw

SIDE, VARIANTS = 400, 16
GROUND = (200, 200, 200)


def star_and_circle() -> tuple[bytes, bytes]:
    return _variant(random.randrange(VARIANTS))


@cache
def _variant(number: int) -> tuple[bytes, bytes]:
    look = random.Random(number)
    centre, radius, turn = SIDE / 2, look.uniform(0.2, 0.3) * SIDE, look.uniform(0, math.tau)
    colour = (look.randrange(90), look.randrange(90), look.randrange(90))
    star, circle = (Image.new("RGB", (SIDE, SIDE), GROUND) for _ in range(2))
    corners = [(turn + corner * math.tau / 10, radius * (0.55 if corner % 2 else 1.35)) for corner in range(10)]
    ImageDraw.Draw(star).polygon([(centre + r * math.cos(a), centre + r * math.sin(a)) for a, r in corners], colour)
    ImageDraw.Draw(circle).circle((centre, centre), radius, colour)
    # Padded to one length, or the larger file would be the answer.
    encoded = _jpeg(star), _jpeg(circle)
    length = max(map(len, encoded))
    return encoded[0].ljust(length, b"\0"), encoded[1].ljust(length, b"\0")


def _jpeg(image: Image.Image) -> bytes:
    content = io.BytesIO()
    image.save(content, "JPEG", quality=85)
    return content.getvalue()
