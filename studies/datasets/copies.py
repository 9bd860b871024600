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
BANDS = 2 * SIDE


class Print(NamedTuple):
    digest: str
    miniature: bytes
    origin: tuple[object, ...]  # The supplied file's format and size.


def print_of(pixels: np.ndarray, jpeg: bytes, origin: tuple[object, ...]) -> Print:
    return Print(hashlib.sha256(jpeg).hexdigest(), _miniature(pixels), origin)


def _miniature(pixels: np.ndarray) -> bytes:
    """In grey. Averaging evenly spaced rows first is quicker than having Pillow shrink it all."""
    height, width, _ = pixels.shape
    rows_per_band = max(8, height // 75)
    sampled = BANDS * rows_per_band
    rows = pixels[(2 * np.arange(sampled) + 1) * height // (2 * sampled)]
    sums = rows.reshape(BANDS, rows_per_band, width * 3).sum(axis=1, dtype=np.uint16)
    strip = Image.frombytes("RGB", (width, BANDS), (sums // rows_per_band).astype(np.uint8))
    return strip.resize((SIDE, SIDE), Image.Resampling.BILINEAR, reducing_gap=4).convert("L").tobytes()


def find_copies(rows: pd.DataFrame, prints: dict[int, Print], notes: list[str]) -> dict[int, str]:
    """Why each copy cannot stay. The first of a set stays too, if all agree on its value and split."""
    items = rows["item"]

    def agree(column: str, *some: int) -> bool:
        return len({rows.at[row, column] for row in some}) == 1

    by_digest: dict[str, int] = {}
    first_of = {row: by_digest.setdefault(prints[row].digest, row) for row in rows.index}
    unsure, mirrors = [], set()
    for earlier, later, mirrored in _look_alikes({row: prints[row] for row in by_digest.values()}):
        same_side = agree("split", earlier, later)
        if mirrored and same_side and agree("person", earlier, later):
            continue  # The table owns up to it, and one person's photos are never paired or set against each other.
        # Morphs and other stimuli made from one photo look alike on purpose, and share its format and size.
        may_be_a_morph = not mirrored and prints[earlier].origin == prints[later].origin
        if may_be_a_morph and (same_side or not agree("value", earlier, later)):
            unsure.append(f"“{items[earlier]}” and “{items[later]}”")
        else:
            first_of[later] = first_of[earlier]
            if mirrored:
                mirrors.add(frozenset([earlier, later]))
    if unsure:
        more = f", and {len(unsure) - 10:,} more pairs" if len(unsure) > 10 else ""
        notes.append(f"These look almost the same, and were all kept: {'; '.join(unsure[:10])}{more}.")

    sets = defaultdict(list)
    for row, first in first_of.items():
        sets[first_of[first]].append(row)
    reasons = {}
    for first, *others in (found for found in sets.values() if len(found) > 1):
        conflict = ""
        if not agree("split", first, *others):
            conflict = ", on the other side of the split"
        elif not agree("value", first, *others):
            conflict = ", with another value"
        twins = dict.fromkeys(others, first) | ({first: others[0]} if conflict else {})
        for row, twin in twins.items():
            relation = "a mirror image of" if frozenset([row, twin]) in mirrors else "the same photo as"
            reasons[row] = f"“{items[row]}” is {relation} “{items[twin]}” in row {twin}{conflict}"
    return reasons


def _look_alikes(prints: dict[int, Print]) -> Iterator[tuple[int, int, bool]]:
    """Pairs of rows in rising order, and whether one is mirrored. Coarser miniatures spare comparing all with all."""
    from scipy.spatial import KDTree  # Slow to import, and only an import needs it.

    def coarse(miniatures: np.ndarray) -> np.ndarray:
        return miniatures.reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4)).reshape(-1, 16)

    rows = list(prints)
    greys = np.frombuffer(b"".join(found.miniature for found in prints.values()), np.uint8).reshape(-1, SIDE, SIDE)
    tree = KDTree(coarse(greys))
    alike: dict[tuple[int, int], bool] = {}
    for mirrored, turned in [(False, greys), (True, greys[:, :, ::-1])]:
        _, neighbours = tree.query(coarse(turned), k=6, p=np.inf, distance_upper_bound=TOLERANCE / 2)
        for later, rank in np.argwhere(neighbours < np.arange(len(rows))[:, None]):
            earlier = neighbours[later, rank]
            apart = np.abs(greys[earlier].astype(int) - turned[later]).max()
            if apart <= TOLERANCE and greys[later].std() >= MIN_CONTRAST:
                alike.setdefault((rows[earlier], rows[later]), mirrored)
    return ((*pair, mirrored) for pair, mirrored in sorted(alike.items()))
