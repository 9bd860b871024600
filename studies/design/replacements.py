"""Pairs to stand in for retired ones."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from studies.design.bins import Bins
from studies.design.candidates import Candidates


class Vacancy(NamedTuple):
    category: str
    bin_low: float
    lower_group: str
    lower_value: float


def replacement_pairs(
    items: pd.DataFrame, bins: Bins, vacancies: Sequence[Vacancy], taken: Iterable[tuple[str, str]]
) -> list[tuple[str, str] | None]:
    """For each vacancy, the lower and higher item of a new pair, or None where its cell has none left.

    It keeps the cell and which group is the lower, and takes the least used photos, then the nearest in value.
    """
    candidates = Candidates(items, bins)
    names, values = candidates.photos["item"].tolist(), candidates.photos["value"].to_numpy()
    used = set(map(frozenset, taken))
    showings = Counter(item for pair in used for item in pair)
    uses = np.array([showings[name] for name in names])
    sides = {
        (cell.category, cell.low, candidates.labels[candidates.groups[side.lows[0]]]): side
        for cell in candidates.cells()
        for side in cell.sides
        if len(side.lows)
    }

    def fill(vacancy: Vacancy) -> tuple[str, str] | None:
        if not (side := sides.get((vacancy.category, vacancy.bin_low, vacancy.lower_group))):
            return None
        for place in np.lexsort((np.abs(values[side.lows] - vacancy.lower_value), uses[side.lows])):
            low, start = side.lows[place], side.starts[place]
            for high in start + uses[start : side.stops[place]].argsort(kind="stable"):
                pair = names[low], names[high]
                if candidates.people[low] != candidates.people[high] and frozenset(pair) not in used:
                    used.add(frozenset(pair))
                    uses[[low, high]] += 1
                    return pair
        return None

    return [fill(vacancy) for vacancy in vacancies]
