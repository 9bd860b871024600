"""What a label table says: each item's person, value, split and groups."""

import re
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
import pandas as pd

from studies.datasets.sheets import MISSING, header_name, numbers, read_sheet, refusal, require
from studies.datasets.units import HEIGHT, WEIGHT, Measure, metres_and_kilograms
from studies.errors import Refusal

MAX_ITEMS = 500_000
ITEM_COLUMNS = ("file", "name", "image", "item", "filename", "file name", "file_name", "photo", "path")
USUAL_NAMES = {
    "person": r"(person|subject|participant)[ _.-]?(id)?",
    "split": r"split|is[ _.-]?train(ing)?",
    "gender": "gender",
}
SUMMING_UP = "(grand )?(totals?|sum|mean|average|median|sd):?"
CONSECUTIVE_ROWS = "consecutive-rows"
NONE = "none"
POSSIBLE = {"bmi": (8, 200), "age": (0, 125), "height": (0.4, 2.8), "weight": (2, 700)}
SPLITS = dict.fromkeys(["train", "training", "val", "valid", "validation", "dev"], "train")
SPLITS |= dict.fromkeys(["test", "testing"], "test")
IS_TRAINING = dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y", "wahr", "vrai"], "train")
IS_TRAINING |= dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "faux"], "test")


@dataclass(frozen=True)
class Columns:
    """The column for each role, and the units, where the table does not make them plain."""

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


@dataclass
class Table:
    """Every frame is indexed by the row's number in the file."""

    file: str
    rows: pd.DataFrame  # item, person, value, split
    groups: pd.DataFrame
    minors: pd.Series
    has_people: bool
    has_split: bool
    left_out: pd.DataFrame  # row, item, reason
    columns: dict[str, str]  # The column read for each role.
    notes: list[str]  # How it was read, for whoever supplied it.
    people_left_out: dict[int, str] = field(default_factory=dict)

    def group_labels(self, name: str | None) -> pd.Series:
        """A group column. With no name it is gender, if there is one; “none” pools everyone."""
        column = header_name(name or "") or ("gender" if "gender" in self.groups else NONE)
        if column == NONE:
            return pd.Series("", index=self.rows.index, dtype=str)
        if column not in self.groups:
            others = ", ".join(self.groups) or "none"
            raise Refusal(f"{self.file} has no group column “{column}”. Its group columns are: {others}.")
        return self.groups[column]

    def leave_out(self, reasons: dict[int, str]) -> None:
        rows = sorted(reasons)
        leaving = pd.DataFrame({"row": rows, "item": self.rows["item"].loc[rows], "reason": map(reasons.get, rows)})
        self.people_left_out |= dict(zip(rows, self.rows["person"].loc[rows].fillna(""), strict=True))
        self.left_out = pd.concat([self.left_out, leaving]).sort_index()
        self.rows, self.groups, self.minors = (
            self.rows.drop(rows),
            self.groups.drop(rows),
            self.minors.drop(rows),
        )
        if self.rows.empty:
            row, _, reason = self.left_out.iloc[0]
            raise Refusal(f"{self.file} has no row that can be used. The first, row {row}: {reason}.")


def read_table(path: Path, *, trait: str = "bmi", **options: str) -> Table:
    """Read a label table. `options` are the fields of `Columns`."""
    sheet, named = open_table(path, trait, options)
    if sheet.empty:
        raise Refusal(f"{sheet.attrs['file']} has column names but no rows.")
    if len(sheet) > MAX_ITEMS:
        raise Refusal(f"{sheet.attrs['file']} has more than the limit of {MAX_ITEMS:,} rows.")
    notes: list[str] = []
    values, reasons, used = _values(sheet, header_name(trait), named, notes)
    usual_items = (name for name in ITEM_COLUMNS if name in sheet and name not in used.values())
    used["item"] = require(sheet, named.item or next(usual_items, "file"))
    for role, spellings in USUAL_NAMES.items():
        found = [name for name in sheet if re.fullmatch(spellings, name) and name not in used.values()]
        if (choice := getattr(named, role)) not in ("", NONE, CONSECUTIVE_ROWS):
            used[role] = require(sheet, choice)
        elif found and not choice:
            used[role] = role if role in found else found[0]
    last = sheet[used["item"]].tail(5)
    reasons |= dict.fromkeys(last.index[last.str.fullmatch(SUMMING_UP, case=False)], "it sums up the other rows")

    kept = sheet.drop(list(reasons))
    rows = pd.DataFrame({"item": sheet[used["item"]], "person": sheet[used["item"]], "value": values, "split": ""})
    _check_items(kept, used["item"])
    if "split" in used:
        rows["split"] = _splits(kept, used["split"])
    groups = pd.DataFrame({name: _labels(sheet[name]) for name in sheet if name not in used.values()}, sheet.index)
    if "gender" in used:
        groups["gender"] = _labels(sheet[used["gender"]])
    for name in {"gender", "sex"} & set(groups):
        groups[name] = _genders(groups[name])
    if named.person == CONSECUTIVE_ROWS:
        rows["person"] = _consecutive_people(sheet, groups)
        notes.append("Each two consecutive rows are one person.")
    elif "person" in used:
        _check_filled(kept, used["person"])
        people = sheet[used["person"]]
        rows["person"] = people.groupby(people.str.casefold()).transform("first")

    ages = [name for name in sheet if re.fullmatch(r"age(\W*|_)(in )?(years|yrs|y|group|range)?\W*", name)]
    if named.age != NONE and (named.age or ages):
        used["age"] = require(sheet, named.age or ages[0])
    young = _under_18(sheet[used["age"]]) if "age" in used else pd.Series(False, sheet.index)
    table = Table(
        file=sheet.attrs["file"],
        rows=rows,
        groups=groups,
        minors=rows["person"].isin(rows["person"][young]),
        has_people="person" in used or named.person == CONSECUTIVE_ROWS,
        has_split="split" in used,
        left_out=pd.DataFrame({"row": 0, "item": "", "reason": ""}, index=sheet.index[:0]),
        columns=used,
        notes=notes,
    )
    table.leave_out(reasons)
    return table


def open_table(path: Path, trait: str, options: dict[str, str]) -> tuple[pd.DataFrame, Columns]:
    known = [field.name for field in fields(Columns)]
    if unknown := sorted(set(options) - set(known)):
        raise Refusal(f"“{unknown[0]}” is not a dataset option. Those for its table are: {', '.join(known)}.")
    named = {role: header_name(str(name or "")) for role, name in options.items()}
    usual = [*ITEM_COLUMNS, "person", "split", "is_training", "gender", "height", "weight"]
    return read_sheet(path, [trait, *named.values(), *usual]), Columns(**named)


def _values(
    sheet: pd.DataFrame, trait: str, named: Columns, notes: list[str]
) -> tuple[pd.Series, dict[int, str], dict[str, str]]:
    """The trait, the reason for each row that has none, and the columns read."""
    if trait == NONE:  # A table of classes alone, for a benchmark.
        return pd.Series(0.0, sheet.index), {}, {}
    # A header may carry its unit, as in "BMI (kg/m²)".
    own = [name for name in sheet if re.fullmatch(rf"{re.escape(trait)} ?[(\[].*", name)]
    stated = named.value or (not named.height and (trait in sheet or own))
    if trait == "bmi" and not stated and (named.height or HEIGHT.columns(sheet)):
        used = {
            "height": _column(sheet, HEIGHT, named.height),
            "weight": _column(sheet, WEIGHT, named.weight),
        }
        metres, kilograms = metres_and_kilograms(
            sheet, used["height"], used["weight"], named.height_unit, named.weight_unit, notes
        )
        values = (kilograms / metres**2).round(9)
        checks = [
            ("height", metres, used["height"]),
            ("weight", kilograms, used["weight"]),
            ("bmi", values, ""),
        ]
    else:
        used = {"value": require(sheet, *([named.value] if named.value else [trait, *own]))}
        values = numbers(sheet, used["value"])
        checks = [(trait if trait in ("bmi", "age") else "", values, used["value"])]
    reasons: dict[int, str] = {}
    for kind, amounts, column in checks:
        for row in sheet.index[~amounts.between(*POSSIBLE.get(kind, (-np.inf, np.inf)))]:
            shown = f"{column} “{sheet.at[row, column]}”" if column else f"BMI of {amounts[row]:.1f}"
            reasons.setdefault(row, f"it has no {column}" if np.isnan(amounts[row]) else f"the {shown} is impossible")
    return values, reasons, used


def _column(sheet: pd.DataFrame, measure: Measure, named: str) -> str:
    found = [named] if named else measure.columns(sheet)
    if len(found) > 1:
        raise Refusal(
            f"{sheet.attrs['file']} has several {measure.name} columns: {', '.join(found)}. "
            f"Choose one, or join them into one that holds the whole {measure.name}."
        )
    return require(sheet, *(found or [measure.name]))


def _check_filled(sheet: pd.DataFrame, column: str) -> None:
    if (blank := sheet[column].str.lower().isin(MISSING)).any():
        raise refusal(sheet, blank.idxmax(), f"its “{column}” is missing.")


def _check_items(sheet: pd.DataFrame, column: str) -> None:
    _check_filled(sheet, column)
    items = sheet[column]
    if (again := items.duplicated()).any():
        item = items[again.idxmax()]
        raise refusal(sheet, again.idxmax(), f"“{item}” is already listed in row {(items == item).idxmax()}.")


def _splits(sheet: pd.DataFrame, column: str) -> pd.Series:
    # 0 and 1 say nothing until the column's name says which is which.
    flags = "train" in column and "test" not in column
    splits = sheet[column].str.lower().map(SPLITS | IS_TRAINING if flags else SPLITS)
    if splits.isna().any():
        row = splits.isna().idxmax()
        wanted = "1 or 0" if flags else "train or test"
        raise refusal(sheet, row, f"the {column} “{sheet.at[row, column]}” should be {wanted}.")
    return splits


def _labels(cells: pd.Series) -> pd.Series:
    labels = {cell: header_name(cell) for cell in cells.unique()}
    return cells.map({cell: "" if label in MISSING else label for cell, label in labels.items()})


def _genders(labels: pd.Series) -> pd.Series:
    labels = labels.replace({"m": "male", "f": "female", "w": "female"})
    if labels.isin(["male", "female"]).any():
        labels = labels.replace({"man": "male", "woman": "female"})
    return labels


def _consecutive_people(sheet: pd.DataFrame, groups: pd.DataFrame) -> pd.Series:
    if len(sheet) % 2:
        raise refusal(sheet, sheet.index[-1], "it is left over when each two consecutive rows are one person.")
    if "gender" in groups:
        differs = groups["gender"].iloc[1::2] != groups["gender"].iloc[::2].to_numpy()
        # A stray label is a slip. Many mean that the table was sorted or filtered.
        if differs.mean() > 0.02:
            cause = "its gender differs from the row before, so consecutive rows are not one person here."
            raise refusal(sheet, differs.idxmax(), f"{cause} Use the table with all its rows, in their first order.")
    return pd.Series([f"p{at // 2}" for at in range(len(sheet))], sheet.index)


def _under_18(ages: pd.Series) -> pd.Series:
    """Ages may be ranges, such as 13-17, or bounds, such as <18."""
    first = ages.str.extract(r"^\D*?(?<!-)(\d+)")[0].astype(float)
    return (first < 18) | ((first == 18) & ages.str.match("<(?!=)|under|below", case=False))
