"""What the report says first: the primary contrast's verdict, and those that stand beside it."""

from dataclasses import dataclass

import pandas as pd

from studies.analysis.audit import TOO_LITTLE
from studies.analysis.contest import Entry
from studies.analysis.contrasts import Contrast, Kind, Verdict
from studies.analysis.evidence import HUMANS
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.phrases import counted
from studies.reports.numbers import contestant_name, points, sentence, signed_points, the_model

MOST_SHOWN_WHOLE = 16
UNDECIDED = ("inconclusive", "unknown")


@dataclass(frozen=True)
class Finding:
    headline: str
    grounds: str = ""


def overall(results: Results) -> pd.DataFrame:
    """Each entry's accuracy over all pairs, by contestant and condition."""
    table = results.accuracy
    return table[(table["category"] == POOLED) & table["bin_low"].isna()].set_index(["contestant", "condition"])


def label(contrast: Contrast) -> str:
    """Short, for a figure's axis."""
    return f"{'People' if contrast.first == HUMANS else contrast.first} − {contrast.second}"


def full_label(contrast: Contrast) -> str:
    """For a table, with what is held fixed."""
    if contrast.kind == Kind.INTERACTION:
        return f"People’s lead over {contrast.contestant}: {label(contrast)}"
    whose = f"{contestant_name(contrast.contestant)}: " if contrast.kind == Kind.CONDITIONS else ""
    return f"{whose}{label(contrast)}" + (f", in {contrast.condition}" if contrast.condition else "")


def outcome(verdict: Verdict) -> str:
    """For a table's cell."""
    if verdict.outcome in UNDECIDED:
        return TOO_LITTLE
    if verdict.outcome == "equivalent":
        return verdict.outcome
    side = verdict.contrast.first if verdict.outcome == "higher" else verdict.contrast.second
    if verdict.contrast.kind in (Kind.CONDITIONS, Kind.INTERACTION):
        return f"higher in {side}"
    return "people are higher" if side == HUMANS else f"{side} is higher"


def leading(results: Results) -> list[Verdict]:
    """All the verdicts or, of many, those that depart from the first model and condition in one respect only."""
    evidence = results.evidence
    # Across conditions, a model that was given only once can only repeat what people's contrast says.
    telling = [
        each
        for each in results.verdicts
        if each.primary or each.contrast.contestant not in evidence.unconditioned_models
    ]
    if len(telling) <= MOST_SHOWN_WHOLE:
        return telling
    usual = {HUMANS, *evidence.models[:1], evidence.conditions[0], *results.contest.participant_groups}
    return [verdict for verdict in telling if verdict.primary or len(set(verdict.contrast.names) - usual) <= 1]


def habit(results: Results, model: str, condition: str) -> str:
    """What a model did in place of judging the photos, or ""."""
    for row in results.model_behaviour.itertuples():
        if (row.model, row.condition) == (model, condition) and row.habit:
            if row.habit == "declines":
                silent = f"{row.refusals + row.unreadable:,} of {row.replies:,} replies"
                return f"declined, or gave no readable answer, in {silent}"
            chosen = f"{max(row.lefts, row.rights):,} of its {row.lefts + row.rights:,} choices"
            return f"took the photo on the {row.habit} in {chosen}"
    return ""


def has_habit(results: Results, contrast: Contrast) -> bool:
    return any(habit(results, entry.contestant, entry.condition) for _, entry in contrast.terms)


def _within(condition: str) -> str:
    return f" in the “{condition}” condition" if condition else ""


def _model(results: Results, name: str) -> str:
    roles = {
        "exploratory": results.evidence.exploratory,
        "not run for each condition": results.evidence.unconditioned_models,
    }
    return " ".join([the_model(name), *(f"({role})" for role, models in roles.items() if name in models)])


def claim(results: Results, verdict: Verdict) -> str:
    """The verdict as a clause."""
    contrast = verdict.contrast
    first, second, where = f"“{contrast.first}”", f"“{contrast.second}”", _within(contrast.condition)
    # The words for the outcome go between `before` and `after`.
    words = {"higher": "better than", "lower": "worse than", "equivalent": "equivalent to"}
    undecided = "better or worse than"
    match contrast.kind:
        case Kind.PEOPLE_MODEL:
            before, after = f"{_model(results, contrast.second)} is", f"an individual person{where}"
            words |= {"higher": "worse than", "lower": "better than"}
        case Kind.MODELS:
            before, after = f"{_model(results, contrast.first)} is", f"{_model(results, contrast.second)}{where}"
        case Kind.PARTICIPANTS:
            before, after = f"the group {first} is", f"the group {second}{where}"
        case Kind.CONDITIONS:
            who = "people do" if contrast.contestant == HUMANS else f"{_model(results, contrast.contestant)} does"
            before, after = who, f"in {second}"
            words = {"higher": f"better in {first} than", "lower": f"worse in {first} than"}
            words["equivalent"], undecided = f"as well in {first} as", f"better or worse in {first} than"
        case Kind.INTERACTION:
            before, after = f"going from {first} to {second} costs people", _model(results, contrast.contestant)
            words = {"higher": "more than", "lower": "less than", "equivalent": "as much as"}
            undecided = "more or less than"
    if verdict.outcome in UNDECIDED:
        return f"there is {TOO_LITTLE} whether {before} {undecided} {after}"
    return f"{before} {words[verdict.outcome]} {after}"


def _headline(results: Results, verdict: Verdict) -> str:
    for _, entry in verdict.contrast.terms:
        if did := habit(results, entry.contestant, entry.condition):
            return sentence(
                f"{_model(results, entry.contestant)} hardly judged the photos{_within(entry.condition)}: it {did}"
            )
    return sentence(claim(results, verdict))


def _scored(results: Results, entry: Entry, value: float, pairs: int) -> str:
    """An entry's own interval belongs beside a contrast's figure only if they are on the same pairs."""
    row = overall(results).loc[entry.contestant, entry.condition]
    if entry.participants or row.pairs != pairs or pd.isna(row.ci_low):
        return f"{points(value)}%"
    return f"{points(value)}% (95% interval {points(row.ci_low)} to {points(row.ci_high)})"


def _sides(results: Results, verdict: Verdict) -> str:
    contrast, pairs = verdict.contrast, counted(verdict.pairs, "pair")
    if contrast.kind == Kind.INTERACTION:
        return (
            f"On {pairs}, people minus the model was {signed_points(verdict.first_value)} points in "
            f"“{contrast.first}” and {signed_points(verdict.second_value)} in “{contrast.second}”."
        )
    (_, one), (_, other) = contrast.terms
    first = _scored(results, one, verdict.first_value, verdict.pairs)
    second = _scored(results, other, verdict.second_value, verdict.pairs)
    if contrast.kind == Kind.PEOPLE_MODEL:
        return f"On {pairs}, people’s accuracy was {first}, and the model’s {second}."
    return f"On {pairs}, accuracy was {first} for “{contrast.first}”, and {second} for “{contrast.second}”."


def difference(verdict: Verdict) -> str:
    level = f"{100 * verdict.level:.4g}% interval {signed_points(verdict.ci_low)} to {signed_points(verdict.ci_high)}"
    return f"{signed_points(verdict.difference)} points" + (f" ({level})" if verdict.outcome != "unknown" else "")


def _grounds(results: Results, verdict: Verdict) -> str:
    if not verdict.pairs:
        return "No pair was answered by both."
    name = "People minus the model" if verdict.contrast.kind == Kind.PEOPLE_MODEL else "The difference"
    text = f"{_sides(results, verdict)} {name} is {difference(verdict)}"
    if verdict.outcome == "unknown":
        return f"{text}. They cannot be compared: too few participants or pictured people stand behind an interval."
    inner = f"{signed_points(verdict.equivalence_low)} to {signed_points(verdict.equivalence_high)}"
    test, margin = f"The {100 * (2 * verdict.level - 1):.4g}% interval, {inner},", f"±{100 * verdict.margin:g} points"
    if verdict.outcome == "inconclusive":
        return (
            f"{text}. That shows neither a difference nor equivalence within {margin}. A study like this one can be "
            f"expected to detect {points(verdict.detectable)} points or more."
        )
    if verdict.outcome != "equivalent":
        return f"{text}."
    if verdict.ci_low * verdict.ci_high > 0:
        return f"{text}. {test} lies inside the margin of {margin}. The difference is detectable, but smaller."
    return f"{text}. {test} lies inside the margin of {margin}."


def main_finding(results: Results) -> Finding:
    if results.contest.answers.empty:
        return Finding("There are no answers to score.")
    if results.primary:
        return Finding(_headline(results, results.primary), _grounds(results, results.primary))
    condition = next(name for name, answers in results.contest.people.items() if len(answers))
    row = overall(results).loc[HUMANS, condition]
    scored = _scored(results, Entry(HUMANS, condition), row.accuracy, row.pairs)
    basis = f"That is over {counted(row.answers, 'answer')} to {counted(row.pairs, 'pair')}."
    missing = "No contrast here is primary." if results.verdicts else "There is no model to compare them with."
    return Finding(f"People’s accuracy{_within(condition)} was {scored}.", f"{basis} {missing}")


def other_findings(results: Results, most: int = 3) -> list[Finding]:
    """Those that are decided come first, and among them each kind of contrast takes its turn."""
    others = [verdict for verdict in leading(results) if not verdict.primary and verdict.pairs]

    def rank(verdict: Verdict) -> tuple[bool, int]:
        undecided = verdict.outcome in UNDECIDED
        alike = [
            each
            for each in others
            if each.contrast.kind == verdict.contrast.kind and (each.outcome in UNDECIDED) == undecided
        ]
        return undecided, alike.index(verdict)

    # A model's habit is among the cautions, and its contrasts would only repeat that.
    judged = [each for each in others if not has_habit(results, each.contrast)]
    return [
        Finding(sentence(claim(results, verdict)), f"The difference is {difference(verdict)}.")
        for verdict in sorted(judged, key=rank)[:most]
    ]
