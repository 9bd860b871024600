"""CSV and XLSX files in which users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

# A spreadsheet set to another separator starts a cell at any of them. Apostrophes that are already there are
# escaped too, so that `read_sheet` can undo this exactly.
FORMULA_START = re.compile(r"""(?<![^,;\t\n"])(?='*[=+\-@\t\r])""")
ROWS_AT_ONCE = 250_000


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return str(value).removesuffix(".0")
    return FORMULA_START.sub("'", str(value))


def _cells(column: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    return np.array([*map(_cell, distinct.tolist()), ""], dtype=object)[codes]


def stream_csv(frame: pd.DataFrame, file: IO[str]) -> None:
    """The frame without its index. Text that a spreadsheet would run as a formula gains an apostrophe."""
    writer = csv.writer(file)
    writer.writerow(map(_cell, frame.columns))
    for start in range(0, len(frame), ROWS_AT_ONCE):
        columns = (_cells(column) for _, column in frame.iloc[start : start + ROWS_AT_ONCE].items())
        writer.writerows(zip(*columns, strict=True))


def csv_text(frame: pd.DataFrame) -> str:
    stream_csv(frame, text := io.StringIO())
    return text.getvalue()


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        stream_csv(frame, file)


def write_xlsx(sheets: Mapping[str, pd.DataFrame], path: Path) -> None:
    from openpyxl import Workbook  # slow to import, and `pairlab pairs` needs only CSV
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    book = Workbook()
    book.remove(book.active)
    for name, frame in sheets.items():
        sheet = book.create_sheet(name)
        for row in [
            list(frame.columns),
            *frame.astype(object).where(frame.notna(), None).to_numpy().tolist(),
        ]:
            sheet.append([ILLEGAL_CHARACTERS_RE.sub("", v) if isinstance(v, str) else v for v in row])
        for row in sheet.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"
        for cell in sheet[1]:
            cell.font = Font(bold=True)
            sheet.column_dimensions[cell.column_letter].width = max(14, len(cell.value) + 3)
        sheet.freeze_panes = "A2"
    book.save(path)
