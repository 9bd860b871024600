"""Candidate designs, what they cost, and the search for the cheapest that meets a goal."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

from studies.design.blocks import block_count

SECONDS_PER_PAIR = 4
SECONDS_READING = 75
# Even, so that mixed cells split in half, and closer together than a forecast can be trusted.
CELL_SIZES = sorted(
    {2, 4, 6, 8} | {size * 10**n for size in (10, 12, 16, 20, 24, 30, 36, 40, 50, 60, 80) for n in range(4)}
)
ANSWERS_PER_PAIR = (1, 2, 3, 5, 9)
MAX_PAIRS_TRIED = 20_000


def sitting_minutes(trials: int) -> int:
    """A generous estimate of one sitting's length, practice and catch trials included."""
    return ceil((SECONDS_READING + SECONDS_PER_PAIR * trials) / 60)


@dataclass(frozen=True)
class Design:
    cells: int
    per_cell: int
    answers_per_pair: int
    block_size: int
    conditions: int = 1

    @property
    def pairs(self) -> int:
        return self.cells * self.per_cell

    @property
    def sittings(self) -> int:
        """Cost is in proportion to this."""
        return block_count(self.pairs, self.block_size) * self.answers_per_pair * self.conditions

    def __str__(self) -> str:
        each = f" in each of {self.conditions} conditions" if self.conditions > 1 else ""
        return f"{self.pairs:,} pairs × {self.answers_per_pair}{each}"


def ladder(current: Design, capacity: int | None, answers_per_pair: int) -> list[Design]:
    """Designs that the data can fill, from the smallest up. With no capacity, the pairs are fixed."""
    if capacity is None:
        return [replace(current, answers_per_pair=answers_per_pair)]
    largest = min(capacity, max(MAX_PAIRS_TRIED // current.cells, current.per_cell * current.answers_per_pair))
    sizes = sorted(size for size in {*CELL_SIZES, current.per_cell, largest} if size <= largest)
    return [replace(current, per_cell=size, answers_per_pair=answers_per_pair) for size in sizes]


def cheapest(
    current: Design, capacity: int | None, meets: Callable[[Design], bool], least_answers: int = 1
) -> Design | None:
    """A new pair tells more than another answer to an old one, so answers grow only once the pairs run out."""
    for answers in (count for count in ANSWERS_PER_PAIR if count >= least_answers):
        designs = ladder(current, capacity, answers)
        # Climb in strides before bisecting, since large designs are slow to forecast.
        failed = 0
        for top in [*range(7, len(designs) - 1, 4), len(designs) - 1]:
            if meets(designs[top]):
                return designs[bisect_left(designs, True, failed, top, key=meets)]
            failed = top + 1
    return None
