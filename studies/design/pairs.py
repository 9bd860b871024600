"""Balanced pairs: exact cells that span the trait's range and use the photos evenly.

Each side of a cell is cut into one band of values per wanted pair, and each band gives its least used
photos. Pairs holding an overused photo are then chosen again, from ever wider bands.
"""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.design.bins import Bins
from studies.design.candidates import Candidates, Cell, Side
from studies.errors import Refusal

COLUMNS = ["pair", "category", "bin_low", "bin_high", "item_a", "item_b", "value_a", "value_b"]
MAX_PAIRS = 1_000_000
MAX_OUTLIERS = 100
SCALING_ROUNDS = 6
REPAIR_REACHES = (0, 1, 1, 2, 2, 3, 3, 3)  # in neighbouring bands
REPEATED_PEOPLE_COST = 0.5  # less than one more showing of a photo, so it only settles ties


def capacity(items: pd.DataFrame, bins: Bins) -> pd.DataFrame:
    """The most pairs that each cell can hold: category, bin_low, bin_high and capacity."""
    return _capacities(Candidates(items, bins).cells())


def _capacities(cells: Iterable[Cell]) -> pd.DataFrame:
    rows = [(cell.category, cell.low, cell.high, cell.capacity) for cell in cells]
    return pd.DataFrame(rows, columns=["category", "bin_low", "bin_high", "capacity"])


def making_room(cells: pd.DataFrame, per_cell: int) -> list[str]:
    """Advice for a design whose `capacity` falls short in some cells, by the cause."""
    short = cells[cells["capacity"] < per_cell]
    if short.empty:
        return []
    advice, filled = [], cells[cells["capacity"] > 0]
    if filled.empty:
        return ["No two photos differ by a gap in these bins. Choose bins on the scale of this trait."]
    if (reach := filled["bin_high"].max()) < cells["bin_high"].max():
        advice.append(f"The bins run past the data: no two photos that can be paired differ by more than {reach:g}.")
    if (top := short["bin_low"].min()) > cells["bin_low"].min():
        advice.append(f"Every cell up to a gap of {top:g} can be filled, so the bins could end there.")
    elif empty := sorted(set(cells["category"]) - set(filled["category"])):
        advice.append(f"There are no {' or '.join(empty)} pairs at any gap. Name only the larger groups to pair.")
    else:
        advice.append("Even the first bin is short, so ask for fewer pairs per cell, wider bins or fewer groups.")
    return advice


def build_pairs(items: pd.DataFrame, bins: Bins, per_cell: int, seed: int) -> pd.DataFrame:
    """Pair the rows of `items` (item, person, value, group, fold, and perhaps match) inside each fold from 0 up."""
    candidates = Candidates(items, bins)
    cells = list(candidates.cells())
    _check_size(cells, per_cell, candidates)
    rng = np.random.default_rng([seed, 1])
    quotas = [quota for turn, cell in enumerate(cells) for quota in _quotas(cell, per_cell, turn + seed)]
    slots = _cut_into_bands(quotas, candidates)

    chooser = _Chooser(candidates, rng)
    shuffled = [slots[index] for index in rng.permutation(len(slots))]
    for slot in shuffled:
        chooser.fill(slot)
    chooser.even_out(shuffled)
    chooser.bring_in_unused(slots)

    # Neither the column nor the row order within a cell says which value is higher.
    chosen = rng.permuted(np.array([(slot.low, slot.high) for slot in slots]), axis=1)
    a, b = (candidates.photos.iloc[chosen[:, column]].reset_index(drop=True) for column in (0, 1))
    pairs = pd.DataFrame([(cell.category, cell.low, cell.high) for cell in cells], columns=COLUMNS[1:4])
    pairs = pairs.loc[pairs.index.repeat(per_cell)].reset_index(drop=True)
    pairs.insert(0, "pair", pairs.index + 1)
    return pairs.assign(item_a=a["item"], item_b=b["item"], value_a=a["value"], value_b=b["value"], fold=a["fold"])


def _check_size(cells: list[Cell], per_cell: int, candidates: Candidates) -> None:
    if not 1 <= per_cell * len(cells) <= MAX_PAIRS:
        raise Refusal(f"A design holds from 1 to {MAX_PAIRS:,} pairs; this one asks for {per_cell * len(cells):,}.")
    short = [cell for cell in cells if cell.capacity < per_cell]
    if not short:
        return
    lines = [f"The data cannot fill {len(short)} of the {len(cells)} cells with {per_cell} pairs:"]
    lines += [f"  {cell.category}, gap ({cell.low:g}, {cell.high:g}]: at most {cell.capacity}" for cell in short]
    lines.append(f"In these cells, the largest size that fits is {min(cell.capacity for cell in short)} per cell.")
    lines += making_room(_capacities(cells), per_cell)
    if (folds := candidates.photos["fold"].nunique()) > 1:
        lines.append(f"Pairs stay inside one of {folds} folds, so that a cross-fitted model is judged fairly.")
    if "match" in candidates.photos:
        lines.append("Holding columns equal within a pair leaves fewer to choose from.")
    raise Refusal("\n".join(lines))


def _quotas(cell: Cell, per_cell: int, turn: int) -> list[tuple[Side, int]]:
    """Share a cell's pairs between its sides. Cells take turns over which side has an odd pair."""
    if len(cell.sides) == 1:
        return [(cell.sides[0], per_cell)]
    smaller, larger = per_cell // 2, per_cell - per_cell // 2
    first, second = cell.sides if turn % 2 else cell.sides[::-1]
    if first.partners.sum() < larger:
        first, second = second, first
    return [(side, count) for side, count in [(first, larger), (second, smaller)] if count]


@dataclass(slots=True)
class _Slot:
    """One wanted pair. Its lower photo comes from `side.lows[cuts[band]:cuts[band + 1]]` if it can."""

    side: Side
    cuts: list[int]
    band: int
    position: int = -1
    low: int = -1
    high: int = -1


def _cut_into_bands(quotas: list[tuple[Side, int]], candidates: Candidates) -> list[_Slot]:
    """Size the bands by iterative proportional fitting, so that every photo expects the same use.

    Equal bands would overuse the few photos in the tails, which are the only partners at wide gaps.
    """
    size = len(candidates.photos)
    weights = np.ones(size)
    masses: list[NDArray[np.float64]] = []
    for _ in range(SCALING_ROUNDS):
        running = np.concatenate([[0], np.cumsum(weights)])
        as_low, high_steps, masses = np.zeros(size), np.zeros(size + 1), []
        for side, count in quotas:
            of_lows = weights[side.lows] * side.partners / (side.stops - side.starts)
            mass = of_lows * (running[side.stops] - running[side.starts])
            scale = count / mass.sum()
            masses.append(mass * scale)
            as_low[side.lows] += masses[-1]
            high_steps += np.bincount(side.starts, of_lows * scale, size + 1)
            high_steps -= np.bincount(side.stops, of_lows * scale, size + 1)
        expected = as_low + weights * np.cumsum(high_steps)[:-1]
        ratio = _group_means(expected, candidates.groups) / np.maximum(expected, 1e-9)
        weights = np.clip(weights * np.clip(ratio, 0.1, 10) ** 0.7, 0.02, 50)

    slots = []
    for (side, count), mass in zip(quotas, masses, strict=True):
        cuts = [0, *np.searchsorted(np.cumsum(mass), np.arange(1, count)).tolist(), len(mass)]
        slots += [_Slot(side, cuts, band) for band in range(count)]
    return slots


def _group_means(values: NDArray[np.float64], groups: NDArray[np.intp]) -> NDArray[np.float64]:
    return (np.bincount(groups, values) / np.bincount(groups))[groups]


class _Chooser:
    """Fills slots with the pair whose photos have been shown least."""

    def __init__(self, candidates: Candidates, rng: np.random.Generator) -> None:
        self.rng = rng
        self.groups = candidates.groups
        self.people: list[int] = candidates.people.tolist()
        # The whole part counts a photo's showings; the fraction settles ties at random.
        self.load = rng.random(len(self.people))
        self.taken: set[tuple[int, int]] = set()
        self.people_paired: dict[tuple[int, int], int] = {}

    def even_out(self, slots: list[_Slot]) -> None:
        for reach in REPAIR_REACHES:
            uses = np.floor(self.load)
            mean = _group_means(uses, self.groups)
            if not ((uses > np.ceil(mean)) | (uses < np.floor(mean))).any():
                return
            self.load = uses + self.rng.random(len(uses))
            limit = np.ceil(mean) + 1
            for slot in slots:
                if self.load[slot.low] >= limit[slot.low] or self.load[slot.high] >= limit[slot.high]:
                    self._count(slot, -1)
                    self.fill(slot, reach)

    def bring_in_unused(self, slots: list[_Slot]) -> None:
        """Swap in photos that the bands missed: outliers, with few partners."""
        uses = np.floor(self.load)
        unused = np.flatnonzero((uses == 0) & (_group_means(uses, self.groups) >= 1.5))
        by_side = [list(of_side) for _, of_side in groupby(slots, lambda slot: id(slot.side))]
        for photo in unused[:MAX_OUTLIERS].tolist():
            any(self._swap_in(photo, of_side, uses.max()) for of_side in by_side)

    def _swap_in(self, photo: int, slots: list[_Slot], most_uses: float) -> bool:
        side = slots[0].side
        for position in np.flatnonzero((side.lows == photo) | ((side.starts <= photo) & (photo < side.stops))).tolist():
            low = int(side.lows[position])
            high = self._partner(low, side.starts[position], side.stops[position])[1] if low == photo else photo
            if high < 0 or self._penalty(low, high) or self.load[[low, high]].max() >= most_uses:
                continue
            slot = slots[min(bisect_right(slots[0].cuts, position), len(slots)) - 1]
            if self.load[[slot.low, slot.high]].min() >= 2:
                self._count(slot, -1)
                slot.position, slot.low, slot.high = position, low, high
                self._count(slot, 1)
                return True
        return False

    def fill(self, slot: _Slot, reach: int = 0) -> None:
        side, cuts = slot.side, slot.cuts
        while True:
            first = cuts[max(slot.band - reach, 0)]
            last = max(cuts[min(slot.band + 1 + reach, len(cuts) - 1)], first + 1)
            best = np.inf
            for position in (first + self.load[side.lows[first:last]].argsort()).tolist():
                low = int(side.lows[position])
                own = int(self.load[low]) ** 2
                if 2 * own >= best:
                    break
                if side.partners[position]:
                    cost, high = self._partner(low, side.starts[position], side.stops[position])
                    if own + cost < best:
                        best, slot.position, slot.low, slot.high = own + cost, position, low, high
            if best < np.inf:
                return self._count(slot, 1)
            # Every pair of this band is taken. The size check ensures that a wider one has some left.
            reach = 2 * reach + 1

    def _partner(self, low: int, start: int, stop: int) -> tuple[float, int]:
        loads = self.load[start:stop]
        high = int(start + loads.argmin())
        if self._penalty(low, high) == 0:
            return int(self.load[high]) ** 2, high
        best = (np.inf, -1)
        for high in (start + loads.argsort()).tolist():
            cost = int(self.load[high]) ** 2
            if cost >= best[0]:
                break
            best = min(best, (cost + self._penalty(low, high), high))
        return best

    def _people(self, low: int, high: int) -> tuple[int, int]:
        a, b = self.people[low], self.people[high]
        return (a, b) if a < b else (b, a)

    def _penalty(self, low: int, high: int) -> float:
        if self.people[low] == self.people[high] or (low, high) in self.taken:
            return np.inf
        return REPEATED_PEOPLE_COST if self.people_paired.get(self._people(low, high)) else 0

    def _count(self, slot: _Slot, step: int) -> None:
        self.load[slot.low] += step
        self.load[slot.high] += step
        slot.side.partners[slot.position] -= step
        people = self._people(slot.low, slot.high)
        self.people_paired[people] = self.people_paired.get(people, 0) + step
        self.taken ^= {(slot.low, slot.high)}
