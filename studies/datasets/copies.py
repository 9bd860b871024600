"""Catch one photo listed twice, which would be paired with itself or leak across a split."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

SIDE = 24
# In grey levels, at any point of the miniatures. Resizing or saving again stays within it; a smile does not.
TOLERANCE = 6
MIN_CONTRAST = 10


class Print(NamedTuple):
    digest: str
    miniature: bytes
    origin: tuple[object, ...]  # The supplied file's format and size.


def print_of(image: Image.Image, jpeg: bytes, origin: tuple[object, ...]) -> Print:
    miniature = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=3).convert("L")
    return Print(hashlib.sha256(jpeg).hexdigest(), miniature.tobytes(), origin)


def find_copies(rows: pd.DataFrame, prints: dict[int, Print], notes: list[str]) -> dict[int, str]:
    """Why each copy cannot stay. The first of a set stays too, if all agree on its value and split."""
    items = rows["item"]
    by_digest: dict[str, int] = {}
    first_of = {row: by_digest.setdefault(prints[row].digest, row) for row in rows.index}
    unsure = []
    for earlier, later in _look_alikes({row: prints[row] for row in by_digest.values()}):
        # Morphs and other stimuli made from one photo look alike on purpose, and share its format and size.
        if prints[earlier].origin == prints[later].origin:
            unsure.append(f"“{items[earlier]}” and “{items[later]}”")
        else:
            first_of[later] = first_of[earlier]
    if unsure:
        more = f", and {len(unsure) - 10:,} more pairs" if len(unsure) > 10 else ""
        notes.append(f"These look almost the same, and were all kept: {'; '.join(unsure[:10])}{more}.")

    sets = defaultdict(list)
    for row, first in first_of.items():
        sets[first_of[first]].append(row)
    reasons = {}
    for first, *others in (found for found in sets.values() if len(found) > 1):
        same = rows.loc[[first, *others]]
        conflict = ", with another value" if same["value"].nunique() > 1 else ""
        if same["split"].nunique() > 1:
            conflict = ", on the other side of the split"
        for row, twin in [(row, first) for row in others] + [(first, others[0])] * bool(conflict):
            reasons[row] = f"“{items[row]}” is the same photo as “{items[twin]}” in row {twin}{conflict}"
    return reasons


def _look_alikes(prints: dict[int, Print]) -> Iterator[tuple[int, int]]:
    """Pairs of rows in rising order. A tree of coarser miniatures spares comparing all with all."""
    from scipy.spatial import KDTree  # Slow to import, and only an import needs it.

    rows = list(prints)
    greys = np.frombuffer(b"".join(found.miniature for found in prints.values()), np.uint8).reshape(len(rows), -1)
    coarse = greys.reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4)).reshape(-1, 16)
    _, neighbours = KDTree(coarse).query(coarse, k=6, p=np.inf, distance_upper_bound=TOLERANCE / 2)
    for later, rank in np.argwhere(neighbours < np.arange(len(rows))[:, None]):
        earlier = neighbours[later, rank]
        apart = np.abs(greys[earlier].astype(int) - greys[later]).max()
        if apart <= TOLERANCE and greys[later].std() >= MIN_CONTRAST:
            yield rows[earlier], rows[later]
