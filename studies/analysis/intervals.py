"""Linked-row intervals: answers that share a pictured person or a worker are not independent.

docs/statistics.md gives the formulas. Every function works on many groups of rows at once.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]
ALPHA = 0.05


def _couple(first: Codes, second: Codes) -> Codes:
    return first.astype(np.int64) * (second.max(initial=0) + 1) + second


def combine(first: Codes, second: Codes) -> Codes:
    """One dense code for each distinct pair of codes."""
    return pd.factorize(_couple(first, second))[0]


@dataclass(frozen=True)
class Estimate:
    """A mean in each group. The variance is NaN where every row is linked to every other."""

    rows: Floats
    pairs: Floats
    total: Floats
    mean: Floats
    variance: Floats
    df: Floats

    def quantile(self, alpha: float = ALPHA, *, normal: bool = False) -> Floats:
        """Bins and cells take the normal quantile: Student's made their intervals too wide."""
        return np.full_like(self.df, 1.96) if normal else stdtrit(self.df, 1 - alpha / 2)

    @property
    def effective_size(self) -> Floats:
        """How many independent yes-or-no answers would tell as much."""
        with np.errstate(all="ignore"):
            size = np.minimum(self.rows, self.mean * (1 - self.mean) / self.variance)
        return np.where(self.variance < 1e-20, self.pairs, size)

    def proportion_interval(self, *, normal: bool = False) -> tuple[Floats, Floats]:
        """Wilson's interval on the effective sample size."""
        p, k = self.mean, self.quantile(normal=normal) ** 2 / self.effective_size
        reach = np.sqrt(k * p * (1 - p) + k**2 / 4)
        low, high = (p + k / 2 - reach) / (1 + k), (p + k / 2 + reach) / (1 + k)
        return low.clip(0, 1), high.clip(0, 1)

    def proportion_p(self) -> Floats:
        """Two-sided, against one half. It is below 0.05 exactly when the interval excludes one half."""
        return 2 * stdtr(self.df, -np.abs(self.mean - 0.5) * 2 * np.sqrt(self.effective_size))

    def _padded(self) -> tuple[Floats, Floats]:
        """Centre and standard error with two pairs added, so that the width is never zero."""
        pairs = self.pairs
        return pairs * self.mean / (pairs + 2), np.sqrt(pairs**2 * self.variance + 1) / (pairs + 2)

    def difference_interval(self, alpha: float = ALPHA, *, normal: bool = False) -> tuple[Floats, Floats]:
        centre, error = self._padded()
        reach = self.quantile(alpha, normal=normal) * error
        return (centre - reach).clip(-1, 1), (centre + reach).clip(-1, 1)

    def difference_p(self, *, normal: bool = False) -> Floats:
        centre, error = self._padded()
        return 2 * stdtr(np.inf if normal else self.df, -np.abs(centre) / error)


class Links:
    """Which rows share a person or a worker, within each of `groups` groups.

    `rows` holds the integer codes pair, person_a and person_b, and worker unless it is a model's.
    The double sum over linked rows is found in linear time from squared totals, by inclusion and exclusion.
    """

    def __init__(self, rows: pd.DataFrame, group: ArrayLike | None = None, groups: int = 1) -> None:
        self.group = np.zeros(len(rows), np.intp) if group is None else np.asarray(group, np.intp)
        self.groups = groups
        a, b = rows["person_a"].to_numpy(), rows["person_b"].to_numpy()
        every, two_people = np.arange(len(rows)), np.flatnonzero(a != b)
        keys = [
            (1, np.concatenate([every, two_people]), np.concatenate([a, b[two_people]])),
            (-1, two_people, combine(np.minimum(a, b), np.maximum(a, b))[two_people]),
        ]
        if "worker" in rows:
            worker = rows["worker"].to_numpy()
            keys += [(-sign, members, _couple(worker[members], key)) for sign, members, key in keys]
            keys.append((1, every, worker))
        self._linked = [self._term(*key) for key in keys]
        self._same_pair = [self._term(1, every, rows["pair"].to_numpy())]

        ones = np.ones(len(rows))
        self.rows = self._totals(ones)
        self.pairs = np.bincount(self._same_pair[0][-1], minlength=groups).astype(float)
        self._links, self._pair_links = self._sum(self._linked, ones), self._sum(self._same_pair, ones)

    def _term(self, sign: int, members: Codes, key: Codes) -> tuple[int, Codes, Codes, Codes]:
        group = self.group[members]
        cluster = combine(group, key)
        group_of_cluster = np.zeros(cluster.max(initial=-1) + 1, np.intp)
        group_of_cluster[cluster] = group
        return sign, members, cluster, group_of_cluster

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self.group, values, self.groups).astype(float)

    def _sum(self, terms: list[tuple[int, Codes, Codes, Codes]], values: Floats) -> Floats:
        total = np.zeros(self.groups)
        for sign, members, cluster, group in terms:
            total += sign * np.bincount(group, np.bincount(cluster, values[members]) ** 2, self.groups)
        return total

    def estimate(self, values: ArrayLike) -> Estimate:
        y = np.asarray(values, float)
        total, squared = self._totals(y), self.rows**2
        with np.errstate(all="ignore"):
            mean = total / self.rows
            errors = y - mean[self.group]
            variance = np.maximum(
                self._sum(self._linked, errors) / (squared - self._links),
                self._sum(self._same_pair, errors) / (squared - self._pair_links),
            )
            df = squared / self._links - 1
        known = self._links < squared
        return Estimate(self.rows, self.pairs, total, mean, *np.where(known, [variance, df], np.nan))


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values. Blanks stay blank and do not count as tests."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
