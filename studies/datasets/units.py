"""BMI from heights and weights, in whatever units they were recorded."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pandas as pd

from studies.datasets.cells import NO_NUMBER, each_distinct, numbers
from studies.datasets.faults import refusal
from studies.errors import Refusal

SPELLINGS = {
    "m": r"m|met(?:er|re)s?",
    "cm": r"cm|centimet(?:er|re)s?",
    "in": r"in|inch|inches|\"|″|”|''",
    "ft": r"ft|feet|foot|'|′|’",
    "kg": r"kgs?|kilos?|kilograms?",
    "lb": r"lbs?|pounds?",
    "st": r"st|stones?",
}
METRIC = {"m", "cm", "kg"}
TRAIT_UNITS = {"bmi": r"kg ?/ ?m\^?[2²]|kg[ ·*]m\^?(?:-2|⁻²)", "age": r"years?(?: old)?|yrs?|y|yo"}


@dataclass(frozen=True)
class Measure:
    name: str
    units: dict[str, float]  # Metres or kilograms in each.
    compound: tuple[str, str, int]  # As in 5' 11": the large unit, the small one, and how many make one.

    def columns(self, header: Iterable[str]) -> list[str]:
        """Those named for this measure, such as `height`, `Height (cm)` or `height_in`."""
        units = "|".join(SPELLINGS[unit] for unit in self.units)
        return [name for name in header if re.fullmatch(rf"{self.name}(?:[\W_]*(?:in )?(?:{units}))?\W*", name)]

    def unit_of(self, column: str) -> str:
        for unit in self.units:
            if re.search(rf"(?:[\W_]|{self.name})(?:{SPELLINGS[unit]})\W*$", column):
                return unit
        return ""

    def read(self, sheet: pd.DataFrame, column: str, faults: dict[int, str]) -> tuple[pd.Series, pd.Series]:
        """Amounts whose cell states its unit, converted, and bare amounts as they stand."""
        text = sheet[column].str.lower()
        text = text.mask(text.isin(NO_NUMBER), "")
        large, small, ratio = self.compound
        parts = text.str.extract(
            rf"^(\d+) ?(?:{SPELLINGS[large]}|-)\.?,? ?(\d+(?:[.,]\d+)?) ?(?:{SPELLINGS[small]})?\.?$"
        )
        rest = numbers(sheet, column, parts[1].fillna(""))
        for row in sheet.index[rest >= ratio]:
            faults.setdefault(row, f"the {column} “{text[row]}” has {ratio} {small} or more after its {large}")
        stated = (parts[0].astype(float) * ratio + rest) * self.units[small]
        text = text.mask(stated.notna(), "")
        scale = pd.Series(float("nan"), index=text.index)
        for unit, size in self.units.items():
            bare = text.str.replace(rf"(?<=\d) ?(?:{SPELLINGS[unit]})\.?$", "", regex=True)
            scale, text = scale.mask(bare != text, size), bare
        amounts = numbers(sheet, column, text, faults)
        return stated.fillna(amounts * scale), amounts.where(scale.isna())


HEIGHT = Measure("height", {"m": 1, "cm": 0.01, "in": 0.0254, "ft": 0.3048}, ("ft", "in", 12))
WEIGHT = Measure("weight", {"kg": 1, "lb": 0.45359237, "st": 6.35029318}, ("st", "lb", 14))


def is_unit(cell: str) -> bool:
    units = "|".join([*SPELLINGS.values(), *TRAIT_UNITS.values()])
    return bool(re.fullmatch(rf"(?:in )?(?:{units})|[(\[].+[)\]]", cell))


def without_own_unit(cells: pd.Series, trait: str) -> pd.Series:
    """“24 years” is an age of 24."""
    if trait not in TRAIT_UNITS:
        return cells
    unit = re.compile(rf"(?<=\d) ?(?:{TRAIT_UNITS[trait]})\.?$", re.IGNORECASE)
    return each_distinct(cells, lambda cell: unit.sub("", cell))


def metres_and_kilograms(
    sheet: pd.DataFrame,
    height: str,
    weight: str,
    height_unit: str,
    weight_unit: str,
    notes: list[str],
    faults: dict[int, str],
) -> tuple[pd.Series, pd.Series]:
    """A unit that nothing states is taken only where no other fits, and `notes` says so."""

    def convert(measure: Measure, column: str, unit: str, fits: Callable[[pd.Series], str]) -> tuple[pd.Series, str]:
        if unit and unit not in measure.units:
            raise Refusal(f"The {measure.name} unit is “{unit}”, but should be one of {', '.join(measure.units)}.")
        stated, bare = measure.read(sheet, column, faults)
        if bare.isna().all():
            notes.append(f"Each “{column}” is in the unit written beside it.")
            return stated, ""
        unit, reason = unit or measure.unit_of(column), ""
        if not unit:
            unit, reason = fits(bare), ": no unit is stated, and no other fits"
        if not unit:
            example = f"{measure.name}_{list(measure.units)[1]}"
            cause = f"the {column} “{sheet.at[bare.first_valid_index(), column]}” has no unit."
            fix = f"Choose the {measure.name} unit, or put it in the column's name, as in “{example}”."
            raise refusal(sheet, bare.first_valid_index(), f"{cause} {fix}")
        notes.append(f"“{column}” is read in {unit}{reason}.")
        return stated.fillna(bare * measure.units[unit]), unit

    def height_fit(bare: pd.Series) -> str:
        # Feet are never assumed: 5.11 may mean 5' 11".
        return next((unit for unit in ("m", "cm", "in") if 1.4 < bare.median() * HEIGHT.units[unit] < 2), "")

    def weight_fit(bare: pd.Series) -> str:
        typical = (bare / metres**2).median()
        fitting = [unit for unit in ("kg", "lb") if 16 < typical * WEIGHT.units[unit] < 45]
        metric = height_unit in METRIC or sheet[height].str.lower().str.endswith("m").any()
        return fitting[0] if fitting == ["kg" if metric else "lb"] else ""

    metres, height_unit = convert(HEIGHT, height, height_unit, height_fit)
    return metres, convert(WEIGHT, weight, weight_unit, weight_fit)[0]
