"""CSV and XLSX files in which users' text stays text."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

# Apostrophes already there are escaped too, so that `read_sheet` can undo this exactly.
FORMULA_START = re.compile(r"'*[=+\-@\t\r]")


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0")
    text = str(value)
    return f"'{text}" if FORMULA_START.match(text) else text


def _cells(column: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(column)
    return np.array([*map(_cell, distinct.tolist()), ""], dtype=object)[codes]


def csv_text(frame: pd.DataFrame) -> str:
    """The frame without its index. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, frame.columns))
    writer.writerows(zip(*(_cells(column) for _, column in frame.items()), strict=True))
    return text.getvalue()


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    path.write_text(csv_text(frame), encoding="utf-8", newline="")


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
