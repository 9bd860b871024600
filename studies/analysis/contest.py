"""Mark people's answers, and models' predictions and answers, on one common set of pairs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.analysis.evidence import HUMANS, REFUSAL_SCORES, Evidence, of_condition
from studies.analysis.intervals import Codes, Floats, Links, Marks
from studies.design.bins import MAX_GROUPS, Bins, category, gap, group_pairs
from studies.errors import Refusal


class Entry(NamedTuple):
    """One set of answers: a contestant's in a condition, or only those of one group of participants."""

    contestant: str
    condition: str = ""
    participants: str = ""


@dataclass(frozen=True)
class Contest:
    """`answers` and `replies` point at a row of `pairs` with their `pair` column."""

    pairs: pd.DataFrame  # higher and lower (places among the items), person_a, person_b, low, high, gap, bin, category
    answers: pd.DataFrame  # people's, by their row in `links`: pair, worker, condition, correct, chose_left and more
    replies: dict[Entry, pd.DataFrame]  # models': pair, correct; if it answers pairs, higher_left, refused, unreadable
    links: Links
    conditions: tuple[str, ...]
    categories: list[str]
    bins: Bins
    left_out: dict[str, int]  # answers, by reason

    @property
    def entries(self) -> list[Entry]:
        """People in each condition, then each model in each of its conditions."""
        return [*(Entry(HUMANS, condition) for condition in self.conditions), *self.replies]

    @cached_property
    def participant_groups(self) -> list[str]:
        return sorted(set(self.answers["participant_group"].cat.categories) - {""})

    @cached_property
    def people(self) -> dict[str, pd.DataFrame]:
        """Their answers in each condition."""
        if len(self.conditions) == 1:
            return {self.conditions[0]: self.answers}
        return {name: self.answers[self.answers["condition"] == code] for code, name in enumerate(self.conditions)}

    @cached_property
    def first_answers(self) -> dict[str, pd.DataFrame]:
        """The same, with only each person's first answer to a pair."""
        return {name: answers.drop_duplicates(["pair", "worker"]) for name, answers in self.people.items()}

    def rows(self, entry: Entry) -> pd.DataFrame:
        """A model is judged on the pairs that people answered in that condition."""
        people = self.people[entry.condition]
        if entry.contestant == HUMANS:
            return people[people["participant_group"] == entry.participants] if entry.participants else people
        replies = self.replies[entry]
        return replies[np.bincount(people["pair"], minlength=len(self.pairs))[replies["pair"]] > 0]

    def marks(self, entry: Entry, column: str = "correct") -> Marks:
        rows = self.rows(entry)
        row = rows.index.to_numpy() if entry.contestant == HUMANS else None
        marks = Marks(rows["pair"].to_numpy(), rows[column].to_numpy(float), row)
        return marks.where(~np.isnan(marks.score))

    def only(self, kept: pd.Series) -> "Contest":
        """The same contest on some of people's answers."""
        return replace(self, answers=self.answers[kept])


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


class Shown(NamedTuple):
    """The photos of some answers, as places among the items: -1 for one that is not there, or for no choice."""

    left: Codes
    right: Codes
    chosen: Codes
    key: Codes  # the same for a pair whichever way round it was shown

    @classmethod
    def of(cls, answers: pd.DataFrame, items: pd.DataFrame) -> "Shown":
        left, right, chosen = (items.index.get_indexer(answers[side]) for side in ("left", "right", "chosen"))
        return cls(left, right, chosen, pair_key(left, right, items))


def pair_key(a: Codes, b: Codes, items: pd.DataFrame) -> Codes:
    return np.minimum(a, b) * len(items) + np.maximum(a, b)


def _beyond_models(evidence: Evidence, shown: Shown, condition: Codes) -> tuple[NDArray, NDArray]:
    """Which answers are on a photo that a model does not predict, and which on a pair that the primary one lacks.

    Any other model that answers pairs may have been tried on a sample, and must not shrink the main comparison.
    """
    unpredicted, unasked = np.zeros((2, len(condition)), bool)
    for code, name in enumerate(evidence.conditions):
        here, known = condition == code, evidence.predicted(name).notna().all(axis=1).to_numpy()
        unpredicted |= here & ~(known[shown.left] & known[shown.right])
        replies = of_condition(evidence.model_answers, name)
        if len(replies := replies[replies["model"].isin(evidence.models[:1])]):
            unasked |= here & ~np.isin(shown.key, Shown.of(replies, evidence.items).key)
    return unpredicted, unasked


def _replies(evidence: Evidence, higher: Codes, lower: Codes) -> dict[Entry, pd.DataFrame]:
    found, keys = {}, pd.Index(pair_key(higher, lower, evidence.items))
    refusal_score = REFUSAL_SCORES[evidence.refusals]
    for condition in evidence.conditions:
        for model, values in evidence.predicted(condition).items():
            correct = ranks_higher(values.to_numpy()[higher], values.to_numpy()[lower])
            found[Entry(model, condition)] = pd.DataFrame({"pair": np.arange(len(keys)), "correct": correct})
        for model, rows in of_condition(evidence.model_answers, condition).groupby("model"):
            rows = rows[keys.get_indexer(Shown.of(rows, evidence.items).key) >= 0]
            shown = Shown.of(rows, evidence.items)
            pair, silent = keys.get_indexer(shown.key), shown.chosen < 0
            unreadable = silent & rows["unreadable"].to_numpy(bool)
            correct = np.where(silent, np.nan, shown.chosen == higher[pair])
            found[Entry(model, condition)] = pd.DataFrame(
                {
                    "pair": pair,
                    "correct": correct if refusal_score is None else np.nan_to_num(correct, nan=refusal_score),
                    "chose_higher": correct,
                    "chose_left": np.where(silent, np.nan, shown.chosen == shown.left),
                    "higher_left": shown.left == higher[pair],
                    "refused": silent & ~unreadable,
                    "unreadable": unreadable,
                }
            )
    return dict(sorted(found.items(), key=lambda item: evidence.models.index(item[0].contestant)))


def mark(evidence: Evidence) -> Contest:
    """A pair that a model cannot predict is left out for everyone in that condition, so all face the same pairs."""
    items, answers = evidence.items, evidence.answers
    shown, values = Shown.of(answers, items), items["value"].to_numpy(float)
    condition = pd.Index(evidence.conditions).get_indexer(answers["condition"])
    gaps = gap(values[shown.left], values[shown.right])
    bins = evidence.bins.index(gaps)
    unpredicted, unasked = _beyond_models(evidence, shown, condition)

    kept, left_out = np.ones(len(answers), bool), {}
    for reason, applies in {
        "with no choice": (answers["chosen"] == "").to_numpy(bool),
        "on a photo with no usable value": (shown.left < 0) | (shown.right < 0),
        "on equal values": gaps == 0,
        "outside every bin": bins < 0,
        "on a photo that a model has no prediction for": unpredicted,
        "on a pair that the primary model was not asked": unasked,
    }.items():
        left_out[reason] = int(np.count_nonzero(kept & applies))
        kept &= ~applies
    left, right, chosen, key = (side[kept] for side in shown)

    pair = pd.factorize(key)[0]
    first = np.unique(pair, return_index=True)[1]
    higher = np.where(values[left] > values[right], left, right)[first]
    lower = (left + right)[first] - higher
    person = pd.factorize(items["person"])[0]
    categories, pair_category = categorise(evidence.labels, higher, lower)
    pairs = pd.DataFrame(
        {
            "higher": higher,
            "lower": lower,
            "person_a": person[higher],
            "person_b": person[lower],
            "low": values[lower],
            "high": values[higher],
            "gap": gaps[kept][first],
            "bin": bins[kept][first],
            "category": pair_category,
        }
    )

    def labelled(column: str) -> pd.Categorical:
        if column not in answers:
            return pd.Categorical.from_codes(np.zeros(len(pair), np.int8), [""])
        return pd.Categorical(answers[column].fillna(""))[kept]

    marked = pd.DataFrame(
        {
            "pair": pair,
            "worker": pd.factorize(answers["worker"])[0][kept],
            "condition": condition[kept],
            "correct": (chosen == higher[pair]).astype(float),
            "chose_left": (chosen == left).astype(float),
            "response_ms": answers["response_ms"].to_numpy(float)[kept] if "response_ms" in answers else np.nan,
            "participant_group": labelled("participant_group"),
            "excluded_by": labelled("excluded_by"),
        }
    )
    return Contest(
        pairs=pairs,
        answers=marked,
        replies=_replies(evidence, higher, lower),
        links=Links(pairs, marked),
        conditions=evidence.conditions,
        categories=categories,
        bins=evidence.bins,
        left_out=left_out,
    )
