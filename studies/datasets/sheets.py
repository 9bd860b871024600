"""The one reader of users' CSV, TSV and spreadsheet files."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from studies.datasets.text import decode
from studies.errors import Refusal

MAX_BYTES = 500 * 2**20
MAX_ROWS = 5_000_000
MAX_CELLS = 20_000_000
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
        # The garbage collector soon stops visiting tuples of text, which halves the time for a long file.
        body = heads[key][at + 1 :] + list(map(tuple, islice(readings[key], MAX_ROWS + 2)))
    except csv.Error as error:
        raise Refusal(f'{path.name} has a cell that is far too long. Look for a quote (") left open.') from error
    except (CalamineError, zipfile.BadZipFile) as error:
        raise Refusal(f"{path.name} cannot be read as a table: {error}.") from error
    if len(body) > MAX_ROWS + 1:
        raise Refusal(f"{path.name} has more than the limit of {MAX_ROWS:,} rows.")
    if path.suffix.lower() not in WORKBOOKS and (not body or body[-1]):
        raise Refusal(f'{path.name}, row {at + 1 + len(body)}: a quote (") opens here and is never closed.')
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
            raise refusal(sheet, row, f"{cause} Save the column with “{usual}” for decimals and no thousands mark.")
    if len(marks) == 1:
        thousands, decimal = (r"\.", ",") if marks == {","} else (",", r"\.")
        grouped = text.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}({thousands}\d{{3}})+({decimal}\d*)?")
        text = text.mask(grouped, text[grouped].str.replace(thousands, "", regex=True))
    return text.str.replace(",", ".")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(f"{path.name} holds more than the limit of {MAX_BYTES >> 20} MB for a table.")


def _separations(path: Path) -> dict[str, Rows]:
    text = decode(path.read_bytes())
    if "\0" in text:
        raise Refusal(f"{path.name} is not text. Save it as CSV, TSV or XLSX.")
    # Pairlab's exports put an apostrophe before text that a spreadsheet would run as a formula.
    text = re.sub(r"""'(?<![^,;\t\n"]')(?='*[=+\-@\t\r])""", "", text)
    lines = io.StringIO(text, newline=None).readlines()
    # An open quote swallows this empty last row along with the rest of the file, which shows it up.
    lines.append("\n")
    return {mark: csv.reader(lines, delimiter=mark, skipinitialspace=True) for mark in ",;\t|"}


def _worksheets(path: Path) -> dict[str, Rows]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
            for name in filter(re.compile(r"xl/worksheets/[^/]+$").match, archive.namelist()):
                _check_area(path, archive.read(name))
    with CalamineWorkbook.from_path(path) as book:
        pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    grids = {page.name: page.to_python(skip_empty_area=False) for page in pages}
    return {name: ([_cell_text(cell) for cell in row] for row in grid) for name, grid in grids.items()}


def _check_area(path: Path, worksheet: bytes) -> None:
    """Calamine allocates every cell up to the farthest one filled, and aborts the process if it cannot."""
    columns, last_row = {"A"}, 0
    for cell in re.finditer(rb' r="([A-Z]+)(\d+)"[^>/]*>', worksheet):
        columns.add(cell[1].decode())
        last_row = max(last_row, int(cell[2]))
    last = max(columns, key=lambda letters: (len(letters), letters))
    width = sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(last)))
    if width * last_row > MAX_CELLS:
        raise Refusal(f"{path.name} reaches to cell {last}{last_row}, past the limit of {MAX_CELLS:,} cells.")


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
    for number, row in enumerate(body, first_row):
        if len(row) > len(names) and "".join(row[len(names) :]).strip():
            raise Refusal(
                f"{file}, row {number}: it has {len(row)} cells under {len(names)} column names. "
                "Look for a decimal comma or another separator that is not in quotes."
            )
    cells = {names[at]: [row[at].strip() if at < len(row) else "" for row in body] for at in kept}
    sheet = pd.DataFrame(cells, index=np.arange(len(body)) + first_row, dtype=str)
    # Tables pasted one after another repeat their header.
    spare = sheet[sheet[columns[0]].isin(["", header[kept[0]].strip(), f"\ufeff{header[kept[0]].strip()}"])]
    labels = spare.map(header_name)
    return sheet.drop(spare.index[(labels == "").all(axis=1) | (labels == columns).all(axis=1)])
