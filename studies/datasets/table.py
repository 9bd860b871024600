"""What a label table says: each item's person, value, split and groups."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from studies.datasets import minors, people
from studies.datasets.cells import MISSING, NO, NO_NUMBER, YES, header_name, labels, numbers
from studies.datasets.columns import CONSECUTIVE_ROWS, NONE, Columns
from studies.datasets.faults import NeedsOption, list_faults
from studies.datasets.names import PHOTO_SUFFIX
from studies.datasets.sheets import Tabular, read_sheet
from studies.datasets.units import HEIGHT, WEIGHT, is_unit, metres_and_kilograms, without_own_unit
from studies.errors import Refusal

MAX_ITEMS = 500_000
MAX_ROWS_UNDER_HEADER = 3
SUMMING_UP = "(grand )?(totals?|sum|mean|average|median|sd):?"
POSSIBLE = {"bmi": (8, 200), "age": (0, 125), "height": (0.4, 2.8), "weight": (2, 700)}
SPLITS = dict.fromkeys(["train", "training", "val", "valid", "validation", "dev"], "train")
SPLITS |= dict.fromkeys(["test", "testing"], "test")
IS_TRAINING = dict.fromkeys(YES, "train") | dict.fromkeys(NO, "test")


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
    faults: dict[int, str] = field(default_factory=dict)  # Those of the rows left out that need mending.

    def group_labels(self, name: str | None) -> pd.Series:
        """A group column. With no name it is gender or sex, if there is one; “none” pools everyone."""
        column = header_name(name or "") or default_group(self.groups.columns, self.columns) or NONE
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
        self.rows, self.groups, self.minors = self.rows.drop(rows), self.groups.drop(rows), self.minors.drop(rows)
        if self.rows.empty:
            first = self.left_out.iloc[0]
            raise Refusal(f"{self.file} has no row that can be used. The first, row {first['row']}: {first['reason']}.")

    def ask_about_people(self, person_option: str) -> None:
        """Counting one person's photos as several people would put them on both sides of a split, unnoticed."""
        if self.has_people or person_option:
            return
        gender = default_group(self.groups.columns, self.columns)
        others = self.groups.drop(columns=[gender, self.columns.get("age", "")], errors="ignore")
        if column := people.likely_person_column(others, self.groups[gender] if gender else None):
            raise NeedsOption(
                f"{self.file} has no person column, but “{column}” may say who is in each photo: "
                f"it has {others[column].nunique():,} different entries in {len(others):,} rows.",
                f'If it does, give --person "{column}" (in a study file, person = "{column}" under [dataset]). '
                "If every photo shows a different person, give none instead.",
                "If it does, choose it as the person below. If every photo shows someone else, choose “There is none”.",
            )


def default_group(group_columns: Collection[str], roles: dict[str, str]) -> str:
    """The column behind the categories unless another is chosen, or "" where there is none."""
    return next((name for name in ("gender", roles.get("gender", "")) if name in group_columns), "")


def read_table(source: Tabular, *, trait: str = "bmi", **options: str) -> Table:
    """Read a label table, or refuse it with all its faults. `options` are the fields of `Columns`."""
    table = interpret(open_table(source, trait, options), trait, options, strict=True)
    table.ask_about_people(options.get("person", ""))
    return table


def open_table(source: Tabular, trait: str, options: dict[str, str]) -> pd.DataFrame:
    named, trait = Columns.from_options(options), header_name(trait)
    fits = partial(named.fit, trait)
    return read_sheet(source, named.expected(trait), fits=fits, sheet=named.sheet, max_rows=MAX_ITEMS)


def interpret(sheet: pd.DataFrame, trait: str, options: dict[str, str], *, strict: bool) -> Table:
    """Unless `strict`, rows with a fault are left out and listed, like those that lack a value."""
    named, trait = Columns.from_options(options), header_name(trait)
    if sheet.empty:
        raise Refusal(f"{sheet.attrs['file']} has column names but no rows.")
    used, notes = named.roles(sheet, trait), list(sheet.attrs["notes"])
    sheet, named = _pass_over_descriptions(sheet, used, named, notes)
    faults: dict[int, str] = {}
    values, reasons = _values(sheet, trait, used, named, notes, faults)
    items = sheet[used["item"]]
    last = items.tail(5)
    for row in last.index[last.str.fullmatch(SUMMING_UP, case=False)]:
        reasons[row] = "it sums up the other rows"
        faults.pop(row, None)

    rows = pd.DataFrame({"item": items, "person": items, "value": values, "split": ""})
    usable = sheet.drop(list(reasons))
    _check_items(usable, used["item"], reasons, faults)
    if "split" in used:
        rows["split"] = _splits(usable, used["split"], faults)
    groups = _groups(sheet, used, named, notes)
    if named.person == CONSECUTIVE_ROWS:
        rows["person"] = people.consecutive_people(sheet, groups.get(default_group(groups.columns, used)))
        notes.append("Each two consecutive rows are one person.")
    elif "person" in used:
        _check_filled(usable, used["person"], faults)
        stated = sheet[used["person"]]
        rows["person"] = stated.groupby(stated.str.casefold()).transform("first")
    if faults and strict:
        raise Refusal(list_faults(sheet.attrs["file"], faults))

    young = _young(sheet, trait, values, used, notes)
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
        faults=faults,
    )
    table.leave_out(reasons | faults)
    return table


def _pass_over_descriptions(
    sheet: pd.DataFrame, used: dict[str, str], named: Columns, notes: list[str]
) -> tuple[pd.DataFrame, Columns]:
    """Drop the rows of units, codes or explanations right under the header, and take any units from them."""
    measures = [used[role] for role in ("value", "height", "weight") if role in used]
    for row in sheet.index[: min(MAX_ROWS_UNDER_HEADER, len(sheet) - 1)]:
        cells = [sheet.at[row, column].lower() for column in measures]
        no_amounts = not any(re.fullmatch(r"[-+−]?[\d.,]+", cell) for cell in cells)
        has_words = any(cell not in NO_NUMBER for cell in cells)
        names_no_photo = _is_unlike_the_rest(sheet[used["item"]].loc[row:].head(50).tolist())
        if not (no_amounts and has_words and (names_no_photo or all(map(is_unit, cells)))):
            break
        for measure in (HEIGHT, WEIGHT):
            key = f"{measure.name}_unit"
            if measure.name in used and not getattr(named, key):
                named = replace(named, **{key: measure.unit_of(f" {sheet.at[row, used[measure.name]].lower()}")})
        notes.append(f"Row {row} describes the columns, and is passed over.")
        sheet = sheet.drop(row)
    return sheet, named


def _is_unlike_the_rest(items: list[str]) -> bool:
    """Whether the first is missing, or lacks the suffix or the digits that the others' names have."""
    first, later = items[0], items[MAX_ROWS_UNDER_HEADER:] or items[-1:]
    marks = (PHOTO_SUFFIX, re.compile(r"\d"))
    return first.lower() in MISSING or any(not mark.search(first) and all(map(mark.search, later)) for mark in marks)


def _values(
    sheet: pd.DataFrame, trait: str, used: dict[str, str], named: Columns, notes: list[str], faults: dict[int, str]
) -> tuple[pd.Series, dict[int, str]]:
    """The trait, and the reason for each row that has none."""
    if "value" in used:
        values = numbers(sheet, used["value"], without_own_unit(sheet[used["value"]], trait), faults)
        checks = [(trait if trait in ("bmi", "age") else "", values, used["value"])]
    elif "height" in used:
        metres, kilograms = metres_and_kilograms(
            sheet, used["height"], used["weight"], named.height_unit, named.weight_unit, notes, faults
        )
        values = (kilograms / metres**2).round(9)
        checks = [("height", metres, used["height"]), ("weight", kilograms, used["weight"]), ("bmi", values, "")]
    else:
        return pd.Series(0.0, sheet.index), {}
    reasons: dict[int, str] = {}
    for kind, amounts, column in checks:
        for row in sheet.index[~amounts.between(*POSSIBLE.get(kind, (-np.inf, np.inf)))]:
            shown = f"{column} “{sheet.at[row, column]}”" if column else f"BMI of {amounts[row]:.1f}"
            reasons.setdefault(row, f"it has no {column}" if np.isnan(amounts[row]) else f"the {shown} is impossible")
    return values, reasons


def _check_filled(sheet: pd.DataFrame, column: str, faults: dict[int, str]) -> None:
    for row in sheet.index[sheet[column].str.lower().isin(MISSING)]:
        faults.setdefault(row, f"its “{column}” is missing")


def _check_items(sheet: pd.DataFrame, column: str, reasons: dict[int, str], faults: dict[int, str]) -> None:
    """A row that only repeats another is left out. Rows that disagree about one photo are all at fault."""
    _check_filled(sheet, column, faults)
    listed_twice = sheet[sheet[column].duplicated(keep=False)]
    rows_of: dict[str, dict[int, tuple[str, ...]]] = {}
    for row, item, cells in zip(listed_twice.index, listed_twice[column], listed_twice.to_numpy(), strict=True):
        rows_of.setdefault(item, {})[row] = tuple(cells)
    for item, rows in rows_of.items():
        first, *later = rows
        if len(set(rows.values())) == 1:
            reasons |= dict.fromkeys(later, f"it repeats row {first}")
            continue
        faults.setdefault(first, f"“{item}” is listed again in row {later[0]}, with other entries")
        for row in later:
            faults.setdefault(row, f"“{item}” is already listed in row {first}")


def _splits(sheet: pd.DataFrame, column: str, faults: dict[int, str]) -> pd.Series:
    # 0 and 1 say nothing until the column's name says which is which.
    flags = "train" in column and "test" not in column
    splits = sheet[column].str.lower().map(SPLITS | IS_TRAINING if flags else SPLITS)
    for row, cell in sheet[column][splits.isna()].items():
        faults.setdefault(row, f"the {column} “{cell}” should be {'1 or 0' if flags else 'train or test'}")
    return splits


def _groups(sheet: pd.DataFrame, used: dict[str, str], named: Columns, notes: list[str]) -> pd.DataFrame:
    taken = {column for role, column in used.items() if role not in ("gender", "age")}
    groups = pd.DataFrame({name: labels(sheet[name]) for name in sheet if name not in taken}, sheet.index)
    if used.get("gender") == "sex" and not named.gender:
        notes.append("“sex” is taken as the gender column, so it gives the categories unless you choose a group.")
    elif "gender" in used:
        groups = groups.drop(columns=used["gender"], errors="ignore").assign(gender=labels(sheet[used["gender"]]))
    for name in {"gender", "sex"} & set(groups):
        groups[name] = _genders(groups[name])
    return groups


def _genders(stated: pd.Series) -> pd.Series:
    stated = stated.replace({"m": "male", "f": "female", "w": "female"})
    if stated.isin(["male", "female"]).any():
        stated = stated.replace({"man": "male", "woman": "female"})
    return stated


def _young(sheet: pd.DataFrame, trait: str, values: pd.Series, used: dict[str, str], notes: list[str]) -> pd.Series:
    """The rows with an age under 18, in the age column or as the trait."""

    def under_18(ages: pd.Series, column: str) -> pd.Series:
        return ages.isin([age for age in ages.unique() if minors.under_18(str(age), column)])

    young = pd.Series(False, sheet.index)
    if "value" in used and minors.is_age(trait):
        young |= under_18(values, f"{trait} {used['value']}")
    if age := used.get("age"):
        young |= under_18(sheet[age], age)
        if young.any() and not minors.USUAL_NAME.fullmatch(age):
            notes.append(f"“{age}” is taken as each person's age, which marks anyone under 18.")
    return young
