"""The report's cautions and notes, and the methods of its analysis."""

from importlib.metadata import version

import numpy as np
import pandas as pd

from studies.analysis.contrasts import Kind
from studies.analysis.curves import levels_off
from studies.analysis.evidence import HUMANS, AuditEvidence
from studies.analysis.exclusions import APPLIED, IGNORED
from studies.analysis.results import Results
from studies.analysis.scale import MIN_PAIRS_PER_PHOTO, MIN_RELIABILITY, PRIOR_SD
from studies.phrases import counted, listed
from studies.reports.context import Context, trait_name
from studies.reports.findings import claim, difference, habit, outcome, overall
from studies.reports.numbers import hundredths, number, points, sentence, the_model

MUCH_LEFT_OUT = 0.05
MOSTLY_GUESSES = 0.3
ENOUGH_FOR_BINS = 20  # Participants. With fewer, the normal quantile is well short of Student's.
REFUSAL_RULES = {"half": "counted as half right", "wrong": "counted as wrong", "left-out": "was left out"}


def variant_name(variant: str, context: Context) -> str:
    rule = variant.removeprefix("without ")
    names = {APPLIED: "All rules applied", IGNORED: "No exclusions"}
    return names.get(variant) or f"Without the rule “{context.rules.get(rule, rule)}”"


def _in_primary(results: Results) -> set[str]:
    if len(results.evidence.models) <= 2:
        return set(results.evidence.models)
    return {entry.contestant for _, entry in results.primary.contrast.terms} if results.primary else set()


def _left_out(results: Results, *, much: bool) -> list[str]:
    counts = results.contest.left_out
    if not sum(counts.values()) or much != (sum(counts.values()) > MUCH_LEFT_OUT * len(results.evidence.answers)):
        return []
    reasons = listed([f"{count:,} {reason}" for reason, count in counts.items() if count])
    return [f"Answers left out of every figure, for people and models alike: {reasons}."]


def _exclusions_matter(results: Results, context: Context) -> list[str]:
    verdicts = results.exclusions.primary
    changed = [name for name, each in verdicts.items() if outcome(each) != outcome(verdicts[APPLIED])]
    if not changed:
        return []
    name = changed[-1]
    how = "With the excluded answers added back" if name == IGNORED else variant_name(name, context)
    return [
        f"The exclusions change the verdict. {how}, {claim(results, verdicts[name])}: {difference(verdicts[name])}."
    ]


def _habits(results: Results) -> list[str]:
    found: dict[str, str] = {}
    in_headline = {entry for _, entry in results.primary.contrast.terms} if results.primary else set()
    for entry in results.contest.replies:
        if (did := habit(results, entry.contestant, entry.condition)) and entry not in in_headline:
            where = f" in “{entry.condition}”" if entry.condition else ""
            text = f"{the_model(entry.contestant)} {did}{where}, so its accuracy says little of what it can see"
            found.setdefault(entry.contestant, sentence(text))
    return list(found.values())


def _partial_models(results: Results) -> list[str]:
    found = [
        f"Nothing says which condition {the_model(model)} saw, so its one result is set beside people in each. Where "
        "their pictures differed from its own, that is no fair contest: give its file a `condition` column."
        for model in results.evidence.unconditioned_models
    ]
    pairs = overall(results)["pairs"]
    for model in results.evidence.answering_models:
        if (own := pairs[model].sum()) < (every := pairs[HUMANS][pairs[model].index].sum()):
            scored = f"{the_model(model)} is scored on {own:,} of the {every:,} pairs"
            found.append(sentence(f"{scored}, and is compared with others on those alone"))
    return found


def cautions(results: Results, context: Context) -> list[str]:
    """What a reader who stops at the first screen must know."""
    evidence, contest = results.evidence, results.contest
    found = [*_exclusions_matter(results, context), *context.cautions, *_habits(results)]
    found += [text for model, text in context.model_cautions.items() if model in _in_primary(results)]
    found += [*_partial_models(results), *_left_out(results, much=True)]
    if not evidence.has_people:
        found.append(
            "The table has no person column, so each photo was taken as its own person. If anyone appears "
            "in several, the intervals are too narrow and a model may have trained on the person it judges."
        )
    if 1 < (fewest := contest.answers.groupby("condition")["worker"].nunique().min()) < ENOUGH_FOR_BINS:
        where = " in a condition" if len(evidence.conditions) > 1 else ""
        found.append(
            f"With only {fewest} participants{where}, the intervals of bins are too narrow to describe new "
            "participants. The overall interval allows for their number, and so can be the wider."
        )
    person = pd.factorize(evidence.items["person"])[0]
    paired = contest.pairs[["person_a", "person_b"]]
    if len(evidence.predictions) and (seen := len(np.intersect1d(person[evidence.items["split"] == "train"], paired))):
        found.append(f"The training rows hold {seen:,} of the people in the pairs, which flatters a model.")
    return found


def notes(results: Results, context: Context) -> list[str]:
    evidence, contest = results.evidence, results.contest
    found = [text for model, text in context.model_cautions.items() if model not in _in_primary(results)]
    found += [*context.notes, *_left_out(results, much=False)]
    if contest.categories and (unlabelled := (contest.pairs["category"] < 0).sum()):
        found.append(f"Counted under “all” only, for want of a {evidence.group}: {counted(unlabelled, 'pair')}.")
    if repeats := len(contest.answers) - sum(map(len, contest.first_answers.values())):
        found.append(f"Given by someone who had already answered that pair, and kept: {counted(repeats, 'answer')}.")
    if evidence.participants_by and (ungrouped := (contest.answers["participant_group"] == "").sum()):
        found.append(f"In no group of participants, for want of a reply: {counted(ungrouped, 'answer')}.")
    for model in evidence.models:
        entries = [entry for entry in contest.replies if entry.contestant == model]
        if absent := [f"“{name}”" for name in evidence.conditions if name not in {e.condition for e in entries}]:
            found.append(f"“{model}” has nothing for {listed(absent)}, and is compared in the other conditions only.")
        if model not in evidence.answering_models and (
            ties := sum((contest.marks(e).score == 0.5).sum() for e in entries)
        ):
            found.append(f"“{model}” tied on {counted(ties, 'pair')}; a tie counts as half right.")
    if len(results.model_behaviour):
        for model, count in results.model_behaviour.groupby("model", sort=False)["pairs_in_one_order"].max().items():
            if count:
                found.append(
                    f"“{model}” had {counted(count, 'pair')} in one order only, where a liking for a side counts."
                )
    for fit in results.curves[results.curves["contestant"] == HUMANS].itertuples():
        if fit.lapse > MOSTLY_GUESSES and levels_off(fit.sigma, contest.pairs["gap"].to_numpy()):
            where = f" in “{fit.condition}”" if fit.condition else ""
            found.append(
                f"People’s fitted curve{where} levels off at {points(1 - fit.lapse / 2)}% (a lapse rate of "
                f"{hundredths(fit.lapse)}): even the widest gaps are often answered wrongly."
            )
    return found + (_audit_notes(results, evidence.audit) if evidence.audit else [])


def _audit_notes(results: Results, audit: AuditEvidence) -> list[str]:
    if results.audit.empty:
        return [f"The audit of {audit.column} has no matched pair that a model predicts or answered."]
    evidence, found = results.evidence, []
    labels = evidence.groups[audit.column]
    if absent := [f"“{name}”" for name in evidence.answering_models if name not in set(results.audit["contestant"])]:
        found.append(f"Not in the audit, having chosen a photo in none of its pairs: {listed(absent)}.")
    predicting = results.audit[~results.audit["contestant"].isin([HUMANS, *evidence.answering_models])]
    judged = predicting.groupby(["contestant", "condition"])["pairs"].sum()
    if len(judged) and (lost := len(audit.pairs) - judged.iloc[0]):
        found.append(f"Left out of the audit for want of a prediction: {counted(lost, 'matched pair')}.")
    matched = audit.pairs["item_a"].map(labels).value_counts()
    groups = sorted(set(labels.unique()) - {"", *results.audit["against"]})
    # Balance can cost an odd count its last pair.
    if short := [f"{name} ({matched.get(name, 0):,})" for name in groups if matched.get(name, 0) < audit.wanted - 1]:
        found.append(f"The audit could match fewer than the {audit.wanted:,} pairs wanted for {listed(short)}.")
    return found


def sparse_scale(results: Results) -> str:
    summary = results.perception.summary
    sparse = summary[summary["too_sparse"] & (summary["contestant"] == HUMANS)] if len(summary) else summary
    if sparse.empty:
        return ""
    return (
        f"This design is too sparse for a perceived scale, so people’s r understates what they see and is no fair "
        f"match for a model’s. A typical photo is in {counted(sparse['pairs_per_photo'].min(), 'pair')}, and the "
        f"reliability is {hundredths(sparse['reliability'].min())}; a scale needs at least {MIN_PAIRS_PER_PHOTO} and "
        f"{MIN_RELIABILITY}."
    )


def materials(results: Results) -> list[str]:
    """The photos in the pairs, and how the pairs stand on the table's other columns."""
    if results.contest.pairs.empty:
        return []
    shown, trait = results.distribution.set_index("set").loc["in the pairs"], trait_name(results.evidence)
    found = [
        f"The pairs show {counted(shown.photos, 'photo')}, with {trait} from {number(shown['min'])} to "
        f"{number(shown['max'])} (mean {number(shown['mean'])}, SD {number(shown.sd)})."
    ]
    for row in results.balance.sort_values("differ", ascending=False).head(3).itertuples():
        if pd.notna(row.label):
            found.append(
                f"In {row.column}, {row.share:.0%} of the pairs set “{row.label}” against “{row.against}”, and "
                f"“{row.label}” has the higher {trait} in {row.label_higher:.0%} of those."
            )
    return found


def methods(results: Results, context: Context) -> list[str]:
    evidence, contest = results.evidence, results.contest
    edges, trait = evidence.bins.edges, trait_name(evidence)
    people = len(np.unique(contest.pairs[["person_a", "person_b"]]))
    conditions = f" and {len(evidence.conditions)} conditions" if len(evidence.conditions) > 1 else ""
    text = [
        f"We analysed {counted(len(contest.answers), 'answer')} from "
        f"{counted(contest.answers['worker'].nunique(), 'participant')} to {counted(len(contest.pairs), 'pair')} "
        f"showing {counted(people, 'person', 'people') if evidence.has_people else counted(people, 'photo')}, "
        f"in {counted(len(edges) - 1, 'bin')} of the difference in {trait} from {edges[0]:g} to {edges[-1]:g}"
        f"{conditions}. Human accuracy is the share of individual answers that were right, not a majority vote, "
        "with each pair weighted equally however many answers it had.",
        "Intervals are 95% and treat answers as dependent when they share a participant or a pictured person, so "
        "they describe new participants judging new people: Wilson intervals on the effective sample size for "
        "accuracy, with Student's t overall and by category, and the normal quantile in bins.",
    ]
    if len(evidence.predictions):
        text.append(
            f"A model that predicts {trait} chose the photo with the higher prediction, and a tie counted half."
        )
    if evidence.answering_models:
        text.append(
            "A model that answers pairs scored the mean of its replies to each pair. A refusal or an unreadable reply "
            f"{REFUSAL_RULES[evidence.refusals]}."
        )
    if results.verdicts:
        text.append(
            "Each contrast is on the pairs that both sides answered. Equivalence required its 90% interval to lie "
            f"within ±{evidence.margin:g} points. Tests in categories and bins were Holm-corrected."
        )
    if results.primary:
        text.append(f"The primary contrast was {results.primary.contrast.in_words()}.")
    if any(not verdict.primary for verdict in results.verdicts):
        text.append("Verdicts on other contrasts were Bonferroni-corrected over the contrasts of their kind.")
    if any(verdict.contrast.kind == Kind.PARTICIPANTS for verdict in results.verdicts):
        text.append(f"Participants were grouped by “{evidence.participants_by}”, which was observed and not assigned.")
    if len(results.perception.scale):
        text.append(
            f"The perceived scale is a Bradley–Terry fit with a normal prior (SD {PRIOR_SD:g}), and its reliability is "
            "split-half over pairs."
        )
    if evidence.audit and len(results.audit):
        source = "held out" if evidence.audit.predictions is None else "cross-fitted over all rows"
        text.append(
            f"The bias audit used pairs that differ in {evidence.audit.column} and are under 1.0 apart in {trait}, "
            f"each group being the higher equally often. Any predictions were {source}."
        )
    text.append(f"The analysis was run with Pairlab {version('pairlab')}.")
    return [*context.design, " ".join(text)]
