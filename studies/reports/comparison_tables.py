"""Typeset tables that set contestants, conditions and groups against each other."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from studies.analysis.contrasts import Kind
from studies.analysis.evidence import HUMANS
from studies.analysis.results import Bands, Results
from studies.design.bins import POOLED
from studies.reports import findings
from studies.reports.context import Context, trait_name
from studies.reports.data_tables import difference_by_bin, people_minus_models
from studies.reports.numbers import contestant_name, number, points, signed_points, with_interval
from studies.reports.typeset import Columns, Typeset, bin_labels, counts, intervals, p_values
from studies.reports.wording import variant_name

KINDS = {
    Kind.PEOPLE_MODEL: "People against a model",
    Kind.CONDITIONS: "Condition against condition",
    Kind.PARTICIPANTS: "Groups of participants",
    Kind.MODELS: "Model against model",
    Kind.INTERACTION: "People’s lead over a model, in one condition against another",
}
Labels = Callable[[pd.DataFrame], Columns]


def _versus(
    caption: str, accuracy: pd.DataFrame, difference: pd.DataFrame, labels: Labels, within: str = ""
) -> Typeset:
    """People beside each model. Every entry lists its groups in the same order."""
    people, models = accuracy[accuracy["contestant"] == HUMANS], accuracy[accuracy["contestant"] != HUMANS]
    if len(models):
        beside = models[["contestant", "condition"]].drop_duplicates()["condition"]
        people = pd.concat([people[people["condition"] == condition] for condition in beside]).set_axis(models.index)
        # Beside a model that answered only some of the pairs, people's figure is for the same ones.
        difference = difference.set_axis(models.index)
        fewer = models["pairs"] < people["pairs"]
        on_these = {"pairs": models["pairs"], "answers": difference["answers"], "ci_low": np.nan, "ci_high": np.nan}
        people = people.mask(
            fewer, people.assign(accuracy=models["accuracy"] + difference["difference"], **on_these), axis=0
        )
    parts = [people["condition"], *([people[within]] if within else [])]
    if models["contestant"].nunique() > 1:
        parts.insert(0, models["contestant"])
    figures = {"Pairs": counts(people["pairs"]), "Answers": counts(people["answers"])}
    if "mean_gap" in people:
        figures["Mean gap"] = [number(gap) for gap in people["mean_gap"]]
    figures["People, %"] = intervals(people, "accuracy")
    if len(models):
        figures["Model, %"] = intervals(models, "accuracy")
        figures["People − model"] = intervals(difference, "difference", show=signed_points)
        if "p_holm" in difference and difference["bin_low"].notna().any():
            figures["Holm p"] = p_values(difference["p_holm"])
    return Typeset(caption, labels(people), figures, [": ".join(filter(None, row)) for row in zip(*parts, strict=True)])


def _by_cell(results: Results) -> dict[str, Typeset]:
    trait, differences = trait_name(results.evidence), difference_by_bin(results)

    def part(caption: str, *, binned: bool, categories: list[str], within: str = "") -> Typeset:
        accuracy, difference = (
            table[(table["bin_low"].notna() == binned) & table["category"].isin(categories)] if len(table) else table
            for table in (results.accuracy, differences)
        )
        if binned:
            return _versus(caption, accuracy, difference, lambda rows: {f"Gap in {trait}": bin_labels(rows)}, within)
        return _versus(caption, accuracy, difference, lambda rows: {"Category": list(rows["category"])})

    answered = [results.contest.categories[code] for code in results.contest.pairs["category"].unique() if code >= 0]
    tables = {
        "by_category": part(
            "Accuracy overall and by category. Brackets hold 95% intervals.",
            binned=False, categories=[POOLED, *answered],
        ),
        "by_bin": part(
            f"Accuracy by the gap in {trait}. Intervals hold for one bin at a time; p is corrected over the bins.",
            binned=True, categories=[POOLED],
        ),
    }  # fmt: skip
    if answered:
        caption = "Accuracy in every cell of the categories that have answers; p is corrected over a category’s bins."
        tables["by_cell"] = part(caption, binned=True, categories=answered, within="category")
    return tables


def _bands(caption: str, bands: Bands, heading: str, digits: int) -> Typeset:
    def medians(rows: pd.DataFrame) -> Columns:
        return {
            heading: [
                f"{number(row.median, digits)} ({number(row.low, digits)} to {number(row.high, digits)})"
                for row in rows.itertuples()
            ]
        }

    return _versus(caption, bands.accuracy, people_minus_models(bands.differences, []), medians)


def _overall(results: Results) -> Typeset:
    table = findings.overall(results)
    cells = pd.Series(intervals(table, "accuracy"), table.index).unstack(fill_value="–")
    cells = cells.reindex(index=[HUMANS, *results.evidence.models], columns=list(results.evidence.conditions))
    return Typeset(
        "Accuracy over all pairs, in percent. Brackets hold 95% intervals.",
        {"Contestant": list(map(contestant_name, cells.index))},
        {condition or "Accuracy": list(column) for condition, column in cells.items()},
    )


def _contrasts(results: Results) -> Typeset:
    verdicts = findings.leading(results)
    labels, outcomes = [findings.full_label(verdict.contrast) for verdict in verdicts], []
    for verdict in verdicts:
        outcome = (
            "a model hardly judged" if findings.has_habit(results, verdict.contrast) else findings.outcome(verdict)
        )
        outcomes.append(f"{outcome} (primary)" if verdict.primary else outcome)
    rest = "" if len(verdicts) == len(results.verdicts) else f" These are {len(verdicts)} of {len(results.verdicts)}."
    return Typeset(
        "Contrasts over all pairs, in points. All but the primary interval are widened for the number of contrasts "
        "of their kind. “Detectable” is the true difference that one uncorrected test would find with 80% power."
        f"{rest} contrasts.csv has every one, by category and by bin too.",
        {"Contrast": labels, "Verdict": outcomes},
        {
            "Pairs": counts(each.pairs for each in verdicts),
            "Difference": [with_interval(e.difference, e.ci_low, e.ci_high, signed_points) for e in verdicts],
            "Detectable": [points(each.detectable) for each in verdicts],
        },
        [KINDS[each.contrast.kind] for each in verdicts],
    )


def _exclusions(results: Results, context: Context) -> Typeset:
    """People in the primary contrast's condition, and that contrast."""
    accuracy, verdicts = results.exclusions.accuracy, results.exclusions.primary.values()
    condition = results.primary.contrast.terms[0][1].condition if results.primary else results.evidence.conditions[0]
    people = accuracy[(accuracy["contestant"] == HUMANS) & (accuracy["condition"] == condition)]
    figures = {"Answers": counts(people["answers"]), "People, %": intervals(people, "accuracy")}
    if results.primary:
        differences = [with_interval(e.difference, e.ci_low, e.ci_high, signed_points) for e in verdicts]
        figures[findings.full_label(results.primary.contrast)] = differences
        figures["Verdict"] = [findings.outcome(each) for each in verdicts]
    where = f" People’s answers are those in “{condition}”." if condition else ""
    return Typeset(
        "The result with and without each exclusion rule. Lifting a rule brings back the sittings that no other rule "
        f"excludes.{where}",
        {"Exclusions": [variant_name(variant, context) for variant in people["exclusions"]]},
        figures,
    )


def comparison_tables(results: Results, context: Context) -> dict[str, Typeset]:
    trait, tables = trait_name(results.evidence), _by_cell(results)
    if len(results.contest.entries) > 4:
        tables["overall"] = _overall(results)
    if results.verdicts:
        tables["contrasts"] = _contrasts(results)
    if len(results.by_mean.accuracy):
        caption = (
            f"Accuracy by the pair’s mean {trait}. The fifths are ranked among pairs of like gap, so they overlap."
        )
        tables["by_mean_value"] = _bands(caption, results.by_mean, f"Mean {trait}: median (range)", 1)
    if len(results.by_ratio.accuracy):
        caption = f"Accuracy by the ratio of the higher {trait} to the lower, which is another measure of the gap."
        tables["by_ratio"] = _bands(caption, results.by_ratio, "Ratio: median (range)", 2)
    if len(results.exclusions.accuracy):
        tables["by_exclusions"] = _exclusions(results, context)
    return tables
