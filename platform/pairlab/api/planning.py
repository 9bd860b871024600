from html import escape
from typing import Unpack

import pandas as pd

from pairlab.api.options import WARN, Edges, Say, TableOptions, Words, check_ranges, joined, pairable, read_labels
from studies.analysis.contrasts import Kind, kind_of
from studies.datasets.sheets import Tabular
from studies.design.bins import PAPER_BINS, Bins
from studies.design.folds import FOLDS
from studies.design.planning import sitting_minutes
from studies.errors import Refusal
from studies.reports.plan import make_plan

UNSCORED_TRIALS = 10  # a study's usual practice and catch trials


class PlanTable(pd.DataFrame):
    """A row for each design. `attrs` holds the `advice`, and the whole plan as `text`."""

    def _repr_html_(self) -> str:
        advice = "".join(f"<p>{escape(sentence)}</p>" for sentence in self.attrs.get("advice", []))
        return self.round(2).to_html() + advice


def plan(
    table: Tabular,
    /,
    *,
    trait: str = "bmi",
    group: str | None = None,
    bins: Edges = PAPER_BINS,
    labels: Words = "",
    match: Words = "",
    file: Tabular | None = None,
    per_cell: int = 20,
    answers_per_pair: int = 3,
    block_size: int = 30,
    blocks_per_person: int = 1,
    conditions: int = 1,
    primary_contrast: str = "people-model",
    seed: int = 0,
    margin: float = 5,
    precision: float | None = None,
    overall: bool = False,
    hourly_pay: float = 12,
    fee: float = 100 / 3,
    say: Say = WARN,
    **columns: Unpack[TableOptions],
) -> PlanTable:
    """A design's precision, power and cost, beside better ones. The keywords are the options of `pairlab plan`."""
    check_ranges(
        per_cell=(per_cell, 1, 100_000),
        answers_per_pair=(answers_per_pair, 1, 100),
        block_size=(block_size, 1, 500),
        blocks_per_person=(blocks_per_person, 1, 1000),
        conditions=(conditions, 1, 12),
        seed=(seed, 0, 2**31),
        margin=(margin, 0.1, 50),
        hourly_pay=(hourly_pay, 0, 100_000),
        fee=(fee, 0, 200),
    )
    across = [Kind.CONDITIONS, Kind.INTERACTION]
    if (primary := kind_of(primary_contrast)) in across and conditions < 2:
        raise Refusal(f"The primary contrast “{primary_contrast}” needs --conditions of 2 or more.")
    edges, read = Bins.parse(joined(bins)), read_labels(table, trait, group, columns, say)
    items, own = pairable(
        read, edges, group=group, only=labels, match=match, file=file, seed=seed, folds=FOLDS, say=say
    )
    minutes = sitting_minutes(block_size + UNSCORED_TRIALS)
    each = hourly_pay * minutes / 60 * (1 + fee / 100)
    made = make_plan(
        items, edges, own=own, per_cell=per_cell, answers_per_pair=answers_per_pair, block_size=block_size,
        blocks_per_person=blocks_per_person, conditions=conditions, seed=seed, margin=margin, precision=precision,
        overall=overall, price=lambda sittings: f"{sittings * each:,.2f}",
        kinds=list(dict.fromkeys([primary, Kind.PEOPLE_MODEL, *(across if conditions > 1 else [])])),
    )  # fmt: skip
    basis = f"A sitting is {minutes} minutes, at {hourly_pay:g} an hour plus {fee:.3g}% in fees."
    figures = made.figures()
    result = PlanTable(figures.assign(cost=figures["sittings"] * each))
    result.attrs = {"advice": [*made.advice, basis], "text": f"{made.as_text()}\n{basis}"}
    return result
