from pathlib import Path
from typing import Unpack

import pandas as pd

from pairlab.api.options import WARN, Edges, Say, TableOptions, Words, check_ranges, joined, pairable, read_labels
from studies.datasets.sheets import Tabular
from studies.design.bins import PAPER_BINS, Bins
from studies.design.folds import FOLDS
from studies.design.pairs import build_pairs
from studies.outputs import writing
from studies.spreadsheets import write_csv


def pairs(
    table: Tabular,
    /,
    *,
    trait: str = "bmi",
    group: str | None = None,
    bins: Edges = PAPER_BINS,
    per_cell: int = 20,
    seed: int = 0,
    labels: Words = "",
    folds: int = FOLDS,
    match: Words = "",
    file: Tabular | None = None,
    out: Path | str | None = None,
    say: Say = WARN,
    **columns: Unpack[TableOptions],
) -> pd.DataFrame:
    """Balanced pairs from a label table, as pairs.csv has them. The keywords are the options of `pairlab pairs`.

    `say` is given each remark on how the table was read. Anything that cannot be done raises `pairlab.Refusal`.
    """
    check_ranges(seed=(seed, 0, 2**63), folds=(folds, 1, 100))
    edges, read = Bins.parse(joined(bins)), read_labels(table, trait, group, columns, say)
    items, own = pairable(
        read, edges, group=group, only=labels, match=match, file=file, seed=seed, folds=folds, say=say
    )
    built = build_pairs(items, edges, per_cell, seed) if own is None else own
    built = built.drop(columns="fold") if read.has_split else built
    if out is not None:
        with writing(Path(out).parent) as staging:
            write_csv(built, staging / Path(out).name)
    return built
