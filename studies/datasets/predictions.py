"""Predictions brought as a file."""

from dataclasses import dataclass

import pandas as pd

from studies.datasets.cells import numbers, one_spelling, spelling_key
from studies.datasets.columns import ITEM_COLUMNS
from studies.datasets.faults import refusal
from studies.datasets.names import Names
from studies.datasets.sheets import Tabular, read_sheet, require
from studies.errors import Refusal

KEY = ["item", "model", "condition"]


@dataclass(frozen=True)
class Predictions:
    rows: pd.DataFrame  # item, model, condition, prediction
    strangers: int  # Rows about items that the table does not list.
    notes: list[str]

    @property
    def models(self) -> list[str]:
        return self.rows["model"].unique().tolist()

    @property
    def conditions(self) -> list[str]:
        return [name for name in self.rows["condition"].unique() if name]

    def wide(self, condition: str = "") -> pd.DataFrame:
        """A column for each model that predicts in this condition. One that names no condition predicts in all."""
        wanted = [name for name in self.conditions if spelling_key(name) == spelling_key(condition)]
        rows = self.rows[self.rows["condition"].isin(["", *wanted])]
        wide = rows.pivot(index="item", columns="model", values="prediction")
        return wide[[model for model in self.models if model in wide]]


def read_predictions(source: Tabular, names: Names, *, sheet: str = "") -> Predictions:
    cells = read_sheet(
        source,
        [*KEY, "prediction"],
        fits=lambda columns: "prediction" in columns and any(name in columns for name in ITEM_COLUMNS),
        sheet=sheet,
        sheet_may_be_anothers=True,
        frame_name="the predictions",
    )
    items = names.of(cells[require(cells, "item", *ITEM_COLUMNS)])
    # A row of units or totals is about no item, and has no number or no model.
    complete = cells[require(cells, "prediction")].str.contains(r"\d") & (cells.get("model", "model") != "")
    cells = cells[items.notna() | complete]
    rows = pd.DataFrame(
        {
            "item": items[cells.index],
            "model": model_names(cells),
            "condition": one_spelling(cells["condition"]) if "condition" in cells else "",
            "prediction": numbers(cells, "prediction"),
        }
    )
    known = rows.dropna().drop_duplicates()
    if (again := known.duplicated(KEY)).any():
        row = known.loc[again.idxmax()]
        raise refusal(cells, row.name, f"“{row['model']}” already has another prediction for “{row['item']}”.")
    unnamed = known["condition"] == ""
    if (mixed := unnamed & known["model"].isin(known["model"][~unnamed])).any():
        raise refusal(cells, mixed.idxmax(), "it names no condition, though other rows of its model do.")
    for model in rows["model"].unique().tolist() or ["model"]:
        if not (known["model"] == model).any():
            raise Refusal(f"{cells.attrs['file']} has no prediction from “{model}” for any item of {names.file}.")
    # The first model in the file is the primary one, even if its first row was about a stranger.
    order = {model: at for at, model in enumerate(rows["model"].unique())}
    known = known.sort_values("model", key=lambda models: models.map(order), kind="stable")
    return Predictions(known.reset_index(drop=True), int(items.isna().sum()), cells.attrs["notes"])


def model_names(sheet: pd.DataFrame) -> pd.Series | str:
    if "model" not in sheet or (blank := sheet["model"] == "").all():
        return "model"
    if blank.any():
        raise refusal(sheet, blank.idxmax(), "it names no model, though other rows do.")
    return one_spelling(sheet["model"])
