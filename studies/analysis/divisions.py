"""Ways of dividing a contest's pairs into the rows of a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studies.analysis.contest import Contest
from studies.analysis.intervals import Codes, Floats, Grouping
from studies.design.bins import POOLED

BANDS = 5
MAX_STRATA = 20
PAIRS_PER_STRATUM = 25


@dataclass(frozen=True)
class Division:
    keys: pd.DataFrame  # a row for each group
    grouping: Grouping


def whole(contest: Contest) -> Division:
    return Division(pd.DataFrame(index=[0]), Grouping(np.zeros((len(contest.pairs), 1), np.intp), 1))


def cells(contest: Contest) -> Division:
    """Overall and by bin, then by category, then by cell."""
    intervals, categories = contest.bins.intervals, contest.categories
    bins, category = contest.pairs["bin"].to_numpy(), contest.pairs["category"].to_numpy()
    keys = [(POOLED, np.nan, np.nan), *((POOLED, *edges) for edges in intervals)]
    codes = [np.zeros_like(bins), 1 + bins]
    if categories:
        codes.append(np.where(category < 0, -1, len(keys) + category))
        keys += [(name, np.nan, np.nan) for name in categories]
        codes.append(np.where(category < 0, -1, len(keys) + category * len(intervals) + bins))
        keys += [(name, *edges) for name in categories for edges in intervals]
    table = pd.DataFrame(keys, columns=["category", "bin_low", "bin_high"])
    return Division(table, Grouping(np.stack(codes, axis=1), len(table), normal=table["bin_low"].notna().to_numpy()))


def _quantile_groups(measure: Floats, count: int) -> Codes:
    """Up to `count` groups of about one size, from the lowest up. Equal measures stay together."""
    edges = np.unique(np.quantile(measure, np.linspace(0, 1, count + 1), method="inverted_cdf")[1:])
    return np.searchsorted(edges, measure)


def gap_strata(gaps: Floats) -> Codes:
    """Groups of pairs with much the same gap, whatever the study's bins."""
    return _quantile_groups(gaps, int(np.clip(len(gaps) // PAIRS_PER_STRATUM, 1, MAX_STRATA)))


def _bands(contest: Contest, band: Codes, measure: pd.Series) -> Division:
    spans = measure.groupby(band)
    keys = {"low": spans.min(), "high": spans.max(), "median": spans.median()}
    table = pd.DataFrame(keys).assign(mean_gap=contest.pairs["gap"].groupby(band).mean())
    return Division(table.reset_index(drop=True), Grouping(table.index.get_indexer(band)[:, None], len(table)))


def by_mean_value(contest: Contest) -> Division:
    """Fifths by the pair's mean value. They are ranked among pairs of like gap, so the fifths are equally hard."""
    pairs = contest.pairs
    mean = ((pairs["low"] + pairs["high"]) / 2).round(9)
    alike = mean.groupby(gap_strata(pairs["gap"].to_numpy()))
    place = (alike.rank() - 0.5) / alike.transform("size")
    return _bands(contest, (place.to_numpy() * BANDS).astype(int), mean)


def by_ratio(contest: Contest) -> Division:
    ratio = (contest.pairs["high"] / contest.pairs["low"]).round(9)
    return _bands(contest, _quantile_groups(ratio.to_numpy(), BANDS), ratio)
