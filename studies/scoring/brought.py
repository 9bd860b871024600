"""Predictions that a researcher made elsewhere."""

from pathlib import Path

import pandas as pd

from studies.datasets import sheets
from studies.errors import Refusal

RECIPE = "csv"


def read_predictions(path: Path, model: str, items: pd.Series) -> pd.Series:
    """Predictions by item, for those of the dataset's `items` that the file has."""
    sheet = sheets.read_sheet(path, ["item", "prediction", "model"])
    item = sheets.require(sheet, "item", "file", "name", "image")
    sheets.require(sheet, "prediction")
    models = sorted(set(sheet["model"])) if "model" in sheet else []
    if model not in models and (model or len(models) > 1):
        named = ", ".join(f"“{name}”" for name in models) or "none"
        raise Refusal(f"{path.name}: set `model` to one of the models that it names ({named}).")
    values = sheets.numbers(sheet, "prediction")
    rows = sheet.assign(prediction=values)[values.notna() & (sheet["model"] == model if model else True)]
    rows = rows.drop_duplicates([item, "prediction"])
    if (again := rows.duplicated(item)).any():
        row = again.idxmax()
        raise sheets.refusal(sheet, row, f"“{rows.at[row, item]}” already has another prediction.")
    # Rows that the import left out may well have predictions too.
    known = rows[rows[item].isin(items)]
    if known.empty:
        raise Refusal(f"{path.name} predicts none of the dataset's photos, which have names like “{items.iloc[0]}”.")
    return known.set_index(item)["prediction"]
