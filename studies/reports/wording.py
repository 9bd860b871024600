"""The report's sentences: the finding, the cautions and the methods."""

from importlib.metadata import version

import numpy as np
import pandas as pd

from studies.analysis.evidence import HUMANS, AuditEvidence
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.phrases import counted, listed
from studies.reports.context import Context, trait_name

BLANK = "–"
VERDICTS = {
    "better": "is better than an individual person",
    "worse": "is worse than an individual person",
    "equivalent": "is equivalent to an individual person",
    "inconclusive": "is not distinguishable from an individual person",
    "unknown": "cannot be compared with people on these answers",
}


def number(value: float, digits: int = 1, scale: float = 1, sign: str = "") -> str:
    if pd.isna(value):
        return BLANK
    return f"{round(value * scale, digits) + 0:{sign},.{digits}f}".replace("-", "−")


def points(fraction: float, sign: str = "") -> str:
    return number(fraction, 1, 100, sign)


def findings(results: Results) -> list[tuple[str, str]]:
    """A headline and its grounds for each model, or for people alone."""
    cells, contest = results.cells.accuracy, results.contest
    if contest.answers.empty:
        return [("There are no answers to score.", "")]
    overall = cells[(cells["category"] == POOLED) & cells["bin_low"].isna()].set_index("contestant")

    def scored(name: str) -> str:
        row = overall.loc[name]
        interval = f" (95% interval {points(row.ci_low)} to {points(row.ci_high)})"
        return f"{points(row.accuracy)}%{interval if pd.notna(row.ci_low) else ''}"

    people = f"People were right in {scored(HUMANS)} of {counted(len(contest.answers), 'answer')}"
    if results.verdicts.empty:
        return [(f"{people}.", "There is no model to compare them with.")]
    found = []
    for row in results.verdicts.itertuples():
        role = "exploratory" if row.model in results.evidence.exploratory else "primary" if row.primary else "secondary"
        subject = "The model" if row.model == "model" else f"The model “{row.model}”"
        if len(results.verdicts) > 1 or role == "exploratory":
            subject += f" ({role})"
        model = f"in {scored(row.model)} of {counted(len(contest.pairs), 'pair')}."
        grounds = f"{people}, and the model {model}" if row.primary else f"It was right {model}"
        found.append((f"{subject} {VERDICTS[row.verdict]}.", f"{grounds} {_difference(row)}"))
    return found


def _difference(row: pd.Series) -> str:
    lead = f"People minus the model is {points(row.difference, '+')} points"
    if row.verdict == "unknown":
        return f"{lead}, with no interval: every answer shares a participant or a pictured person with every other."
    level, inner = (f"{100 * share:.4g}%" for share in (row.level, 2 * row.level - 1))
    corrected = "" if row.primary else ", corrected for the number of models"
    text = f"{lead} ({level} interval {points(row.ci_low, '+')} to {points(row.ci_high, '+')}{corrected})."
    test = f"The {inner} interval, {points(row.equivalence_low, '+')} to {points(row.equivalence_high, '+')},"
    margin = f"the margin of ±{100 * row.margin:g} points"
    if row.verdict == "equivalent":
        detected = " The difference is detectable, but smaller than the margin." * bool(row.ci_low * row.ci_high > 0)
        return f"{text} {test} lies inside {margin}.{detected}"
    shown = ", so neither a difference nor equivalence is shown" if row.verdict == "inconclusive" else ""
    return f"{text} {test} does not lie inside {margin}{shown}."


def notes(results: Results, context: Context) -> list[str]:
    evidence, contest = results.evidence, results.contest
    found = list(context.notes)
    if left_out := [f"{count:,} {reason}" for reason, count in contest.left_out.items() if count]:
        found.append(f"Answers left out of every figure, for people and models alike: {listed(left_out)}.")
    if not evidence.has_people:
        found.append(
            "The table has no person column, so each photo was taken as its own person. If anyone appears "
            "in several, the intervals are too narrow and a model may have trained on the person it judges."
        )
    person = pd.factorize(evidence.items["person"])[0]
    paired = contest.pairs[["person_a", "person_b"]]
    if evidence.models and (seen := len(np.intersect1d(person[evidence.items["split"] == "train"], paired))):
        found.append(f"The training rows hold {seen:,} of the people in the pairs, which flatters a model.")
    if contest.categories and (unlabelled := (contest.pairs["category"] < 0).sum()):
        found.append(f"Counted under “all” only, for want of a {evidence.group}: {counted(unlabelled, 'pair')}.")
    if repeats := contest.answers.duplicated(["pair", "worker"]).sum():
        found.append(f"Given by someone who had already answered that pair, and kept: {counted(repeats, 'answer')}.")
    for model, ties in (contest.marks == 0.5).sum().items():
        if ties:
            found.append(f"“{model}” tied on {counted(ties, 'pair')}; a tie counts as half right.")
    return found + (_audit_notes(results, evidence.audit) if evidence.audit else [])


def _audit_notes(results: Results, audit: AuditEvidence) -> list[str]:
    if results.audit.empty:
        return [f"The audit of {audit.column} has no matched pair that a model predicts."]
    found, labels = [], results.evidence.groups[audit.column]
    judged = results.audit.groupby("contestant")["pairs"].sum().drop(HUMANS, errors="ignore")
    if len(judged) and (lost := len(audit.pairs) - judged.iloc[0]):
        found.append(f"Left out of the audit for want of a prediction: {counted(lost, 'matched pair')}.")
    matched = audit.pairs["item_a"].map(labels).value_counts()
    groups = sorted(set(labels.unique()) - {"", *results.audit["against"]})
    # Balance can cost an odd count its last pair.
    if short := [f"{name} ({matched.get(name, 0):,})" for name in groups if matched.get(name, 0) < audit.wanted - 1]:
        found.append(f"The audit could match fewer than the {audit.wanted:,} pairs wanted for {listed(short)}.")
    return found


def methods(results: Results, context: Context) -> list[str]:
    evidence, contest = results.evidence, results.contest
    edges, trait = evidence.bins.edges, trait_name(evidence)
    people = len(np.unique(contest.pairs[["person_a", "person_b"]]))
    text = [
        f"We analysed {counted(len(contest.answers), 'answer')} from "
        f"{counted(contest.answers['worker'].nunique(), 'participant')} to {counted(len(contest.pairs), 'pair')} "
        f"showing {counted(people, 'person', 'people') if evidence.has_people else counted(people, 'photo')}, "
        f"in {counted(len(edges) - 1, 'bin')} of the difference in {trait} from {edges[0]:g} to {edges[-1]:g}. "
        "Human accuracy is the share of individual answers that were right, not a majority vote.",
        "Intervals are 95% and treat answers as dependent when they share a participant or a pictured person, so "
        "they describe new participants judging new people: Wilson intervals on the effective sample size for "
        "accuracy, with Student's t overall and by category, and the normal quantile in bins.",
    ]
    if evidence.models:
        text.append(
            f"A model chose the photo with the higher predicted {trait}, and a tie counted half. The primary "
            f"comparison was people minus “{evidence.models[0]}”, answer by answer; equivalence required its 90% "
            f"interval to lie within ±{evidence.margin:g} points. Tests in bins were Holm-corrected."
        )
    if len(evidence.models) > 1:
        text.append(f"Verdicts on other models were Bonferroni-corrected for {len(evidence.models)} models.")
    if evidence.audit and len(results.audit):
        source = "held out" if evidence.audit.predictions is None else "cross-fitted over all rows"
        text.append(
            f"The bias audit used pairs that differ in {evidence.audit.column} and are under 1.0 apart in {trait}, "
            f"each group being the higher equally often, with predictions {source}."
        )
    text.append(f"The analysis was run with Pairlab {version('pairlab')}.")
    return [paragraph for paragraph in (context.design, " ".join(text)) if paragraph]
