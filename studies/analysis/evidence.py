"""What a report is worked out from, whether it comes from files or from a study."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from studies.analysis.frames import ANSWERS, ITEMS, MODEL_ANSWERS, PAIRS, PREDICTIONS, Shape
from studies.design.bins import Bins

HUMANS = "humans"
# What a refusal scores under each rule. None leaves it out.
REFUSAL_SCORES = {"half": 0.5, "wrong": 0.0, "left-out": None}


def _check(holder: object, **shapes: Shape) -> None:
    for name, shape in shapes.items():
        if (frame := getattr(holder, name)) is not None:
            object.__setattr__(holder, name, shape.check(frame))


@dataclass(frozen=True)
class AuditEvidence:
    column: str
    pairs: pd.DataFrame  # item_a is of the audited group
    predictions: pd.DataFrame | None = None  # cross-fitted over all rows, where the test rows would not do
    answers: pd.DataFrame | None = None
    wanted: int = 0  # pairs for each group

    def __post_init__(self) -> None:
        _check(self, pairs=PAIRS, predictions=PREDICTIONS, answers=ANSWERS)


@dataclass(frozen=True)
class Evidence:
    items: pd.DataFrame
    groups: pd.DataFrame  # the table's other columns, by item
    answers: pd.DataFrame
    bins: Bins
    predictions: pd.DataFrame = field(default_factory=PREDICTIONS.empty)
    model_answers: pd.DataFrame = field(default_factory=MODEL_ANSWERS.empty)
    conditions: tuple[str, ...] = ("",)
    trait: str = "bmi"
    group: str = ""  # the column behind the categories
    margin: float = 5  # points
    primary_model: str = ""  # empty for the first
    primary_contrast: str = ""  # as `contrasts.choose` reads it
    refusals: str = "half"
    participants_by: str = ""  # what the answers' participant_group stands for
    exploratory: tuple[str, ...] = ()
    excluded: pd.DataFrame | None = None  # answers that the exclusion rules removed
    audit: AuditEvidence | None = None
    has_people: bool = True
    simulated: bool = False
    drawn: bool = False

    def __post_init__(self) -> None:
        _check(self, items=ITEMS, answers=ANSWERS, excluded=ANSWERS)
        _check(self, predictions=PREDICTIONS, model_answers=MODEL_ANSWERS)

    @cached_property
    def labels(self) -> pd.Series:
        if not self.group:
            return pd.Series("", index=self.items.index)
        return self.groups[self.group].reindex(self.items.index)

    @cached_property
    def answering_models(self) -> list[str]:
        return list(self.model_answers["model"].unique())

    @cached_property
    def models(self) -> list[str]:
        """The primary model, then those that predict, then those that answer pairs."""
        names = [*self.predictions["model"].unique(), *self.answering_models]
        return sorted(names, key=lambda name: name != self.primary_model)

    @cached_property
    def unconditioned_models(self) -> list[str]:
        """Those whose one set of predictions or answers stands for each of several conditions."""
        rows = pd.concat([given[["model", "condition"]] for given in (self.predictions, self.model_answers)])
        return list(rows.loc[rows["condition"] == "", "model"].unique()) if len(self.conditions) > 1 else []

    def predicted(self, condition: str, predictions: pd.DataFrame | None = None) -> pd.DataFrame:
        """A row for each item, and a column for each model that predicts in this condition."""
        rows = of_condition(self.predictions if predictions is None else predictions, condition)
        columns = {model: own.set_index("item")["prediction"] for model, own in rows.groupby("model", sort=False)}
        return pd.DataFrame(columns, self.items.index, dtype=float)


def of_condition(rows: pd.DataFrame, condition: str) -> pd.DataFrame:
    """Each model's rows for a condition or, if it has none, those that name no condition."""
    own = rows["condition"] == condition
    return rows[own | ((rows["condition"] == "") & ~rows["model"].isin(rows.loc[own, "model"].unique()))]
