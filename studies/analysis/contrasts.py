"""Every comparison is a contrast: one set of answers minus another, on the pairs that both answered."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from itertools import combinations

import numpy as np
import pandas as pd

from studies.analysis.accuracy import stack
from studies.analysis.contest import Contest, Entry
from studies.analysis.divisions import Division
from studies.analysis.evidence import HUMANS
from studies.analysis.intervals import ALPHA, Estimate, Grouping, holm
from studies.design.bins import MAX_GROUPS, POOLED
from studies.errors import Refusal

NO_PRIMARY = "none"
COLUMNS = [
    "kind",
    "first",
    "second",
    "category",
    "bin_low",
    "bin_high",
    "pairs",
    "difference",
    "ci_low",
    "ci_high",
    "p",
]


class Kind(StrEnum):
    PEOPLE_MODEL = "people-model"
    CONDITIONS = "conditions"
    PARTICIPANTS = "participants"
    MODELS = "models"
    INTERACTION = "interaction"


NEEDS = {
    Kind.PEOPLE_MODEL: "a model",
    Kind.CONDITIONS: "two conditions",
    Kind.PARTICIPANTS: "two groups of participants",
    Kind.MODELS: "two models",
    Kind.INTERACTION: "a model and two conditions",
}


@dataclass(frozen=True)
class Contrast:
    """`first` minus `second`. They name contestants, conditions or groups; the other two say what is held fixed.

    An interaction is people's lead over the `contestant` in the first condition, minus their lead in the second.
    """

    kind: Kind
    first: str
    second: str
    contestant: str = ""
    condition: str = ""

    @property
    def terms(self) -> list[tuple[int, Entry]]:
        def side(name: str) -> list[tuple[int, Entry]]:
            match self.kind:
                case Kind.CONDITIONS:
                    return [(1, Entry(self.contestant, name))]
                case Kind.INTERACTION:
                    return [(1, Entry(HUMANS, name)), (-1, Entry(self.contestant, name))]
                case Kind.PARTICIPANTS:
                    return [(1, Entry(HUMANS, self.condition, name))]
            return [(1, Entry(name, self.condition))]

        return [*side(self.first), *((-sign, entry) for sign, entry in side(self.second))]

    @property
    def names(self) -> list[str]:
        return [name for name in (self.first, self.second, self.contestant, self.condition) if name]

    def __str__(self) -> str:
        """As `choose` reads it."""
        return f"{self.kind}: {', '.join(name for name in self.names if name != HUMANS)}"

    def in_words(self) -> str:
        first, second = f"“{self.first}”", f"“{self.second}”"
        whose = "people" if self.contestant == HUMANS else f"“{self.contestant}”"
        words = {
            Kind.PEOPLE_MODEL: f"the accuracy of individual people minus that of {second}",
            Kind.CONDITIONS: f"the accuracy of {whose} in {first} minus that in {second}",
            Kind.PARTICIPANTS: f"the accuracy of participants in the group {first} minus that of {second}",
            Kind.MODELS: f"the accuracy of {first} minus that of {second}",
            Kind.INTERACTION: f"people’s lead over {whose} in {first} minus their lead in {second}",
        }
        return words[self.kind] + (f", in the “{self.condition}” condition" if self.condition else "")

    def estimate(self, contest: Contest, grouping: Grouping | None = None) -> Estimate:
        return contest.links.contrast([(sign, contest.marks(entry)) for sign, entry in self.terms], grouping)


def possible(entries: Sequence[Entry], participant_groups: Sequence[str] = ()) -> list[Contrast]:
    """Every contrast that these sets of answers allow, kind by kind, and in their order within a kind."""
    if len(participant_groups) > MAX_GROUPS:
        raise Refusal(
            f"The participants fall into {len(participant_groups):,} groups, and {MAX_GROUPS} at most can be compared. "
            "Choose a question or a column with fewer different answers."
        )
    models = [entry for entry in entries if entry.contestant != HUMANS]
    across = [(a, b) for a, b in combinations(entries, 2) if a.contestant == b.contestant]
    return [
        *(Contrast(Kind.PEOPLE_MODEL, HUMANS, model.contestant, condition=model.condition) for model in models),
        *(Contrast(Kind.CONDITIONS, a.condition, b.condition, a.contestant) for a, b in across),
        *(
            Contrast(Kind.PARTICIPANTS, first, second, HUMANS, people.condition)
            for people in entries
            if people.contestant == HUMANS
            for first, second in combinations(participant_groups, 2)
        ),
        *(
            Contrast(Kind.MODELS, a.contestant, b.contestant, condition=a.condition)
            for a, b in combinations(models, 2)
            if a.condition == b.condition
        ),
        *(Contrast(Kind.INTERACTION, a.condition, b.condition, a.contestant) for a, b in across if a in models),
    ]


def _words(text: str) -> set[str]:
    return {word.strip().casefold() for word in text.split(",")} - {""}


def kind_of(text: str) -> Kind:
    if (kind := text.partition(":")[0].strip().casefold()) not in NEEDS:
        raise Refusal(f"The primary contrast “{text}” should start with one of: {', '.join(Kind)}.")
    return Kind(kind)


def choose(contrasts: Sequence[Contrast], text: str) -> Contrast | None:
    """The first contrast that fits “KIND” or “KIND: NAME, NAME”. With no text, it is the first of all."""
    if text.strip().casefold() == NO_PRIMARY:
        return None
    if not text.strip():
        return next(iter(contrasts), None)
    kind, names = kind_of(text), text.partition(":")[2]
    if not (of_kind := [contrast for contrast in contrasts if contrast.kind == kind]):
        raise Refusal(f"The primary contrast “{text}” needs {NEEDS[kind]}.")
    for contrast in of_kind:
        if _words(names) <= _words(",".join(contrast.names)):
            return contrast
    raise Refusal(f"There is no contrast “{text}”. Those of its kind are: {'; '.join(map(str, of_kind[:10]))}.")


def _figures(estimate: Estimate) -> dict[str, np.ndarray]:
    interval = estimate.difference_interval()
    return {
        "pairs": estimate.pairs.astype(int),
        "difference": estimate.mean,
        "ci_low": interval.low,
        "ci_high": interval.high,
        "p": estimate.difference_p(),
        "answers": estimate.rows.astype(int),
    }


def differences(contest: Contest, contrasts: Sequence[Contrast], division: Division) -> pd.DataFrame:
    return stack(
        pd.DataFrame({**asdict(each), **division.keys, **_figures(each.estimate(contest, division.grouping))})
        for each in contrasts
    )


@dataclass(frozen=True)
class Verdict:
    """How a contrast stands over all its pairs, at a level of confidence that allows for its family.

    `outcome` is higher or lower (of the first against the second), equivalent, inconclusive, or unknown where there
    is no interval.
    """

    contrast: Contrast
    primary: bool
    outcome: str
    pairs: int
    first_value: float
    second_value: float
    difference: float
    level: float
    ci_low: float
    ci_high: float
    equivalence_low: float
    equivalence_high: float
    margin: float
    detectable: float


@dataclass(frozen=True)
class Tests:
    """A study's contrasts, and the rules that they are judged by."""

    contrasts: list[Contrast]
    primary: Contrast | None
    margin: float  # a fraction

    def family(self, contrast: Contrast) -> int:
        """All but the primary contrast get Bonferroni's correction over the contrasts of their kind.

        Between conditions, people's contrasts are one family and the models' another.
        """
        kin = (each for each in self.contrasts if each.kind == contrast.kind)
        of_people = contrast.contestant == HUMANS
        return 1 if contrast == self.primary else sum((each.contestant == HUMANS) == of_people for each in kin)

    def judge(self, contrast: Contrast, estimate: Estimate) -> Verdict:
        """On the estimate's first group. Equivalence comes first: the margin says what is too small to matter."""
        alpha = ALPHA / self.family(contrast)
        low, high = (float(end[0]) for end in estimate.difference_interval(alpha))
        inner_low, inner_high = (float(end[0]) for end in estimate.difference_interval(2 * alpha))
        if np.isnan(low):
            outcome = "unknown"
        elif -self.margin < inner_low and inner_high < self.margin:
            outcome = "equivalent"
        else:
            outcome = "higher" if low > 0 else "lower" if high < 0 else "inconclusive"
        first_value, second_value = (float(values[0]) for values in _sides(estimate))
        return Verdict(
            contrast, contrast == self.primary, outcome, int(estimate.pairs[0]), first_value, second_value,
            float(estimate.mean[0]), 1 - alpha, low, high, inner_low, inner_high, self.margin,
            float(estimate.detectable()[0]),
        )  # fmt: skip

    def run(self, contest: Contest, cells: Division) -> tuple[pd.DataFrame, list[Verdict]]:
        """The table behind contrasts.csv, and each contrast's verdict."""
        keys, tables, verdicts = cells.keys, [], []
        binned, pooled = keys["bin_low"].notna().to_numpy(), (keys["category"] == POOLED).to_numpy()
        # Holm's correction runs over the categories, and over the bins of each category.
        families = [~binned & ~pooled, *(binned & (keys["category"] == name) for name in keys["category"].unique())]
        for contrast in self.contrasts:
            estimate = contrast.estimate(contest, cells.grouping)
            figures, verdict = _figures(estimate), self.judge(contrast, estimate)
            corrected = np.minimum(1, figures["p"] * self.family(contrast))
            for members in families:
                corrected[members] = holm(figures["p"][members])
            first_value, second_value = _sides(estimate)
            further = {
                "p_corrected": corrected,
                "detectable": estimate.detectable(),
                "first_value": first_value,
                "second_value": second_value,
                "primary": verdict.primary & pooled & ~binned,
                "verdict": np.where(pooled & ~binned, verdict.outcome, ""),
            }
            tables.append(pd.DataFrame({**asdict(contrast), **keys, **figures, **further}))
            verdicts.append(verdict)
        more = ["p_corrected", "detectable", "first_value", "second_value", "answers", "primary", "verdict"]
        return stack(tables).reindex(columns=[*COLUMNS, *more, "contestant", "condition"]), verdicts


def _sides(estimate: Estimate) -> list[np.ndarray]:
    """The two figures that are subtracted: accuracies or, in an interaction, people's leads over the model."""
    if len(estimate.parts) == 2:
        return estimate.parts
    people_first, model_first, people_second, model_second = estimate.parts
    return [people_first - model_first, people_second - model_second]
