"""Predictions that a researcher made elsewhere."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from studies.datasets.predictions import Names, read_predictions
from studies.errors import Refusal

RECIPE = "csv"


def read(path: Path, model: str, items: Iterable[str]) -> pd.Series:
    """One model's predictions, by item. `model` may be empty where the file has only one."""
    models, _ = read_predictions(path, Names("the dataset", items))
    if model not in models and (model or models.shape[1] > 1):
        named = ", ".join(f"“{name}”" for name in models)
        raise Refusal(f"{path.name}: set `model` to one of the models that it has ({named}).")
    return models[model or models.columns[0]]
