"""Bins of the gap between two values, and the categories that groups make."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from itertools import combinations_with_replacement, pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from studies.errors import Refusal

PAPER_BINS = "0.5:15.5:1"
MAX_BINS = 200
MAX_GROUPS = 12
POOLED = "all"


def gap(a: ArrayLike, b: ArrayLike) -> NDArray[np.float64]:
    """Absolute difference, rounded because in floats 32.2 - 30.7 exceeds 1.5."""
    return np.abs(np.asarray(a, np.float64) - np.asarray(b, np.float64)).round(9)


@dataclass(frozen=True)
class Bins:
    """Consecutive (low, high] intervals."""

    edges: tuple[float, ...]

    @classmethod
    def parse(cls, text: str) -> "Bins":
        """Read `LOW:HIGH:STEP`, or a list of edges such as `0,2,5,10`."""
        problem = f"The bins “{text}”"
        try:
            numbers = [Decimal(part) for part in text.split(":" if ":" in text else ",")]
        except InvalidOperation:
            numbers = []
        if len(numbers) < 2 or (":" in text and len(numbers) != 3) or not all(n.is_finite() for n in numbers):
            raise Refusal(f"{problem} should be LOW:HIGH:STEP, or a list of edges such as 0,2,5,10.")
        if ":" in text:
            low, high, step = numbers
            if step <= 0 or high <= low:
                raise Refusal(f"{problem} need a HIGH above LOW and a STEP above 0.")
            count = (high - low) / step
            if count != int(count):
                raise Refusal(f"{problem} do not end at {high}: steps of {step} from {low} pass it.")
            numbers = [low + step * index for index in range(min(int(count), MAX_BINS + 1) + 1)]
        if len(numbers) > MAX_BINS + 1:
            raise Refusal(f"{problem} make more than {MAX_BINS} bins.")
        if numbers[0] < 0 or any(low >= high for low, high in pairwise(numbers)):
            raise Refusal(f"{problem} need edges that start at 0 or more and rise.")
        return cls(tuple(float(number) for number in numbers))

    @property
    def intervals(self) -> list[tuple[float, float]]:
        return list(pairwise(self.edges))

    def index(self, gaps: ArrayLike) -> NDArray[np.intp]:
        """The bin of each gap from `gap`, or -1 where it lies in none."""
        found = np.searchsorted(self.edges, gaps, side="left") - 1
        return np.where(found < len(self.edges) - 1, found, -1)


def category(group_a: str, group_b: str) -> str:
    """The category of a pair. Without a group column both labels are empty, and it is `all`."""
    return "-".join(sorted((group_a, group_b))) if group_a or group_b else POOLED


def group_pairs(groups: Iterable[str]) -> list[tuple[str, str]]:
    """The two labels behind each category, in sorted order."""
    return list(combinations_with_replacement(sorted(set(groups)), 2))
