"""The one reader of users' tables: text files, workbooks, jsPsych's JSON and data frames."""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from studies.datasets import delimited, limits, workbooks
from studies.datasets.cells import header_name
from studies.datasets.faults import NeedsOption
from studies.datasets.names import PHOTO_SUFFIX
from studies.datasets.text import decode
from studies.errors import Refusal
from studies.phrases import listed

TABLE_SUFFIXES = workbooks.SUFFIXES | {".csv", ".tsv", ".txt"}
MAX_JSON_BYTES = 50 * 2**20
SHEET_ADVICE = "Choose one with --sheet, or with sheet under [dataset] in a study file."

Tabular: TypeAlias = Path | str | pd.DataFrame
Fits = Callable[[Collection[str]], bool]


class EmptyFile(Refusal):
    pass


@dataclass
class Reading:
    """One way to read a file: by one separator, or from one worksheet."""

    key: str
    head: list[Sequence[str]]
    rest: Iterator[Sequence[str]]
    header_at: int
    likeness: tuple[bool, int, int]

    @property
    def fits(self) -> bool:
        return self.likeness[0]

    @property
    def has_rows(self) -> bool:
        return any(any(row) for row in self.head[self.header_at + 1 :])


def read_sheet(
    source: Tabular,
    expected: Iterable[str],
    *,
    fits: Fits | None = None,
    sheet: str = "",
    sheet_may_be_anothers: bool = False,
    frame_name: str = "the table",
    max_rows: int | None = None,
) -> pd.DataFrame:
    """Stripped text cells under lower-case headers, indexed by the row's number in the file.

    The header is the row that `fits` the caller's needs, and that shows most of the `expected` names. Empty rows and
    unnamed columns are dropped. `attrs` has the file's name, and notes on how it was read.

    Where one `sheet` is named for several files, `sheet_may_be_anothers` lets it count only if it fits this one.
    """
    max_rows = max_rows or limits.MAX_ROWS
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, frame_name, max_rows)
    path = Path(source)
    if not path.is_file():
        raise Refusal(f"{path}: there is no such file.")
    limits.check_size(path.name, path.stat().st_size)
    if path.suffix.lower() == ".json":
        return _from_frame(_records(path), path.name, max_rows, first_row=1)
    names = {header_name(name) for name in expected} - {""}

    def start(key: str, rows: Iterator[Sequence[str]]) -> Reading:
        return _start_reading(path.name, key, rows, names, fits or names.issubset)

    is_workbook, notes = path.suffix.lower() in workbooks.SUFFIXES, []
    try:
        if is_workbook:
            pages = workbooks.worksheets(path, max_rows)
            readings = [start(page.name, page.rows) for page in pages]
            hidden = {page.name for page in pages if page.hidden}
            reading = _choose_worksheet(path.name, readings, hidden, sheet, sheet_may_be_anothers)
            notes.append(f"{path.name} is read from its sheet “{reading.key}”.")
        else:
            reading = _likeliest(start(*separation) for separation in delimited.separations(path, max_rows).items())
        if not any(map(any, reading.head)):
            raise EmptyFile(f"{path.name} is empty.")
        _check_header(path.name, reading, names)
        # The garbage collector soon stops visiting tuples of text, which halves the time for a long file.
        body = reading.head[reading.header_at + 1 :] + list(map(tuple, reading.rest))
    except csv.Error as error:
        raise Refusal(f'{path.name} has a cell that is far too long. Look for a quote (") left open.') from error
    header_row = reading.header_at + 1
    if not is_workbook and (not body or body[-1]):
        raise Refusal(f'{path.name}, row {header_row + len(body)}: a quote (") opens here and is never closed.')
    frame = _frame(path.name, reading.head[reading.header_at], body, header_row + 1, max_rows)
    frame.attrs.update(semicolons=not is_workbook and reading.key == ";", notes=notes)
    return frame


def require(sheet: pd.DataFrame, *names: str) -> str:
    """The first of `names` that is a column."""
    for name in names:
        if name in sheet:
            return name
    wanted = " or ".join(f"“{name}”" for name in names)
    cause = f"{sheet.attrs['file']} has no column {wanted}. {its_columns(sheet)}"
    raise Refusal(" ".join([cause, *sheet.attrs["notes"]]))


def its_columns(sheet: pd.DataFrame) -> str:
    return f"Its columns are: {', '.join(sheet)}."


def _start_reading(file: str, key: str, rows: Iterator[Sequence[str]], names: set[str], fits: Fits) -> Reading:
    head: list[Sequence[str]] = []
    likenesses = []
    for row in islice(rows, limits.HEADER_WITHIN):
        if len(row) > limits.MAX_COLUMNS:
            raise Refusal(f"{file} has more than the limit of {limits.MAX_COLUMNS:,} columns.")
        cells = {header_name(cell) for cell in row} - {""}
        words = sum(cell[0].isalpha() for cell in cells)
        head.append(row)
        likenesses.append((fits(cells), len(cells & names), words) if cells else (False, -1, 0))
    best = max(likenesses, default=(False, -1, 0))
    return Reading(key, head, rows, likenesses.index(best) if head else 0, best)


def _likeliest(readings: Iterable[Reading]) -> Reading:
    return max(readings, key=lambda reading: reading.likeness)


def _choose_worksheet(
    file: str, readings: list[Reading], hidden: set[str], wanted: str, may_be_anothers: bool
) -> Reading:
    """The sheet that was named, or the only visible one that fits. A hidden sheet is read only by its name."""

    def names_of(some: list[Reading]) -> str:
        return listed([f"“{reading.key}”" for reading in some])

    if not readings:
        raise EmptyFile(f"{file} is empty.")
    for reading in readings:
        if wanted and header_name(reading.key) == header_name(wanted) and (reading.fits or not may_be_anothers):
            return reading
    if wanted and not may_be_anothers and len(readings) > 1:
        raise NeedsOption(f"{file} has no sheet “{wanted}”. Its sheets are {names_of(readings)}.", SHEET_ADVICE)
    visible = [reading for reading in readings if reading.key not in hidden] or readings
    fitting = [reading for reading in readings if reading.fits and reading.has_rows]
    shown = [reading for reading in fitting if reading in visible]
    if len(shown) > 1:
        raise NeedsOption(f"{file} has several sheets that could be meant: {names_of(shown)}.", SHEET_ADVICE)
    if fitting and not shown:
        raise NeedsOption(f"{file} has the columns needed only on a hidden sheet: {names_of(fitting)}.", SHEET_ADVICE)
    return _likeliest(shown or visible)


def _check_header(file: str, reading: Reading, names: set[str]) -> None:
    """Name the cause where the wanted columns are missing because of the file's layout."""
    if reading.fits:
        return
    rows = [[cell.strip() for cell in row] for row in reading.head if any(row)]
    spaced = all(len(row) == 1 and " " in row[0] for row in rows[-2:])
    words = [row[0].split() if spaced else row for row in rows]
    causes = []
    if not names & {header_name(row[0]) for row in words if row} and _begins_with_data(words):
        causes.append(
            f"{file} has no row of column names: it begins with “{', '.join(rows[0])[:100]}”. "
            "Add a first row that names each column."
        )
    if spaced:
        causes.append(f"Spaces do not separate cells, so {file} has one column. Save it with commas or tabs.")
    if causes:
        raise Refusal(" ".join(causes))


def _begins_with_data(rows: list[list[str]]) -> bool:
    """Whether the first row names a photo, or differs from the second in little but its digits."""
    first, second = [*rows, []][:2]
    alike = [
        above
        for above, below in zip(first, second, strict=False)
        if re.search(r"\d", above) and re.sub(r"[\d.,-]+", "0", above) == re.sub(r"[\d.,-]+", "0", below)
    ]
    return any(map(PHOTO_SUFFIX.search, first)) or len(alike) >= len(first) / 2 > 0


def _records(path: Path) -> pd.DataFrame:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise Refusal(f"{path.name} holds more than the limit of {MAX_JSON_BYTES >> 20} MB for JSON. Save it as CSV.")
    try:
        records = json.loads(decode(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path.name} cannot be read as JSON: {error}.") from error
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise Refusal(f"{path.name} should hold a list of rows, as jsPsych saves them.")
    return pd.DataFrame(records)


def _from_frame(source: pd.DataFrame, file: str, max_rows: int, first_row: int = 0) -> pd.DataFrame:
    """A data frame's cells become the text that a file of it would hold, so that both are read alike."""
    if len(source) > max_rows:
        raise limits.too_many_rows(file, max_rows)
    if levels := [name for name in source.index.names if name is not None and name not in source]:
        source = source.reset_index(levels)
    names = _column_names(file, [str(name) for name in source.columns], "")
    cells = {name: _texts(source.iloc[:, at]) for at, name in names.items()}
    frame = pd.DataFrame(cells, index=np.arange(len(source)) + first_row, dtype=str)
    frame.attrs.update(file=file, semicolons=False, notes=[])
    return _without_spare_rows(frame, "")


def _texts(column: pd.Series) -> list[str]:
    # Widened to 64 bits, 24.1 would become 24.100000381.
    cells = column.astype(str) if column.dtype == np.float32 else column.astype(object)
    return [workbooks.cell_text(cell).strip() for cell in cells.where(column.notna(), "").tolist()]


def _column_names(file: str, header: Sequence[str], place: str) -> dict[int, str]:
    """By position, for the columns that have a name."""
    names: dict[str, int] = {}
    for at, name in enumerate(map(header_name, header)):
        if name in names:
            raise Refusal(f"{file}{place}: two columns are named “{name}”.")
        if name and not name.startswith("unnamed: "):
            names[name] = at
    if not names:
        raise EmptyFile(f"{file} has no row of column names.")
    return {at: name for name, at in names.items()}


def _frame(file: str, header: Sequence[str], body: list[Sequence[str]], first_row: int, max_rows: int) -> pd.DataFrame:
    names = _column_names(file, header, f", row {first_row - 1}")
    for number, row in enumerate(body, first_row):
        if len(row) > len(header) and "".join(row[len(header) :]).strip():
            raise Refusal(
                f"{file}, row {number}: it has {len(row)} cells under {len(header)} column names. "
                "Look for a decimal comma or another separator that is not in quotes."
            )
    filled = np.flatnonzero(list(map(any, body)))
    body = list(filter(any, body))
    cells = {name: [row[at].strip() if at < len(row) else "" for row in body] for at, name in names.items()}
    frame = _without_spare_rows(pd.DataFrame(cells, index=filled + first_row, dtype=str), header[min(names)].strip())
    if len(frame) > max_rows:
        raise limits.too_many_rows(file, max_rows)
    frame.attrs["file"] = file
    return frame


def _without_spare_rows(frame: pd.DataFrame, first_heading: str) -> pd.DataFrame:
    """Drop blank rows, and the header where tables pasted one after another repeat it."""
    first = frame.iloc[:, 0]
    blank = frame[first == ""]
    spare = blank.index[(blank == "").all(axis=1)]
    if first_heading and len(headings := frame[first.isin([first_heading, f"\ufeff{first_heading}"])]):
        spare = spare.append(headings.index[(headings.map(header_name) == list(frame)).all(axis=1)])
    return frame.drop(spare) if len(spare) else frame
