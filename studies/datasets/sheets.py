"""The one reader of users' CSV, TSV and spreadsheet files."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import charset_normalizer
import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from studies.errors import Refusal

MAX_BYTES = 500 * 2**20
MAX_ROWS = 5_000_000
HEADER_WITHIN = 50
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = WORKBOOKS | {".csv", ".tsv", ".txt"}
MISSING = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", ".", "-", "--", "–", "—", "?"}
NO_NUMBER = MISSING | {"none", "missing", "unknown", "#div/0!", "#value!", "#null!"}

Rows = Iterator[Sequence[str]]


def read_sheet(path: Path, expected: Iterable[str]) -> pd.DataFrame:
    """Stripped text cells under lower-case headers, indexed by the row's number in the file.

    The separator, the worksheet and the header row are those that show most of the `expected` names.
    Empty rows and unnamed columns are dropped.
    """
    path = Path(path)
    if not path.is_file():
        raise Refusal(f"{path}: there is no such file.")
    _check_size(path, path.stat().st_size)
    names = {header_name(name) for name in expected}
    try:
        readings = _worksheets(path) if path.suffix.lower() in WORKBOOKS else _separations(path)
        heads = {key: list(islice(rows, HEADER_WITHIN)) for key, rows in readings.items()}
        places = [(key, at) for key, head in heads.items() for at, row in enumerate(head) if any(row)]
        if not places:
            raise Refusal(f"{path.name} is empty.")
        key, at = max(places, key=lambda place: _likeness(heads[place[0]][place[1]], names))
        body = heads[key][at + 1 :] + list(islice(readings[key], MAX_ROWS + 1))
    except (CalamineError, zipfile.BadZipFile, csv.Error) as error:
        raise Refusal(f"{path.name} cannot be read as a table: {error}.") from error
    if len(body) > MAX_ROWS:
        raise Refusal(f"{path.name} has more than the limit of {MAX_ROWS:,} rows.")
    sheet = _frame(path.name, heads[key][at], body, first_row=at + 2)
    sheet.attrs.update(file=path.name, semicolons=key == ";")
    return sheet


def header_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").lower().split())


def refusal(sheet: pd.DataFrame, row: int, cause: str) -> Refusal:
    return Refusal(f"{sheet.attrs['file']}, row {row}: {cause}")


def require(sheet: pd.DataFrame, *names: str) -> str:
    """The first of `names` that is a column."""
    for name in names:
        if name in sheet:
            return name
    wanted = " or ".join(f"“{name}”" for name in names)
    raise Refusal(f"{sheet.attrs['file']} has no column {wanted}. Its columns are: {', '.join(sheet)}.")


def numbers(sheet: pd.DataFrame, column: str, cells: pd.Series | None = None) -> pd.Series:
    """A column as floats, with NaN for a missing value. `cells` stands in for its text, say without units."""
    text = sheet[column] if cells is None else cells
    text = text[~text.str.lower().isin(NO_NUMBER)]
    if text.str.contains(r"[^\d.]").any() or sheet.attrs["semicolons"]:
        text = _with_decimal_points(sheet, column, text)
    valid = text.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
    # Python's own conversion is correctly rounded, so a value that Pairlab wrote reads back the same.
    values = text.where(valid).astype(object).astype(float)
    if (bad := ~np.isfinite(values)).any():
        row = bad.idxmax()
        raise refusal(sheet, row, f"the {column} “{sheet.at[row, column]}” is not a number.")
    return values.reindex(sheet.index)


def _with_decimal_points(sheet: pd.DataFrame, column: str, text: pd.Series) -> pd.Series:
    text = text.str.replace("−", "-").str.replace(r"(?<=\d)[\s'’](?=\d{3}(\D|$))", "", regex=True)
    marked = text[text.str.contains("[.,]")]
    either = marked.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    marks = set(marked[~either].str.extract(r"([.,])[^.,]*$")[0])
    if either.any() and not marks:
        usual, other = ",." if sheet.attrs["semicolons"] else ".,"
        odd = marked[marked.str.contains(other, regex=False)]
        # Beside semicolons, 27.345 is a decimal unless whole hundreds suggest that it counts thousands.
        if len(odd) and (usual == "." or text.str.fullmatch(r"\d{3}").any()):
            row = odd.index[0]
            cause = f"“{other}” in the {column} “{odd[row]}” could mark decimals or thousands."
            raise refusal(
                sheet, row, f"{cause} Save the column with “{usual}” for decimals and no thousands mark."
            )
    if len(marks) == 1:
        thousands, decimal = (r"\.", ",") if marks == {","} else (",", r"\.")
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({decimal}\d*)?")
        text = text.mask(grouped, text[grouped].str.replace(thousands, "", regex=True))
    return text.str.replace(",", ".")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(f"{path.name} holds more than the limit of {MAX_BYTES >> 20} MB for a table.")


def _separations(path: Path) -> dict[str, Rows]:
    match = charset_normalizer.from_bytes(path.read_bytes()).best()
    if match is None:
        raise Refusal(f"{path.name} is not text. Save it as CSV, TSV or XLSX.")
    # Pairlab's exports put an apostrophe before text that a spreadsheet would run as a formula.
    text = re.sub(r"""'(?<![^,;\t\n"]')(?='*[=+\-@\t\r])""", "", str(match))
    lines = io.StringIO(text, newline=None).readlines()
    return {mark: csv.reader(lines, delimiter=mark, skipinitialspace=True) for mark in ",;\t|"}


def _worksheets(path: Path) -> dict[str, Rows]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
    with CalamineWorkbook.from_path(path) as book:
        grids = {
            name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names
        }
    return {name: ([_cell_text(cell) for cell in row] for row in grid) for name, grid in grids.items()}


def _cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _likeness(row: Sequence[str], names: set[str]) -> tuple[int, int]:
    """How like a header a row is: by expected names, then by distinct cells that are not numbers."""
    cells = {header_name(cell) for cell in row} - {""}
    return len(cells & names), sum(cell[0].isalpha() for cell in cells)


def _frame(file: str, header: Sequence[str], body: list[Sequence[str]], first_row: int) -> pd.DataFrame:
    names = [header_name(cell) for cell in header]
    kept = [at for at, name in enumerate(names) if name and not name.startswith("unnamed: ")]
    columns = [names[at] for at in kept]
    if not columns:
        raise Refusal(f"{file} has no row of column names.")
    if twice := [name for name in columns if columns.count(name) > 1]:
        raise Refusal(f"{file}, row {first_row - 1}: two columns are named “{twice[0]}”.")
    rows = {}
    for number, row in enumerate(body, first_row):
        if len(row) > len(names) and "".join(row[len(names) :]).strip():
            raise Refusal(
                f"{file}, row {number}: it has {len(row)} cells under {len(names)} column names. "
                "Look for a decimal comma or another separator that is not in quotes."
            )
        cells = [row[at].strip() if at < len(row) else "" for at in kept]
        # Tables pasted one after another repeat their header.
        if any(cells) and (cells[0].lower() != columns[0] or list(map(header_name, cells)) != columns):
            rows[number] = cells
    return pd.DataFrame(list(rows.values()), index=list(rows), columns=columns, dtype=str)
