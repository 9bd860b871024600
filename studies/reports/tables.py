"""The report's tables: as numbers for CSV and XLSX, and as typeset for HTML and LaTeX."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter

import pandas as pd

from studies.analysis.accuracy import Comparison
from studies.analysis.behaviour import MIN_ANSWERS_EACH
from studies.analysis.evidence import HUMANS
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.reports.context import Context, trait_name
from studies.reports.wording import number, points

Columns = dict[str, list[str]]
MEASURES = {
    "agreement": ("Two people chose the same photo, %", "pairs"),
    "krippendorff_alpha": ("Krippendorff’s alpha", "pairs"),
    "majority_vote": ("Majority vote was right, % (secondary)", "pairs"),
    "chose_left": ("Chose the left photo, %", "answers"),
    "higher_on_left": ("Higher value was on the left, %", "answers"),
    "person_lower_quartile": ("Accuracy of a participant: lower quartile, %", "participants"),
    "person_median": ("Accuracy of a participant: median, %", "participants"),
    "person_upper_quartile": ("Accuracy of a participant: upper quartile, %", "participants"),
    "person_sd": ("SD between participants, points", "participants"),
    "person_sd_by_luck": ("SD that luck alone would give, points", "participants"),
}


@dataclass(frozen=True)
class Typeset:
    caption: str
    labels: Columns  # words, set flush left
    figures: Columns
    headings: list[str] | None = None  # the one that each row stands under

    @property
    def header(self) -> list[str]:
        return [*self.labels, *self.figures]

    @property
    def sections(self) -> list[tuple[str, list[tuple[str, ...]]]]:
        rows = list(zip(*self.labels.values(), *self.figures.values(), strict=True))
        headed = zip(self.headings or [""] * len(rows), rows, strict=True)
        return [(heading, [row for _, row in run]) for heading, run in groupby(headed, itemgetter(0))]


def data_tables(results: Results, context: Context) -> dict[str, pd.DataFrame]:
    tables = {"verdicts": results.verdicts}
    for name, comparison in {
        "by_bin": results.cells,
        "by_mean_value": results.by_mean,
        "by_ratio": results.by_ratio,
        "by_exclusions": results.exclusions,
    }.items():
        tables |= {f"accuracy_{name}": comparison.accuracy, f"difference_{name}": comparison.difference}
    tables |= {
        "regression": results.regression,
        "curves": results.curves,
        "crowd": results.crowd,
        "shared_errors": results.shared_errors,
        "response_times": results.response_times,
        "audit": results.audit,
        "flow": _flow(results, context),
    }
    return {name: table.round(12) for name, table in tables.items()}


def _flow(results: Results, context: Context) -> pd.DataFrame:
    left_out = {f"Answers left out: {why}": count for why, count in results.contest.left_out.items() if count}
    steps = context.flow | left_out | {"Answers in the main figure": len(results.contest.answers)}
    return pd.DataFrame({"step": list(steps), "count": list(steps.values())})


def _interval(value: float, low: float, high: float, show: Callable[[float], str] = points) -> str:
    return show(value) if pd.isna(low) and pd.isna(high) else f"{show(value)} [{show(low)}, {show(high)}]"


def _intervals(table: pd.DataFrame, value: str, bounds: str = "ci", show: Callable = points) -> list[str]:
    rows = zip(table[value], table[f"{bounds}_low"], table[f"{bounds}_high"], strict=True)
    return [_interval(middle, low, high, show) for middle, low, high in rows]


def _counts(column: pd.Series) -> list[str]:
    return [number(count, 0) for count in column]


def _p_values(column: pd.Series) -> list[str]:
    return ["<0.001" if p < 0.001 else number(p, 3) for p in column]


def _bins(table: pd.DataFrame) -> list[str]:
    return [f"({low:g}, {high:g}]" for low, high in zip(table["bin_low"], table["bin_high"], strict=True)]


def _spans(table: pd.DataFrame, digits: int) -> list[str]:
    return [f"{number(a, digits)} to {number(b, digits)}" for a, b in zip(table["low"], table["high"], strict=True)]


def _names(column: pd.Series) -> list[str]:
    return ["People" if name == HUMANS else name for name in column]


def _versus(
    caption: str, comparison: Comparison, labels: Callable[[pd.DataFrame], Columns], within: str = ""
) -> Typeset:
    """People beside each model. Every contestant lists its groups in the same order."""
    accuracy, difference = comparison
    people, models = accuracy[accuracy["contestant"] == HUMANS], accuracy[accuracy["contestant"] != HUMANS]
    count = models["contestant"].nunique()
    people = pd.concat([people] * max(count, 1))
    headings = ([models["contestant"]] if count > 1 else []) + ([people[within]] if within else [])
    figures = {"Pairs": _counts(people["pairs"]), "Answers": _counts(people["answers"])}
    if "mean_gap" in people:
        figures["Mean gap"] = [number(gap) for gap in people["mean_gap"]]
    figures["People, %"] = _intervals(people, "accuracy")
    if count:
        figures["Model, %"] = _intervals(models, "accuracy")
        figures["People − model"] = _intervals(difference, "difference", show=partial(points, sign="+"))
        if "p_holm" in difference and difference["bin_low"].notna().any():
            figures["Holm p"] = _p_values(difference["p_holm"])
    return Typeset(caption, labels(people), figures, [": ".join(parts) for parts in zip(*headings, strict=True)])


def _cells(results: Results, where: Callable[[pd.DataFrame], pd.Series]) -> Comparison:
    return Comparison(*(table[where(table)] if len(table) else table for table in results.cells))


def _comparisons(results: Results) -> dict[str, Typeset]:
    trait = trait_name(results.evidence)
    gap = f"Gap in {trait}"
    tables = {
        "by_category": _versus(
            "Accuracy overall and by category. Brackets hold 95% intervals.",
            _cells(results, lambda t: t["bin_low"].isna()),
            lambda t: {"Category": list(t["category"])},
        ),
        "by_bin": _versus(
            f"Accuracy by the gap in {trait}. Intervals hold for one bin at a time; p is corrected over the bins.",
            _cells(results, lambda t: t["bin_low"].notna() & (t["category"] == POOLED)),
            lambda t: {gap: _bins(t)},
        ),
    }
    answered = [results.contest.categories[i] for i in results.contest.pairs["category"].unique() if i >= 0]
    if answered:
        tables["by_cell"] = _versus(
            "Accuracy in every cell of the categories that have answers; p is corrected over a category’s bins.",
            _cells(results, lambda t: t["bin_low"].notna() & t["category"].isin(answered)),
            lambda t: {gap: _bins(t)},
            within="category",
        )
    if len(results.by_mean.accuracy):
        caption = f"Accuracy by the pair’s mean {trait}, in fifths of the pairs."
        tables["by_mean_value"] = _versus(caption, results.by_mean, lambda t: {f"Mean {trait}": _spans(t, 1)})
    if len(results.by_ratio.accuracy):
        caption = f"Accuracy by the ratio of the higher {trait} to the lower, in fifths of the pairs."
        tables["by_ratio"] = _versus(caption, results.by_ratio, lambda t: {"Ratio": _spans(t, 2)})
    if len(results.exclusions.accuracy):
        caption = "Accuracy with the exclusions applied, and with the excluded answers added back."
        tables["by_exclusions"] = _versus(caption, results.exclusions, lambda t: {"Exclusions": list(t["exclusions"])})
    return tables


def typeset_tables(results: Results, context: Context) -> dict[str, Typeset]:
    trait, hundredths = trait_name(results.evidence), partial(number, digits=2)
    tables, flow = _comparisons(results), _flow(results, context)
    tables["flow"] = Typeset("Participant flow.", {"Step": list(flow["step"])}, {"Count": _counts(flow["count"])})
    if len(t := results.regression):
        tables["regression"] = Typeset(
            f"Predicted against true {trait} on held-out photos, with 95% jackknife intervals over people.",
            {"Model": list(t["model"]), "Group": list(t["group"])},
            {
                "Photos": _counts(t["photos"]),
                "People": _counts(t["people"]),
                "Pearson r": _intervals(t, "r", "r", hundredths),
                "Mean absolute error": _intervals(t, "mae", "mae", hundredths),
            },
        )
    t = results.curves
    tables["curves"] = Typeset(
        f"The gap in {trait} at which the fitted curve reaches 75% right. Nothing is given beyond the gaps seen.",
        {"Contestant": _names(t["contestant"])},
        {
            "75% threshold": _intervals(t, "threshold", show=hundredths),
            "Sigma": list(map(hundredths, t["sigma"])),
            "Lapse rate": list(map(hundredths, t["lapse"])),
        }
        | ({"Note": list(t["note"])} if any(t["note"]) else {}),
    )
    rows = list(results.crowd.itertuples(index=False))
    tables["crowd"] = Typeset(
        "How people answered. Agreement and votes use pairs with several answers, and a tied vote counts half; its "
        f"interval allows for shared faces only. The spread uses participants with {MIN_ANSWERS_EACH} or more answers.",
        {"Measure": [MEASURES[row.measure][0] for row in rows]},
        {
            "Value": [
                _interval(row.value, row.ci_low, row.ci_high, hundredths if "alpha" in row.measure else points)
                for row in rows
            ],
            "Based on": [f"{row[4]:,} {MEASURES[row.measure][1]}" for row in rows],
        },
    )
    if len(t := results.shared_errors):
        tables["shared_errors"] = Typeset(
            "Whether people and a model err on the same pairs. Kappa is 0 if their errors are unrelated. "
            "Both find small gaps hard, which by itself makes it positive.",
            {"Model": list(t["model"])},
            {
                "Pairs it got right": _counts(t["right_pairs"]),
                "People on those, %": _intervals(t, "right_accuracy", "right"),
                "Pairs it got wrong": _counts(t["wrong_pairs"]),
                "People on these, %": _intervals(t, "wrong_accuracy", "wrong"),
                "Kappa": list(map(hundredths, t["kappa"])),
            },
        )
    if len(t := results.response_times):
        quartiles = {
            "Lower quartile": "lower_quartile_ms",
            "Median": "median_ms",
            "Upper quartile": "upper_quartile_ms",
        }
        tables["response_times"] = Typeset(
            "Response time in milliseconds.",
            {f"Gap in {trait}": _bins(t)},
            {label: _counts(t[name]) for label, name in {"Answers": "answers", **quartiles}.items()},
        )
    if len(t := results.audit):
        tables["audit"] = Typeset(
            f"How often a group’s member was ranked higher than someone of nearly the same {trait}; 50% is unbiased. "
            "The verdict rests on the linked p, Holm-corrected over the groups. The binomial p is the Face-to-BMI "
            "paper’s test, two-sided: it takes the pairs as independent, and so finds bias where there is none.",
            {
                "Group": [f"{group} against {other}" for group, other in zip(t["group"], t["against"], strict=True)],
                "Verdict": list(t["verdict"].replace("unknown", "too few people")),
            },
            {
                "Ranked higher": [f"{k:,g} of {n:,}" for k, n in zip(t["ranked_higher"], t["answers"], strict=True)],
                "Share, %": _intervals(t, "share"),
                "Effective size": _counts(t["effective_size"]),
                "Linked p": _p_values(t["p_holm"]),
                "Binomial p": _p_values(t["p_binomial"]),
            },
            _names(t["contestant"]),
        )
    return tables
