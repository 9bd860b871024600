"""How people answered in each condition: agreement, majority votes, sides, speed and spread."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from studies.analysis.accuracy import stack
from studies.analysis.contest import Contest, Entry
from studies.analysis.evidence import HUMANS
from studies.analysis.intervals import Codes, Estimate, Floats, Marks

MIN_ANSWERS_EACH = 10
LARGEST_CROWD = 25


def _measure(name: str, value: float, count: int, low: float = np.nan, high: float = np.nan) -> dict:
    return {"measure": name, "value": value, "ci_low": low, "ci_high": high, "count": count}


def _share(name: str, estimate: Estimate) -> dict:
    (low,), (high,) = estimate.proportion_interval()
    return _measure(name, estimate.mean[0], int(estimate.rows[0]), low, high)


def votes(contest: Contest, condition: str) -> tuple[Codes, Floats]:
    """For each pair, how many different people answered and how many were right, by each one's first answer."""
    firsts, pairs = contest.first_answers[condition], len(contest.pairs)
    right = np.bincount(firsts["pair"], firsts["correct"], pairs).astype(float)
    return np.bincount(firsts["pair"], minlength=pairs), right


def agreement(contest: Contest, condition: str) -> list[dict]:
    """Over pairs that two or more different people answered.

    Krippendorff's alpha needs the two photos coded in an order that says nothing of the truth. Counting every
    pair in both orders gives that, and frees the result from how the photos are named.
    """
    asked, right = votes(contest, condition)
    several = np.flatnonzero(asked > 1)
    asked, right = asked[several], right[several]
    raw = alpha = np.nan
    if len(several):
        split = 2 * right * (asked - right)
        raw = 1 - (split / (asked * (asked - 1))).mean()
        alpha = 1 - (split / (asked - 1)).sum() * (2 * asked.sum() - 1) / asked.sum() ** 2
    majority = contest.links.estimate(Marks(several, (np.sign(2 * right - asked) + 1) / 2))
    return [
        _measure("agreement", raw, len(asked)),
        _measure("krippendorff_alpha", alpha, len(asked)),
        _share("majority_vote", majority),
    ]


def sides(contest: Contest, condition: str) -> list[dict]:
    answers = contest.people[condition]
    higher_left = (answers["chose_left"] == answers["correct"]).groupby(answers["pair"]).mean()
    return [
        _share("chose_left", contest.links.estimate(contest.marks(Entry(HUMANS, condition), "chose_left"))),
        _measure("higher_on_left", higher_left.mean(), len(answers)),
    ]


def participants(contest: Contest, condition: str) -> pd.DataFrame:
    """Answers and accuracy of each person who gave enough to judge by."""
    each = contest.people[condition].groupby("worker")["correct"].agg(answers="size", accuracy="mean")
    return each[each["answers"] >= MIN_ANSWERS_EACH]


def spread(contest: Contest, condition: str) -> list[dict]:
    each = participants(contest, condition)
    accuracy = each["accuracy"]
    by_luck = np.sqrt(accuracy.mean() * (1 - accuracy.mean()) * (1 / each["answers"]).mean())
    figures = {
        "person_lower_quartile": accuracy.quantile(0.25),
        "person_median": accuracy.median(),
        "person_upper_quartile": accuracy.quantile(0.75),
        "person_sd": accuracy.std(),
        "person_sd_by_luck": by_luck if len(each) > 1 else np.nan,
    }
    return [_measure(name, value, len(each)) for name, value in figures.items()]


def crowd(contest: Contest) -> pd.DataFrame:
    return pd.DataFrame(
        measure | {"condition": condition}
        for condition in contest.conditions
        for measures in (agreement, sides, spread)
        for measure in measures(contest, condition)
    )


def _log_ways(count: np.ndarray, chosen: np.ndarray | int) -> Floats:
    return gammaln(count + 1) - gammaln(chosen + 1) - gammaln(np.maximum(count - chosen + 1, 0))


def majority_right(asked: Codes, right: Floats, size: int) -> Floats:
    """The chance that most of an odd `size` of a pair's answerers, drawn without replacement, were right."""
    enough = np.arange(size // 2 + 1, size + 1)[:, None]
    return np.exp(_log_ways(right, enough) + _log_ways(asked - right, size - enough) - _log_ways(asked, size)).sum(0)


def crowd_sizes(contest: Contest) -> pd.DataFrame:
    """Accuracy of the majority of 1, 3, 5... people, all on the pairs that have enough answers for the largest."""
    rows = []
    for condition in contest.conditions:
        asked, right = votes(contest, condition)
        usual = min(int(np.median(asked[asked > 0])), LARGEST_CROWD) if asked.any() else 0
        sizes = range(1, usual + 1, 2)
        if len(sizes) < 2:
            continue
        pair = np.flatnonzero(asked >= sizes[-1])
        for size in sizes:
            estimate = contest.links.estimate(Marks(pair, majority_right(asked[pair], right[pair], size)))
            (low,), (high,) = estimate.proportion_interval()
            figures = {"accuracy": estimate.mean[0], "ci_low": low, "ci_high": high}
            rows.append({"size": size, "pairs": len(pair), **figures, "condition": condition})
    return pd.DataFrame(rows)


def response_times(contest: Contest) -> pd.DataFrame:
    if contest.answers["response_ms"].isna().all():
        return pd.DataFrame()
    bins, tables = pd.DataFrame(contest.bins.intervals, columns=["bin_low", "bin_high"]), []
    for condition, answers in contest.people.items():
        by_bin = answers["response_ms"].groupby(contest.pairs["bin"].to_numpy()[answers["pair"]])
        tables.append(
            bins.assign(
                answers=by_bin.count().reindex(bins.index, fill_value=0),
                lower_quartile_ms=by_bin.quantile(0.25),
                median_ms=by_bin.median(),
                upper_quartile_ms=by_bin.quantile(0.75),
                condition=condition,
            )
        )
    return stack(tables)
