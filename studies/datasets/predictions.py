"""Predictions brought as a file, and how such a file's cells find the items of a label table."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote

import pandas as pd

from studies.datasets.sheets import numbers, read_sheet, refusal, require
from studies.datasets.table import ITEM_COLUMNS
from studies.errors import Refusal


def _endings(path: str) -> list[str]:
    parts = normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


class Names:
    """Finds the table's item for a cell: as written, in another letter case, or at the end of a web address."""

    def __init__(self, file: str, items: Iterable[str]) -> None:
        self.file, self.items = file, set(items) - {""}

    @cached_property
    def _by_ending(self) -> dict[str, str]:
        endings = [(ending, item) for item in self.items for ending in _endings(item)]
        uses = Counter(ending for ending, _ in endings)
        return {ending: item for ending, item in endings if uses[ending] == 1}

    def find(self, cell: str) -> str | None:
        if cell in self.items:
            return cell
        tried = _endings(unquote(cell.partition("?")[0])) if "://" in cell else _endings(cell)[:1]
        return next((self._by_ending[ending] for ending in tried if ending in self._by_ending), None)

    def of(self, cells: pd.Series) -> pd.Series:
        return cells.map({cell: self.find(cell) for cell in cells.unique()}).astype(str)

    def required(self, sheet: pd.DataFrame, column: str) -> pd.Series:
        found = self.of(sheet[require(sheet, column)])
        if found.isna().any():
            row = found.isna().idxmax()
            cell = sheet.at[row, column]
            cause = f"“{cell}” under “{column}” names no one item of {self.file}." if cell else f"“{column}” is empty."
            raise refusal(sheet, row, cause)
        return found


def _model_names(sheet: pd.DataFrame) -> pd.Series | str:
    """A name typed in several ways is one model, under its most usual spelling."""
    if "model" not in sheet or (blank := sheet["model"] == "").all():
        return "model"
    if blank.any():
        raise refusal(sheet, blank.idxmax(), "it names no model, though other rows do.")
    spellings: dict[str, str] = {}
    names = sheet["model"].value_counts().index
    return sheet["model"].map(
        {name: spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name) for name in names}
    )


def read_predictions(path: Path, names: Names) -> tuple[pd.DataFrame, int]:
    """A column for each model, in the file's order, and how many rows were about items not in the table."""
    sheet = read_sheet(path, ["item", "prediction", "model"])
    column = require(sheet, "item", *ITEM_COLUMNS)
    rows = pd.DataFrame({"item": names.of(sheet[column]), "prediction": numbers(sheet, require(sheet, "prediction"))})
    rows["model"] = _model_names(sheet)
    known = rows.dropna().drop_duplicates()
    if (again := known.duplicated(["item", "model"])).any():
        item, _, model = known.loc[again.idxmax()]
        raise refusal(sheet, again.idxmax(), f"“{model}” already has another prediction for “{item}”.")
    models = rows["model"].unique().tolist() or ["model"]
    if empty := [model for model in models if not (known["model"] == model).any()]:
        raise Refusal(f"{path.name} has no prediction from “{empty[0]}” for any item of {names.file}.")
    wide = known.pivot(index="item", columns="model", values="prediction")[models]
    return wide, int(rows["item"].isna().sum())
