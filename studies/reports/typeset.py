"""A table as HTML and LaTeX show it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import pandas as pd

from studies.reports.numbers import number, points, with_interval

Columns = dict[str, list[str]]


@dataclass(frozen=True)
class Typeset:
    caption: str
    labels: Columns  # words, set flush left
    figures: Columns
    headings: list[str] | None = None  # the one that each row stands under

    @property
    def header(self) -> list[str]:
        return [*self.labels, *self.figures]

    @property
    def sections(self) -> list[tuple[str, list[tuple[str, ...]]]]:
        rows = list(zip(*self.labels.values(), *self.figures.values(), strict=True))
        headed = zip(self.headings or [""] * len(rows), rows, strict=True)
        return [(heading, [row for _, row in run]) for heading, run in groupby(headed, itemgetter(0))]


def intervals(table: pd.DataFrame, value: str, bounds: str = "ci", show: Callable[[float], str] = points) -> list[str]:
    rows = zip(table[value], table[f"{bounds}_low"], table[f"{bounds}_high"], strict=True)
    return [with_interval(middle, low, high, show) for middle, low, high in rows]


def counts(column: Iterable[float]) -> list[str]:
    return [number(count, 0) for count in column]


def p_values(column: pd.Series) -> list[str]:
    return ["<0.001" if p < 0.001 else number(p, 3) for p in column]


def bin_labels(table: pd.DataFrame) -> list[str]:
    return [f"({low:g}, {high:g}]" for low, high in zip(table["bin_low"], table["bin_high"], strict=True)]


def conditions(table: pd.DataFrame) -> Columns:
    """A column of labels for the conditions, where the study has any."""
    return {"Condition": list(table["condition"])} if (table["condition"] != "").any() else {}
