"""Linked-row intervals: answers that share a pictured person or a worker are not independent.

docs/statistics.md gives the formulas. Each pair has one vote, and many groups of pairs are worked on at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtr, stdtrit

Floats = NDArray[np.float64]
Codes = NDArray[np.integer]
ALPHA = 0.05
POWER = 0.8


def combine(first: Codes, second: Codes) -> Codes:
    """One dense code for each distinct pair of codes."""
    return pd.factorize(first.astype(np.int64) * (second.max(initial=0) + 1) + second)[0]


class Interval(NamedTuple):
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Marks:
    """One set of answers: the pair and the score of each, and for people its row among the answers of `Links`."""

    pair: Codes
    score: Floats
    row: Codes | None = None

    def where(self, kept: NDArray[np.bool_]) -> "Marks":
        return Marks(self.pair[kept], self.score[kept], None if self.row is None else self.row[kept])

    def by_pair(self, pairs: int) -> Floats:
        """Each pair's mean score, or NaN where it has no answer."""
        with np.errstate(invalid="ignore"):
            return np.bincount(self.pair, self.score, pairs) / np.bincount(self.pair, minlength=pairs)


@dataclass(frozen=True)
class Grouping:
    """Groups of pairs. `codes` has a row for each pair and a column for each way of dividing them; -1 is no group."""

    codes: Codes
    count: int
    normal: NDArray[np.bool_] | bool = False  # Bins and cells take the normal quantile: Student's was too wide.


@dataclass(frozen=True)
class Estimate:
    """A mean, or a contrast of means, in each group. The variance is NaN where every row is linked to every other."""

    pairs: Floats
    rows: Floats  # of the first set of answers, like `total` and `most_independent`
    total: Floats
    most_independent: Floats  # the effective size, were no two rows linked
    parts: list[Floats]  # each set's own mean, on the pairs that all of them answered
    mean: Floats
    variance: Floats
    df: Floats

    def quantile(self, alpha: float = ALPHA) -> Floats:
        return stdtrit(self.df, 1 - alpha / 2)

    @property
    def effective_size(self) -> Floats:
        """How many independent yes-or-no answers would tell as much."""
        with np.errstate(all="ignore"):
            size = np.minimum(self.most_independent, self.mean * (1 - self.mean) / self.variance)
        return np.where(self.variance < 1e-20, self.pairs, size)

    def proportion_interval(self) -> Interval:
        """Wilson's interval on the effective sample size."""
        p, k = self.mean.clip(0, 1), self.quantile() ** 2 / self.effective_size
        reach = np.sqrt(k * p * (1 - p) + k**2 / 4)
        return Interval(((p + k / 2 - reach) / (1 + k)).clip(0, 1), ((p + k / 2 + reach) / (1 + k)).clip(0, 1))

    def proportion_p(self) -> Floats:
        """Two-sided, against one half. It is below 0.05 exactly when the interval excludes one half."""
        return 2 * stdtr(self.df, -np.abs(self.mean - 0.5) * 2 * np.sqrt(self.effective_size))

    @property
    def padded_mean(self) -> Floats:
        return self.pairs * self.mean / (self.pairs + 2)

    @property
    def padded_error(self) -> Floats:
        """The standard error with two pairs added, so that it is never zero."""
        return np.sqrt(self.pairs**2 * self.variance + 1) / (self.pairs + 2)

    def difference_interval(self, alpha: float = ALPHA) -> Interval:
        reach, limit = self.quantile(alpha) * self.padded_error, len(self.parts) / 2
        return Interval((self.padded_mean - reach).clip(-limit, limit), (self.padded_mean + reach).clip(-limit, limit))

    def difference_p(self) -> Floats:
        return 2 * stdtr(self.df, -np.abs(self.padded_mean) / self.padded_error)

    def detectable(self) -> Floats:
        """The least true difference that a study like this one would show with 80% power."""
        return (self.quantile() + ndtri(POWER)) * self.padded_error


class _Key(NamedTuple):
    """Something that rows can share. By inclusion and exclusion, it adds to the linked couples or takes from them."""

    sign: int
    rows: Codes
    value: Codes


class _Couples:
    """Sums x[r]·x[s] over the linked couples of different rows, in linear time, from squared totals."""

    def __init__(self, keys: list[_Key], rows: int) -> None:
        members, clusters, signs = [], [], np.zeros(0)
        for key in keys:
            shared = np.bincount(key.value)[key.value] > 1
            cluster, distinct = pd.factorize(key.value[shared])
            members.append(key.rows[shared])
            clusters.append(cluster + len(signs))
            signs = np.append(signs, np.full(len(distinct), key.sign))
        places = np.concatenate(members), np.concatenate(clusters)
        self.membership = csr_array((np.ones(len(places[0])), places), shape=(rows, len(signs)))
        self.signs, self.times_counted = signs, self.membership @ signs

    def sums(self, rows: Codes, group: Codes, groups: int, *values: Floats) -> list[Floats]:
        """`group` and each of `values` have a column for each way of dividing the `rows`."""
        clusters, starts = self.membership[rows].T.tocsr(), np.arange(len(rows) + 1) * group.shape[1]
        found = []
        for x in values:
            totals = clusters @ csr_array((x.ravel(), group.ravel(), starts), shape=(len(rows), groups))
            squares = np.bincount(totals.indices, self.signs.repeat(np.diff(totals.indptr)) * totals.data**2, groups)
            found.append(squares - _by_group(group, self.times_counted[rows, None] * x**2, groups))
        return found


def _by_group(group: Codes, values: ArrayLike, groups: int) -> Floats:
    return np.bincount(group.ravel(), np.broadcast_to(values, group.shape).ravel(), groups).astype(float)


def _people_shown(a: Codes, b: Codes) -> list[_Key]:
    every, of_two = np.arange(len(a)), np.flatnonzero(a != b)
    return [
        _Key(1, np.concatenate([every, of_two]), np.concatenate([a, b[of_two]])),
        _Key(-1, of_two, combine(np.minimum(a, b), np.maximum(a, b))[of_two]),
    ]


class Links:
    """Which pairs share a person, and which of people's answers share only a worker.

    `pairs` has the codes person_a and person_b, and `answers` has pair and worker. A model's answers need no rows.
    """

    def __init__(self, pairs: pd.DataFrame, answers: pd.DataFrame | None = None) -> None:
        a, b = pairs["person_a"].to_numpy(np.intp), pairs["person_b"].to_numpy(np.intp)
        self.pairs = len(pairs)
        self.by_person = _Couples(_people_shown(a, b), self.pairs)
        if answers is not None:
            pair, self.worker = answers["pair"].to_numpy(np.intp), answers["worker"].to_numpy(np.intp)
            counted_already = [
                _Key(-key.sign, key.rows, combine(self.worker[key.rows], key.value))
                for key in _people_shown(a[pair], b[pair])
            ]
            self.by_worker = _Couples([_Key(1, np.arange(len(pair)), self.worker), *counted_already], len(pair))

    def estimate(self, marks: Marks, grouping: Grouping | None = None) -> Estimate:
        return self.contrast([(1, marks)], grouping)

    @np.errstate(all="ignore")
    def contrast(self, terms: Sequence[tuple[int, Marks]], grouping: Grouping | None = None) -> Estimate:
        """The sum of several sets' means, each with its sign, on the pairs that all of them answered."""
        grouping = grouping or Grouping(np.zeros((self.pairs, 1), np.intp), 1)
        groups = grouping.count + 1  # The last is spare, for the pairs that are in none.
        answered = [np.bincount(marks.pair, minlength=self.pairs) for _, marks in terms]
        is_common = np.all(answered, axis=0)
        common, place = np.flatnonzero(is_common), is_common.cumsum() - 1
        group = grouping.codes[common] % groups
        pairs = _by_group(group, 1, groups)
        vote = 1 / pairs[group]

        parts, pull, of_people = [], np.zeros(group.shape), []
        one_worker = np.zeros(groups, bool)
        for (sign, marks), answers in zip(terms, answered, strict=True):
            means = marks.by_pair(self.pairs)[common, None]
            parts.append(_by_group(group, means, groups) / pairs)
            pull += sign * vote * (means - parts[-1][group])
            if (kept := marks.where(is_common[marks.pair])).row is not None:
                own_group, weight = group[place[kept.pair]], vote[place[kept.pair]] / answers[kept.pair, None]
                own_pull = sign * weight * (kept.score[:, None] - parts[-1][own_group])
                of_people.append((kept.row, own_group, own_pull, weight / len(terms)))
                one_worker |= self._one_worker(kept.row, own_group, groups)

        within_pairs = _by_group(group, pull**2, groups)
        shared_pull, shared_weight = self.by_person.sums(common, group, groups, pull, vote)
        if of_people:
            rows, own_group, own_pull, weight = map(np.concatenate, zip(*of_people, strict=True))
            worker_pull, worker_weight = self.by_worker.sums(rows, own_group, groups, own_pull, weight)
            shared_pull, shared_weight = shared_pull + worker_pull, shared_weight + worker_weight
        linked = 1 / pairs + shared_weight
        known = (linked < 1 - 1e-9) & ~one_worker
        variance = np.maximum((within_pairs + shared_pull) / (1 - linked), within_pairs / (1 - 1 / pairs))

        first, asked = terms[0][1], answered[0][common, None]
        return Estimate(
            pairs=pairs[:-1],
            rows=_by_group(group, asked, groups)[:-1],
            total=_by_group(group, np.bincount(first.pair, first.score, self.pairs)[common, None], groups)[:-1],
            most_independent=1 / _by_group(group, vote**2 / asked, groups)[:-1],
            parts=[part[:-1] for part in parts],
            mean=np.sum([sign * part for (sign, _), part in zip(terms, parts, strict=True)], axis=0)[:-1],
            variance=np.where(known, variance, np.nan)[:-1],
            df=np.where(known[:-1], np.where(grouping.normal, np.inf, 1 / linked[:-1] - 1), np.nan),
        )

    def _one_worker(self, rows: Codes, group: Codes, groups: int) -> NDArray[np.bool_]:
        """One person's answers cannot show how people differ, whatever they are compared with."""
        worker, someone = self.worker[rows, None], np.zeros(groups, np.intp)
        someone[group] = worker
        return _by_group(group, someone[group] != worker, groups) == 0


def holm(p_values: ArrayLike) -> Floats:
    """Holm's adjusted p-values. Blanks stay blank and do not count as tests."""
    p = np.asarray(p_values, float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full_like(p, np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
