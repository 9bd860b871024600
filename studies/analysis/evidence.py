"""What a report is worked out from, whether it comes from files or from a study."""

from dataclasses import dataclass

import pandas as pd

from studies.design.bins import Bins

HUMANS = "humans"


@dataclass(frozen=True)
class AuditEvidence:
    column: str
    pairs: pd.DataFrame  # item_a, item_b
    predictions: pd.DataFrame | None = None  # cross-fitted over all rows, where the test rows would not do
    answers: pd.DataFrame | None = None
    wanted: int = 0  # pairs for each group


@dataclass(frozen=True)
class Evidence:
    """Tables of answers have worker, left, right, chosen ("" for none) and perhaps response_ms."""

    items: pd.DataFrame  # person, value and split, by item
    groups: pd.DataFrame  # the table's other columns, by item
    answers: pd.DataFrame
    predictions: pd.DataFrame  # a column for each model, the primary first, by item
    bins: Bins
    trait: str = "bmi"
    group: str = ""  # the column behind the categories
    margin: float = 5  # points
    exploratory: tuple[str, ...] = ()
    excluded: pd.DataFrame | None = None  # answers that the exclusion rules removed
    audit: AuditEvidence | None = None
    has_people: bool = True
    simulated: bool = False
    drawn: bool = False

    @property
    def labels(self) -> pd.Series:
        return (
            self.groups[self.group].reindex(self.items.index) if self.group else pd.Series("", index=self.items.index)
        )

    @property
    def models(self) -> list[str]:
        return list(self.predictions.columns)
