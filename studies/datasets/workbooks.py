"""The sheets of an Excel or OpenDocument workbook."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import ParseError

from defusedxml import DefusedXmlException, ElementTree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from studies.datasets import limits
from studies.errors import Refusal

SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
FILLED_XLSX_CELL = re.compile(rb""" r=["']([A-Z]+)(\d+)["'][^>/]*>""")
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass(frozen=True)
class Worksheet:
    name: str
    hidden: bool
    rows: Iterator[list[str]]


@dataclass
class Extent:
    """How far a sheet's filled cells reach, and how many they are."""

    last_row: int = 0
    last_column: int = 0
    rows: int = 0
    cells: int = 0


def worksheets(path: Path, max_rows: int) -> list[Worksheet]:
    try:
        if zipfile.is_zipfile(path):
            _check_extents(path, max_rows)
        with CalamineWorkbook.from_path(path) as book:
            return [
                Worksheet(
                    name=about.name,
                    hidden=about.visible != SheetVisibleEnum.Visible,
                    rows=_rows(book.get_sheet_by_name(about.name, load_merged_cells=False)),
                )
                for about in book.sheets_metadata
            ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, DefusedXmlException) as error:
        raise Refusal(f"{path.name} cannot be read as a table: {error}.") from error


def cell_text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _rows(page: CalamineSheet) -> Iterator[list[str]]:
    if page.start is not None:
        for row in page.iter_rows():
            yield [cell_text(cell) for cell in row] if row.count("") < len(row) else []


def _check_extents(path: Path, max_rows: int) -> None:
    """Calamine allocates every cell up to the farthest one filled, and aborts the process if it cannot."""
    area = empty = 0
    with zipfile.ZipFile(path) as archive:
        limits.check_size(path.name, sum(member.file_size for member in archive.infolist()))
        for extent in _extents(archive, max_rows + limits.HEADER_WITHIN):
            if extent.rows > max_rows + limits.HEADER_WITHIN:
                raise limits.too_many_rows(path.name, max_rows)
            area += extent.last_row * extent.last_column
            empty += extent.last_row * extent.last_column - extent.cells
            corner = f"{path.name} reaches to cell {_letters(extent.last_column)}{extent.last_row}"
            advice = "Delete any stray cells beyond the table, or save the sheet as CSV."
            if area > limits.MAX_CELLS:
                raise Refusal(f"{corner}, past the limit of {limits.MAX_CELLS:,} cells. {advice}")
            if empty > limits.MAX_EMPTY_CELLS:
                raise Refusal(f"{corner}, past the limit of {limits.MAX_EMPTY_CELLS:,} empty cells. {advice}")


def _extents(archive: zipfile.ZipFile, enough_rows: int) -> Iterator[Extent]:
    for name in archive.namelist():
        if name == "content.xml":
            with archive.open(name) as content:
                yield from _ods_extents(content, enough_rows)
        elif re.fullmatch(r"xl/worksheets/[^/]+", name):
            with archive.open(name) as content:
                yield _xlsx_extent(content, enough_rows)


def _xlsx_extent(content: IO[bytes], enough_rows: int) -> Extent:
    extent, unfinished_tag = Extent(), b""
    while extent.rows <= enough_rows and (piece := content.read(2**20)):
        whole_tags, _, unfinished_tag = (unfinished_tag[-1000:] + piece).rpartition(b"<")
        if cells := FILLED_XLSX_CELL.findall(whole_tags):
            rows = {int(row) for _, row in cells}
            extent.rows += len(rows - {extent.last_row})
            extent.cells += len(cells)
            extent.last_row = max(extent.last_row, *rows)
            extent.last_column = max(extent.last_column, *(_column_number(letters) for letters, _ in cells))
    return extent


def _ods_extents(content: IO[bytes], enough_rows: int) -> Iterator[Extent]:
    """OpenDocument gives no addresses: a row or a cell says how many times it is repeated."""
    extent, row_number = Extent(), 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{ODS_TABLE}table-row":
            height = _repeats(element.get(f"{ODS_TABLE}number-rows-repeated", ""))
            row_number += height
            column_number = filled = 0
            for cell in element:
                width = _repeats(cell.get(f"{ODS_TABLE}number-columns-repeated", ""))
                column_number += width
                if len(cell) or ODS_VALUE_TYPE in cell.attrib or f"{ODS_TABLE}formula" in cell.attrib:
                    filled += width
                    extent.last_column = max(extent.last_column, column_number)
            if filled:
                extent.last_row = row_number
                extent.rows += height
                extent.cells += height * filled
            element.clear()
        if element.tag == f"{ODS_TABLE}table" or extent.rows > enough_rows:
            yield extent
            extent, row_number = Extent(), 0


def _repeats(attribute: str) -> int:
    return int(attribute) if attribute.isdecimal() else 1


@cache
def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


def _letters(column_number: int) -> str:
    letters = ""
    while column_number:
        column_number, place = divmod(column_number - 1, 26)
        letters = chr(ord("A") + place) + letters
    return letters
