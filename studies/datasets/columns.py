"""Which column of a label table plays which role."""

import re
from collections.abc import Collection
from dataclasses import dataclass, fields

import pandas as pd

from studies.datasets import minors
from studies.datasets.cells import header_name
from studies.datasets.faults import NeedsOption
from studies.datasets.sheets import require
from studies.datasets.units import HEIGHT, WEIGHT, Measure
from studies.errors import Refusal

ITEM_COLUMNS = ("file", "name", "image", "item", "filename", "file name", "file_name", "photo", "path")
USUAL_NAMES = {
    "person": r"(person|subject|participant)[ _.-]?(id)?",
    "split": r"split|is[ _.-]?train(ing)?",
    "gender": "gender|sex",
}
CONSECUTIVE_ROWS = "consecutive-rows"
NONE = "none"


@dataclass(frozen=True)
class Columns:
    """The sheet, the column for each role, and the units, where the table does not make them plain."""

    sheet: str = ""
    item: str = ""
    value: str = ""
    person: str = ""
    split: str = ""
    gender: str = ""
    age: str = ""
    height: str = ""
    weight: str = ""
    height_unit: str = ""
    weight_unit: str = ""

    @classmethod
    def from_options(cls, options: dict[str, str]) -> "Columns":
        known = [field.name for field in fields(cls)]
        if unknown := sorted(set(options) - set(known)):
            raise Refusal(f"“{unknown[0]}” is not a dataset option. Those for its table are: {', '.join(known)}.")
        named = {role: header_name(str(name or "")) for role, name in options.items()}
        return cls(**named | {"sheet": str(options.get("sheet") or "")})

    def expected(self, trait: str) -> list[str]:
        named = [self.item, self.value, self.person, self.split, self.gender, self.age, self.height, self.weight]
        return [trait, *named, *ITEM_COLUMNS, "person", "split", "is_training", "gender", "height", "weight"]

    def fit(self, trait: str, header: Collection[str]) -> bool:
        """Whether a row of names has the photo and the trait."""
        has_item = self.item in header if self.item else any(name in header for name in ITEM_COLUMNS)
        if self.value:
            return has_item and self.value in header
        has_height = trait == "bmi" and (self.height in header or bool(HEIGHT.columns(header)))
        return has_item and (trait == NONE or has_height or bool(_named_for(trait, header)))

    def roles(self, sheet: pd.DataFrame, trait: str) -> dict[str, str]:
        """The column for each role that has one."""
        used = self._trait_roles(sheet, trait)
        usual_items = (name for name in ITEM_COLUMNS if name in sheet and name not in used.values())
        used["item"] = _needed(sheet, [self.item or next(usual_items, "file")], "item", "the photos' names")
        for role, spellings in USUAL_NAMES.items():
            found = [name for name in sheet if re.fullmatch(spellings, name) and name not in used.values()]
            if (choice := getattr(self, role)) not in ("", NONE, CONSECUTIVE_ROWS):
                used[role] = require(sheet, choice)
            elif found and not choice:
                used[role] = role if role in found else found[0]
        if self.age not in ("", NONE):
            used["age"] = require(sheet, self.age)
        elif not self.age and (age := minors.age_column(sheet.columns.drop(used["item"]))):
            used["age"] = age
        return used

    def _trait_roles(self, sheet: pd.DataFrame, trait: str) -> dict[str, str]:
        if trait == NONE:  # A table of classes alone, for a benchmark.
            return {}
        own = _named_for(trait, sheet.columns)
        if trait == "bmi" and not self.value and (self.height or (not own and HEIGHT.columns(sheet.columns))):
            return {"height": _measured(sheet, HEIGHT, self.height), "weight": _measured(sheet, WEIGHT, self.weight)}
        return {"value": _needed(sheet, [self.value] if self.value else [trait, *own], "value", "the values")}


def _needed(sheet: pd.DataFrame, names: list[str], role: str, content: str) -> str:
    try:
        return require(sheet, *names)
    except Refusal as missing:
        advice = f"Name the one with {content} with --{role}, or with {role} under [dataset] in a study file."
        raise NeedsOption(str(missing), advice, f"Choose the one with {content} below.") from missing


def _named_for(trait: str, header: Collection[str]) -> list[str]:
    # A header may carry its unit, as in "BMI (kg/m²)".
    return [name for name in header if re.fullmatch(rf"{re.escape(trait)}( ?[(\[].*)?", name)]


def _measured(sheet: pd.DataFrame, measure: Measure, named: str) -> str:
    found = [named] if named else measure.columns(sheet.columns)
    if len(found) > 1:
        raise Refusal(
            f"{sheet.attrs['file']} has several {measure.name} columns: {', '.join(found)}. "
            f"Choose one, or join them into one that holds the whole {measure.name}."
        )
    return require(sheet, *(found or [measure.name]))
