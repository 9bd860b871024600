"""The motion check: dots that drift one way, which a person sees at a glance and no single frame shows."""

import numpy as np
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext_lazy as _

from studies.models import Sitting, Study
from studies.participation.errors import TaskRefusal

# A guess gets four of five right, among eight directions, about once in 900 tries.
TRIES, CLIPS, NEEDED, DIRECTIONS = 2, 5, 4, 8
FRAMES, FPS, DOTS, SIZE = 45, 30, 80, 256
STEP = 3  # Pixels a frame.
# A dot then starts again elsewhere, so two screenshots a fifth of a second apart have no dot in common.
LIFE_FRAMES = 6


def tries_left(study: Study, sitting: Sitting) -> int:
    return TRIES - sitting.motion_tries if study.motion_check and not sitting.motion else 0


def directions(secret: str, tries: int) -> list[int]:
    """Each clip's direction, in eighths of a turn clockwise from the right, with this many tries left."""
    return _generator("directions", secret, tries).integers(DIRECTIONS, size=CLIPS).tolist()


def clips(secret: str, tries: int) -> list[bytes]:
    """Each is frames of dots of two bytes, x and y. Asking again gives the same clips, so it reveals no more."""
    generator = _generator("dots", secret, tries)
    frame = np.arange(FRAMES)[:, None] + np.arange(DOTS) % LIFE_FRAMES  # Births are staggered, so nothing flashes.
    life, age = np.divmod(frame, LIFE_FRAMES)
    birth = life * DOTS + np.arange(DOTS)
    made = []
    for direction in directions(secret, tries):
        angle = 2 * np.pi * direction / DIRECTIONS
        # Bytes wrap round at the edges, which keeps the dots evenly spread in every frame.
        drift = np.rint(np.arange(LIFE_FRAMES)[:, None] * STEP * [np.cos(angle), np.sin(angle)]).astype(np.int8)
        births = generator.integers(SIZE, size=(birth.max() + 1, 2), dtype=np.uint8)
        dots = births.take(birth, axis=0) + drift.view(np.uint8).take(age, axis=0)
        # Sorted, so that a dot's place in one frame's list says nothing of its place in the next.
        made.append(np.sort(dots.view(np.uint16), axis=1).tobytes())
    return made


def record(study: Study, sitting: Sitting, tries: object, chosen: object) -> None:
    """Mark one try of a locked sitting. No directions at all means that the participant cannot do the check."""
    if not isinstance(chosen, list) or len(chosen) not in (0, CLIPS):
        raise TaskRefusal(_("These answers are not valid."), 400, "invalid")
    left = tries_left(study, sitting)
    if not left or tries != left:
        return  # This try was marked before, and its reply was lost.
    right = sum(given == wanted for given, wanted in zip(chosen, directions(sitting.secret, left), strict=False))
    if not chosen:
        sitting.motion = Sitting.Motion.DECLINED
    elif right >= NEEDED:
        sitting.motion = Sitting.Motion.PASSED
    elif left == 1:
        sitting.motion = Sitting.Motion.FAILED
    sitting.motion_tries += 1
    sitting.save(update_fields=["motion", "motion_tries"])


def _generator(purpose: str, secret: str, tries: int) -> np.random.Generator:
    # The sitting's secret is in its ticket, so the site's key is what hides the answer.
    digest = salted_hmac(f"pairlab.motion.{purpose}", f"{secret}/{tries}", algorithm="sha256").digest()
    return np.random.default_rng(int.from_bytes(digest))
