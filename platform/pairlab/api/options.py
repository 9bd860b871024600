"""What the three functions share: reading the label table, and checking options."""

import logging
from collections.abc import Callable, Iterable
from typing import TypedDict

import pandas as pd

from studies.datasets.answers import read_pairs
from studies.datasets.names import Names
from studies.datasets.sheets import Tabular
from studies.datasets.table import Table, read_table
from studies.design.bins import Bins
from studies.design.candidates import with_match
from studies.design.folds import assign_folds, with_labels
from studies.design.own import folds_around, place_pairs
from studies.errors import Refusal
from studies.phrases import reading_remarks

Say = Callable[[str], object]
Words = str | Iterable[str]
Edges = str | Iterable[float]
# By default a remark goes to standard error, which a notebook shows under the cell.
WARN: Say = logging.getLogger("pairlab").warning


class TableOptions(TypedDict, total=False):
    """The sheet, the column for each role, and the units, where the table does not make them plain."""

    sheet: str
    item: str
    value: str
    person: str
    split: str
    gender: str
    age: str
    height: str
    weight: str
    height_unit: str
    weight_unit: str


def joined(values: Words | Edges) -> str:
    """A list as the command line has it."""
    return values if isinstance(values, str) else ",".join(map(str, values))


def check_ranges(**options: tuple[float, float, float]) -> None:
    """Each is an option's value, least and most."""
    for name, (value, least, most) in options.items():
        if not least <= value <= most:
            raise Refusal(f"--{name.replace('_', '-')} should be from {least:,} to {most:,}.")


def read_labels(labels: Tabular, trait: str, group: str | None, options: TableOptions, say: Say) -> Table:
    """Says how the table was read, and what was left out."""
    table = read_table(labels, trait=trait, **{name: str(value) for name, value in options.items() if value})
    for remark in reading_remarks(table.notes, table.left_out[["row", "reason"]].to_numpy().tolist()):
        say(remark)
    if 0 < (unlabelled := (table.group_labels(group) == "").sum()) < len(table.rows):
        say(f"{unlabelled:,} rows have no group label, so they are in no category.")
    return table


def pairable(
    table: Table, bins: Bins, *, group: str | None, only: Words, match: Words, file: Tabular | None, seed: int,
    folds: int, say: Say,
) -> tuple[pd.DataFrame, pd.DataFrame | None]:  # fmt: skip
    """The rows that pairs may show, with their folds, and the researcher's own pairs if `file` lists any."""
    labels = table.group_labels(group)
    items = with_match(table.rows.assign(group=labels), table.groups, joined(match), str(labels.name or ""))
    if file is None:
        items["fold"] = assign_folds(items, seed=seed, folds=folds)
    else:
        listed = read_pairs(file, Names(f"the usable rows of {table.file}", items["item"]))
        items["fold"] = folds_around(items, listed, seed=seed, folds=folds)
    if table.minors.any():
        say(f"Left out {table.minors.sum():,} photos of people under 18.")
    items = with_labels(items[~table.minors], joined(only))
    return items, None if file is None else place_pairs(items, listed, bins, seed)
