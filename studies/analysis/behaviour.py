"""How people answered: agreement, majority vote, errors shared with a model, sides, speed and spread."""

import numpy as np
import pandas as pd

from studies.analysis.accuracy import stack
from studies.analysis.contest import Contest
from studies.analysis.intervals import Estimate, Links

MIN_ANSWERS_EACH = 10


def _measure(name: str, value: float, count: int, low: float = np.nan, high: float = np.nan) -> dict:
    return {"measure": name, "value": value, "ci_low": low, "ci_high": high, "count": count}


def _share(name: str, estimate: Estimate) -> dict:
    (low,), (high,) = estimate.proportion_interval()
    return _measure(name, estimate.mean[0], int(estimate.rows[0]), low, high)


def agreement(contest: Contest) -> list[dict]:
    """Over pairs that two or more different people answered, taking each person's first answer.

    Krippendorff's alpha needs the two photos coded in an order that says nothing of the truth. Counting every
    pair in both orders gives that, and frees the result from how the photos are named.
    """
    firsts = contest.answers.drop_duplicates(["pair", "worker"])
    asked, right = np.bincount(firsts["pair"]), np.bincount(firsts["pair"], firsts["correct"])
    several = asked > 1
    asked, right = asked[several], right[several]
    raw = alpha = np.nan
    if several.any():
        split = 2 * right * (asked - right)
        raw = 1 - split.sum() / (asked * (asked - 1)).sum()
        alpha = 1 - (split / (asked - 1)).sum() * (2 * asked.sum() - 1) / asked.sum() ** 2
    majority = Links(contest.pairs[several]).estimate((np.sign(2 * right - asked) + 1) / 2)
    return [
        _measure("agreement", raw, len(asked)),
        _measure("krippendorff_alpha", alpha, len(asked)),
        _share("majority_vote", majority),
    ]


def sides(contest: Contest) -> list[dict]:
    answers = contest.answers
    higher_left = answers["chose_left"] == answers["correct"]
    return [
        _share("chose_left", contest.answer_links.estimate(answers["chose_left"])),
        _measure("higher_on_left", higher_left.mean(), len(answers)),
    ]


def people(contest: Contest) -> pd.DataFrame:
    """Answers and accuracy of each person who gave enough to judge by."""
    each = contest.answers.groupby("worker")["correct"].agg(answers="size", accuracy="mean")
    return each[each["answers"] >= MIN_ANSWERS_EACH]


def spread(contest: Contest) -> list[dict]:
    each = people(contest)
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
    return pd.DataFrame([*agreement(contest), *sides(contest), *spread(contest)])


def shared_errors(contest: Contest) -> pd.DataFrame:
    """People's accuracy where each model was right and where it was wrong, and Cohen's kappa. Ties are left out."""
    correct, rows = contest.answers["correct"].to_numpy(), []
    for model in contest.marks:
        marks = contest.by_answer(contest.marks[model])
        outcome = np.select([marks == 1, marks == 0], [0, 1], 2)
        estimate = Links(contest.answers, outcome, 3).estimate(correct)
        low, high = estimate.proportion_interval()
        row: dict[str, object] = {"model": model}
        for index, name in enumerate(["right", "wrong"]):
            row |= {f"{name}_pairs": int(estimate.pairs[index]), f"{name}_accuracy": estimate.mean[index]}
            row |= {f"{name}_low": low[index], f"{name}_high": high[index]}
        (both, only_people), (only_model, neither) = estimate.total[:2], (estimate.rows - estimate.total)[:2]
        by_chance = (both + only_people) * (only_people + neither) + (both + only_model) * (only_model + neither)
        row["kappa"] = 2 * (both * neither - only_people * only_model) / by_chance if by_chance else np.nan
        rows.append(pd.DataFrame([row]))
    return stack(rows)


def response_times(contest: Contest) -> pd.DataFrame:
    times = contest.answers["response_ms"]
    if times.isna().all():
        return pd.DataFrame()
    edges = contest.bins.edges
    by_bin = times.groupby(contest.by_answer(contest.pairs["bin"]))
    table = pd.DataFrame({"bin_low": edges[:-1], "bin_high": edges[1:]})
    return table.assign(
        answers=by_bin.count().reindex(table.index, fill_value=0),
        lower_quartile_ms=by_bin.quantile(0.25),
        median_ms=by_bin.median(),
        upper_quartile_ms=by_bin.quantile(0.75),
    )
