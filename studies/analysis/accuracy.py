"""The accuracy of people and of each model, in each condition, over any division of the pairs."""

from collections.abc import Iterable

import pandas as pd

from studies.analysis.contest import Contest
from studies.analysis.divisions import Division


def stack(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    filled = [frame for frame in frames if len(frame)]
    return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame()


def accuracies(contest: Contest, division: Division) -> pd.DataFrame:
    """`answers` and `correct` are plain counts, while `accuracy` gives each pair one vote."""
    tables = []
    for entry in contest.entries:
        estimate = contest.links.estimate(contest.marks(entry), division.grouping)
        interval = estimate.proportion_interval()
        columns = {
            "contestant": entry.contestant,
            **division.keys,
            "pairs": estimate.pairs.astype(int),
            "answers": estimate.rows.astype(int),
            "correct": estimate.total,
            "accuracy": estimate.mean,
            "ci_low": interval.low,
            "ci_high": interval.high,
            "condition": entry.condition,
        }
        tables.append(pd.DataFrame(columns))
    return stack(tables)
