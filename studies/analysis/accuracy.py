"""Accuracy of people and models, and the difference between them, over any grouping of the pairs."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from studies.analysis.contest import Contest
from studies.analysis.evidence import HUMANS
from studies.analysis.intervals import ALPHA, Codes, Estimate, Floats, Links, holm
from studies.design.bins import POOLED

BANDS = 5


class Comparison(NamedTuple):
    accuracy: pd.DataFrame
    difference: pd.DataFrame  # people minus model, answer by answer


def accuracy_columns(estimate: Estimate, *, normal: bool = False) -> dict[str, np.ndarray]:
    low, high = estimate.proportion_interval(normal=normal)
    return {
        "pairs": estimate.pairs.astype(int),
        "answers": estimate.rows.astype(int),
        "correct": estimate.total,
        "accuracy": estimate.mean,
        "ci_low": low,
        "ci_high": high,
    }


def lead_over(contest: Contest, model: str, links: Links) -> Estimate:
    return links.estimate(contest.answers["correct"].to_numpy() - contest.by_answer(contest.marks[model]))


def grouped_links(contest: Contest, group: Codes, groups: int) -> tuple[Links, Links]:
    """Links among answers and among pairs. Pairs in group -1 go to a spare last group."""
    if groups == 1 and not group.any():
        return contest.answer_links, contest.pair_links
    group = np.where(group < 0, groups, group)
    count = max(groups, group.max(initial=0) + 1)
    return Links(contest.answers, contest.by_answer(group), count), Links(contest.pairs, group, count)


def compare(contest: Contest, group: Codes, keys: dict[str, Any], *, normal: bool = False) -> Comparison:
    """`group` gives each pair's place in the columns of `keys`, or -1 to leave it out."""
    names = pd.DataFrame(keys)
    answer_links, pair_links = grouped_links(contest, group, len(names))

    def rows(heading: str, name: str, columns: dict[str, np.ndarray]) -> pd.DataFrame:
        return pd.DataFrame({heading: name, **names, **{key: v[: len(names)] for key, v in columns.items()}})

    estimates = {HUMANS: answer_links.estimate(contest.answers["correct"])}
    estimates |= {model: pair_links.estimate(marks) for model, marks in contest.marks.items()}
    accuracy = [rows("contestant", name, accuracy_columns(e, normal=normal)) for name, e in estimates.items()]
    differences = []
    for model in contest.marks:
        lead = lead_over(contest, model, answer_links)
        low, high = lead.difference_interval(normal=normal)
        columns = {"pairs": lead.pairs.astype(int), "answers": lead.rows.astype(int), "difference": lead.mean}
        columns |= {"ci_low": low, "ci_high": high, "p": lead.difference_p(normal=normal)}
        differences.append(rows("model", model, columns))
    return Comparison(stack(accuracy), stack(differences))


def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def joined(parts: list[Comparison]) -> Comparison:
    """One comparison in which, as in each part, a contestant's rows stand together."""

    def together(frames: tuple[pd.DataFrame, ...]) -> pd.DataFrame:
        table = stack(list(frames))
        return stack([rows for _, rows in table.groupby(table.columns[0], sort=False)]) if len(table) else table

    return Comparison(*map(together, zip(*parts, strict=True)))


def overall(contest: Contest, **keys: object) -> Comparison:
    return compare(contest, np.zeros(len(contest.pairs), int), {key: [value] for key, value in keys.items()})


def by_cell(contest: Contest) -> Comparison:
    """Overall, by bin, by category and by cell. Holm's correction runs over each category's bins."""
    edges, count = contest.bins.edges, len(contest.bins.intervals)
    bins, category = contest.pairs["bin"].to_numpy(), contest.pairs["category"].to_numpy()
    groupings = [([POOLED], np.zeros_like(bins))]
    if contest.categories:
        groupings.append((contest.categories, category))
    parts = []
    for names, code in groupings:
        parts.append(compare(contest, code, {"category": names, "bin_low": np.nan, "bin_high": np.nan}))
        cells = {
            "category": np.repeat(names, count),
            "bin_low": edges[:-1] * len(names),
            "bin_high": edges[1:] * len(names),
        }
        parts.append(compare(contest, np.where(code < 0, -1, code * count + bins), cells, normal=True))
    accuracy, difference = joined(parts)
    if len(difference):
        family = [difference["model"], difference["category"]]
        difference["p_holm"] = difference["p"].where(difference["bin_low"].notna()).groupby(family).transform(holm)
    return Comparison(accuracy, difference)


def by_band(contest: Contest, measure: Floats) -> Comparison:
    """Accuracy in fifths of the pairs, ranked by a measure of each."""
    edges = np.unique(np.quantile(measure, np.linspace(0, 1, BANDS + 1), method="inverted_cdf")[1:])
    band = np.searchsorted(edges, measure)
    spans = pd.Series(measure).groupby(band)
    gaps = contest.pairs["gap"].groupby(band).mean()
    keys = {"low": spans.min(), "high": spans.max(), "median": spans.median(), "mean_gap": gaps}
    return compare(contest, band, keys)


def verdicts(contest: Contest, margin: float) -> pd.DataFrame:
    """How each model stands against one person. All but the first get Bonferroni's correction over the models.

    Equivalence needs the 90% interval inside the margin, and comes first: the margin says what is too small
    to matter, even if it can be detected.
    """
    rows = []
    for place, model in enumerate(contest.marks):
        alpha = ALPHA / contest.marks.shape[1] if place else ALPHA
        lead = lead_over(contest, model, contest.answer_links)
        (low,), (high,) = lead.difference_interval(alpha)
        (inner_low,), (inner_high,) = lead.difference_interval(2 * alpha)
        if np.isnan(low):
            verdict = "unknown"
        elif -margin < inner_low and inner_high < margin:
            verdict = "equivalent"
        else:
            verdict = "worse" if low > 0 else "better" if high < 0 else "inconclusive"
        rows.append(
            {
                "model": model,
                "primary": not place,
                "verdict": verdict,
                "difference": lead.mean[0],
                "level": 1 - alpha,
                "ci_low": low,
                "ci_high": high,
                "equivalence_low": inner_low,
                "equivalence_high": inner_high,
                "margin": margin,
            }
        )
    return pd.DataFrame(rows)
