"""Catch one photo listed twice, which would be paired with itself or leak across a split."""

import hashlib
from collections import defaultdict
from typing import NamedTuple

import pandas as pd
from PIL import Image


class Print(NamedTuple):
    digest: str


def print_of(image: Image.Image, jpeg: bytes) -> Print:
    return Print(hashlib.sha256(jpeg).hexdigest())


def find_copies(rows: pd.DataFrame, prints: dict[int, Print], exact: bool) -> dict[int, str]:
    """Why each copy cannot stay. The first stays too if all agree on its value and split."""
    sets = defaultdict(list)
    for row in rows.index:
        sets[prints[row].digest].append(row)
    reasons = {}
    for first, *others in (found for found in sets.values() if len(found) > 1):
        same = rows.loc[[first, *others]]
        conflict = ", with another value" if same["value"].nunique() > 1 else ""
        if same["split"].nunique() > 1:
            conflict = ", on the other side of the split"
        for row, twin in [(row, first) for row in others] + [(first, others[0])] * bool(conflict):
            items = rows["item"]
            reasons[row] = f"“{items[row]}” is the same photo as “{items[twin]}” in row {twin}{conflict}"
    return reasons
