"""Every pair that a design allows, held as ranges over sorted photos rather than listed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.design.bins import MAX_GROUPS, Bins, category, group_pairs
from studies.errors import Refusal

Indices = NDArray[np.intp]


@dataclass
class Side:
    """The allowed pairs of a cell in which one given group is the lower; a mixed cell has two sides.

    `lows` are the photos that can be the lower one, from the smallest value up. The partners of `lows[i]`
    are photos `starts[i]` to `stops[i]`, of which `partners[i]` show another person.
    """

    lows: Indices
    starts: Indices
    stops: Indices
    partners: Indices


@dataclass
class Cell:
    category: str
    low: float
    high: float
    sides: list[Side]

    @property
    def capacity(self) -> int:
        """The most pairs that it can hold with its sides within one of each other."""
        sizes = [int(side.partners.sum()) for side in self.sides]
        return len(sizes) * min(sizes) + (max(sizes) > min(sizes))


class Candidates:
    """The pairable photos, sorted by fold, group and value, so that any photo's partners are one run."""

    def __init__(self, items: pd.DataFrame, bins: Bins) -> None:
        grouped = (items["group"] != "").any()
        pairable = items[(items["fold"] >= 0) & ((items["group"] != "") == grouped)]
        self.photos = pairable.sort_values(["fold", "group", "value", "item"], ignore_index=True)
        self.bins = bins
        self.people = pd.factorize(self.photos["person"])[0]
        self.groups, labels = pd.factorize(self.photos["group"], sort=True)
        self.labels: list[str] = labels.tolist()
        if not self.labels:
            raise Refusal("No photos are left to pair: none has a value, a group label and a place in the test rows.")
        if len(self.labels) > MAX_GROUPS:
            raise Refusal(
                f"The group column has {len(self.labels)} labels, and pairs can be balanced over at most "
                f"{MAX_GROUPS}. Choose another column, or name the labels to pair."
            )
        self.folds = self.photos["fold"].to_numpy(np.intp)
        self.values, self.ranks = np.unique(self.photos["value"].to_numpy(float), return_inverse=True)
        self.first_beyond = [self._first_beyond(edge) for edge in bins.edges]
        self.by_fold = self._key(self.folds, self.groups, self.ranks)
        self.person_in_fold = self.people * (self.folds.max() + 1) + self.folds
        self.by_person = np.sort(self._key(self.person_in_fold, self.groups, self.ranks))

    def cells(self) -> Iterator[Cell]:
        for first, second in group_pairs(self.labels):
            sides = [self._sides(low, high) for low, high in dict.fromkeys([(first, second), (second, first)])]
            for (low, high), *of_bin in zip(self.bins.intervals, *sides, strict=True):
                yield Cell(category(first, second), low, high, of_bin)

    def _key(self, owner: Indices, group: Indices | int, rank: Indices) -> Indices:
        return (owner * len(self.labels) + group) * (len(self.values) + 1) + rank

    def _first_beyond(self, edge: float) -> Indices:
        """For each distinct value, the first one more than `edge` above it once the gap is rounded."""
        padded = np.append(self.values, np.inf)
        found = np.searchsorted(self.values, self.values + edge - 1e-6 * (1 + np.abs(self.values)))
        while (within := np.round(padded[found] - self.values, 9) <= edge).any():
            found += within
        return found

    def _sides(self, low_label: str, high_label: str) -> list[Side]:
        lows = np.flatnonzero(self.groups == self.labels.index(low_label))
        lows = lows[np.argsort(self.ranks[lows], kind="stable")]
        high_group = self.labels.index(high_label)
        bounds, others = [], []
        for first_beyond in self.first_beyond:
            rank = first_beyond[self.ranks[lows]]
            bounds.append(np.searchsorted(self.by_fold, self._key(self.folds[lows], high_group, rank)))
            own = np.searchsorted(self.by_person, self._key(self.person_in_fold[lows], high_group, rank))
            others.append(bounds[-1] - own)
        sides = []
        for index in range(len(bounds) - 1):
            partners = others[index + 1] - others[index]
            usable = partners > 0
            sides.append(Side(lows[usable], bounds[index][usable], bounds[index + 1][usable], partners[usable]))
        return sides
