"""Mark people's answers and models' predictions on one common set of pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.analysis.evidence import Evidence
from studies.analysis.intervals import Codes, Floats, Links, combine
from studies.design.bins import MAX_GROUPS, Bins, category, gap, group_pairs
from studies.errors import Refusal


@dataclass(frozen=True)
class Contest:
    """`pairs` and `marks` have a row for each pair; `answers` points at it with its `pair` column."""

    answers: pd.DataFrame  # pair, worker, person_a, person_b, correct, chose_left, response_ms
    pairs: pd.DataFrame  # pair, person_a, person_b, low, high, gap, bin, category (-1 for none)
    marks: pd.DataFrame  # for each model: 1 right, 0 wrong, 0.5 a tie
    categories: list[str]
    bins: Bins
    left_out: dict[str, int]  # answers, by reason

    @cached_property
    def answer_links(self) -> Links:
        return Links(self.answers)

    @cached_property
    def pair_links(self) -> Links:
        return Links(self.pairs)

    def by_answer(self, per_pair: pd.Series | NDArray) -> NDArray:
        return np.asarray(per_pair)[self.answers["pair"].to_numpy()]


def ranks_higher(first: Floats, second: Floats) -> Floats:
    """1 where the first prediction is the higher, 0 where the second is, and a half for a tie."""
    return (np.sign(first - second) + 1) / 2


def categorise(labels: pd.Series, a: Codes, b: Codes) -> tuple[list[str], Codes]:
    """The categories that the labels make, and that of each pair of rows: -1 where a label is missing."""
    names = sorted(set(labels.unique()) - {""})
    if len(names) > MAX_GROUPS:
        raise Refusal(
            f"The column “{labels.name}” has {len(names):,} different labels, and categories can be made of "
            f"{MAX_GROUPS} at most. Choose another group column, or “none”."
        )
    combinations = group_pairs(names)
    lookup = np.full((len(names) + 1, len(names) + 1), -1)
    for index, (first, second) in enumerate(combinations):
        i, j = names.index(first), names.index(second)
        lookup[i, j] = lookup[j, i] = index
    code = pd.Index(names).get_indexer(labels)
    return [category(*pair) for pair in combinations], lookup[code[a], code[b]]


def mark(evidence: Evidence) -> Contest:
    """A pair that any model cannot answer is left out for everyone, so that all face the same pairs."""
    items, answers = evidence.items, evidence.answers
    left, right, chosen = (items.index.get_indexer(answers[side]) for side in ("left", "right", "chosen"))
    values = items["value"].to_numpy(float)
    predictions = evidence.predictions.reindex(items.index).to_numpy(float)
    predicted = ~np.isnan(predictions).any(axis=1)
    gaps = gap(values[left], values[right])
    bins = evidence.bins.index(gaps)

    kept, left_out = np.ones(len(answers), bool), {}
    for reason, applies in {
        "with no choice": (answers["chosen"] == "").to_numpy(bool),
        "on a photo with no usable value": (left < 0) | (right < 0),
        "on equal values": gaps == 0,
        "outside every bin": bins < 0,
        "on a photo that a model has no prediction for": ~(predicted[left] & predicted[right]),
    }.items():
        left_out[reason] = int(np.count_nonzero(kept & applies))
        kept &= ~applies
    left, right, chosen = left[kept], right[kept], chosen[kept]

    higher = np.where(values[left] > values[right], left, right)
    lower = left + right - higher
    pair = combine(higher, lower)
    first = np.unique(pair, return_index=True)[1]
    high, low = higher[first], lower[first]
    person = pd.factorize(items["person"])[0]
    categories, pair_category = categorise(evidence.labels, high, low)
    timed = "response_ms" in answers
    return Contest(
        answers=pd.DataFrame(
            {
                "pair": pair,
                "worker": pd.factorize(answers["worker"])[0][kept],
                "person_a": person[higher],
                "person_b": person[lower],
                "correct": (chosen == higher).astype(float),
                "chose_left": (chosen == left).astype(float),
                "response_ms": answers["response_ms"].to_numpy(float)[kept] if timed else np.nan,
            }
        ),
        pairs=pd.DataFrame(
            {
                "pair": np.arange(len(first)),
                "person_a": person[high],
                "person_b": person[low],
                "low": values[low],
                "high": values[high],
                "gap": gaps[kept][first],
                "bin": bins[kept][first],
                "category": pair_category,
            }
        ),
        marks=pd.DataFrame(ranks_higher(predictions[high], predictions[low]), columns=evidence.models),
        categories=categories,
        bins=evidence.bins,
        left_out=left_out,
    )
