"""Whether people and a model err on the same pairs, beyond both finding small gaps hard."""

from dataclasses import replace

import numpy as np
import pandas as pd

from studies.analysis.contest import Contest, Entry
from studies.analysis.divisions import gap_strata
from studies.analysis.evidence import HUMANS
from studies.analysis.intervals import Floats, Grouping, Marks


def adjusted_kappa(contest: Contest, people: Marks, other: Floats) -> tuple[float, float, float]:
    """Cohen's kappa between right answers, and its interval, with chance agreement taken among pairs of like gap.

    `other` is the other party's score beside each of people's answers.
    """
    pairs = len(contest.pairs)
    answered = np.flatnonzero(np.bincount(people.pair, minlength=pairs))
    if len(answered) < 2:
        return np.nan, np.nan, np.nan
    strata = np.zeros(pairs, np.intp)
    strata[answered] = gap_strata(contest.pairs["gap"].to_numpy()[answered])
    sizes, stratum = np.bincount(strata[answered]), strata[people.pair]

    def expected(score: Floats) -> Floats:
        by_pair = replace(people, score=score).by_pair(pairs)[answered]
        return (np.bincount(strata[answered], by_pair) / sizes)[stratum]

    def mean(score: Floats) -> float:
        return replace(people, score=score).by_pair(pairs)[answered].mean()

    ours, theirs = expected(people.score), expected(other)
    our_surprise, their_surprise = people.score - ours, other - theirs
    # Each stratum's means use up one of its pairs.
    beyond_chance = 2 * our_surprise * their_surprise * (sizes / np.maximum(sizes - 1, 1))[stratum]
    by_chance = ours * (1 - theirs) + theirs * (1 - ours)
    if not (room := mean(by_chance)) or not (our_surprise.any() and their_surprise.any()):
        return np.nan, np.nan, np.nan
    kappa = mean(beyond_chance) / room
    # Each answer's pull on the ratio, through its numerator and its denominator.
    on_room = by_chance + our_surprise * (1 - 2 * theirs) + their_surprise * (1 - 2 * ours)
    pull = contest.links.estimate(replace(people, score=(beyond_chance - kappa * on_room) / room))
    reach = (pull.quantile() * np.sqrt(pull.variance))[0]
    value, low, high = np.clip([kappa, kappa - reach, kappa + reach], -1, 1)
    return value, low, high


def _ceiling(contest: Contest, condition: str) -> tuple[float, float, float]:
    """Each person against the others who answered that pair."""
    firsts = contest.first_answers[condition]
    marks = Marks(firsts["pair"].to_numpy(), firsts["correct"].to_numpy(), firsts.index.to_numpy())
    asked, right = np.bincount(marks.pair), np.bincount(marks.pair, marks.score)
    marks = marks.where(asked[marks.pair] > 1)
    return adjusted_kappa(contest, marks, (right[marks.pair] - marks.score) / (asked[marks.pair] - 1))


def _where_the_model_stood(contest: Contest, people: Marks, model: Floats) -> dict[str, float]:
    """People's accuracy where the model was right and where it was wrong, and plain kappa. Ties are left out."""
    outcome = np.select([model == 1, model == 0], [0, 1], -1)
    estimate = contest.links.estimate(people, Grouping(outcome[:, None], 2))
    interval = estimate.proportion_interval()
    row: dict[str, float] = {}
    for index, name in enumerate(["right", "wrong"]):
        row |= {f"{name}_pairs": int(estimate.pairs[index]), f"{name}_accuracy": estimate.mean[index]}
        row |= {f"{name}_low": interval.low[index], f"{name}_high": interval.high[index]}
    both, only_people = np.nan_to_num(estimate.mean) * estimate.pairs
    only_model, neither = estimate.pairs - [both, only_people]
    by_chance = (both + only_people) * (only_people + neither) + (both + only_model) * (only_model + neither)
    return row | {"kappa": 2 * (both * neither - only_people * only_model) / by_chance if by_chance else np.nan}


def shared_errors(contest: Contest) -> pd.DataFrame:
    ceilings = {name: _ceiling(contest, name) for name in {entry.condition for entry in contest.replies}}
    rows = []
    for entry in contest.replies:
        model = contest.marks(entry).by_pair(len(contest.pairs))
        people = contest.marks(Entry(HUMANS, entry.condition))
        people = people.where(~np.isnan(model[people.pair]))
        row = {"model": entry.contestant, **_where_the_model_stood(contest, people, model)}
        kappas = {
            "consistency": adjusted_kappa(contest, people, model[people.pair]),
            "ceiling": ceilings[entry.condition],
        }
        for name, (value, low, high) in kappas.items():
            row |= {name: value, f"{name}_low": low, f"{name}_high": high}
        rows.append(row | {"condition": entry.condition})
    return pd.DataFrame(rows)
