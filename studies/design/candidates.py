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
    """The pairable photos, sorted by pool, group and value, so that any photo's partners are one run.

    A pair stays within one pool: the photos of one fold that have the same label in `match`, if there is that column.
    """

    def __init__(self, items: pd.DataFrame, bins: Bins) -> None:
        grouped = (items["group"] != "").any()
        pairable = items[(items["fold"] >= 0) & ((items["group"] != "") == grouped)]
        if "match" in items:
            pairable = pairable[pairable["match"] != ""]
        pools = pairable.groupby(["fold", "match"] if "match" in items else "fold").ngroup()
        self.photos = pairable.assign(pool=pools).sort_values(["pool", "group", "value", "item"], ignore_index=True)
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
        self.pools = self.photos["pool"].to_numpy(np.intp)
        self.values, self.ranks = np.unique(self.photos["value"].to_numpy(float), return_inverse=True)
        self.first_beyond = [self._first_beyond(edge) for edge in bins.edges]
        self.by_pool = self._key(self.pools, self.groups, self.ranks)
        self.person_in_pool = self.people * (self.pools.max() + 1) + self.pools
        self.by_person = np.sort(self._key(self.person_in_pool, self.groups, self.ranks))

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
            bounds.append(np.searchsorted(self.by_pool, self._key(self.pools[lows], high_group, rank)))
            own = np.searchsorted(self.by_person, self._key(self.person_in_pool[lows], high_group, rank))
            others.append(bounds[-1] - own)
        sides = []
        for index in range(len(bounds) - 1):
            partners = others[index + 1] - others[index]
            usable = partners > 0
            sides.append(Side(lows[usable], bounds[index][usable], bounds[index + 1][usable], partners[usable]))
        return sides


def with_match(items: pd.DataFrame, groups: pd.DataFrame, columns: str, group: str) -> pd.DataFrame:
    """Add `match`: each photo's labels in the comma-separated `columns` of `groups`, or "" if it lacks one."""
    names = [name.strip().lower() for name in columns.split(",") if name.strip()]
    if not names:
        return items
    for name in names:
        if name not in groups:
            raise Refusal(f"There is no column “{name}” to hold equal. The columns are: {', '.join(groups) or 'none'}.")
        if name == group:
            raise Refusal(
                f"“{name}” makes the categories, and holding it equal would empty the mixed ones. "
                "Set the group to “none”, or to another column."
            )
        if (groups[name] == "").all():
            raise Refusal(f"The column “{name}” is empty, so it cannot be held equal.")
    labels = groups[names]
    return items.assign(match=labels.groupby(names).ngroup().astype(str).where((labels != "").all(axis=1), ""))
