"""The rows of a CSV, TSV or other text file."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from studies.datasets import limits
from studies.datasets.text import encoding_of
from studies.errors import Refusal

SEPARATORS = ",;\t|"
# Pairlab's exports put an apostrophe before text that a spreadsheet would run as a formula.
FORMULA_GUARD = re.compile(r"""'(?<![^,;\t\n"]')(?='*[=+\-@\t\r])""")

# jsPsych keeps whole recordings in one cell.
csv.field_size_limit(limits.MAX_ROW_LENGTH)


def separations(path: Path, max_rows: int) -> dict[str, Iterator[list[str]]]:
    """The file's rows as each separator would have them, read as they are asked for. The last is always empty."""
    _check_length(path, max_rows)
    encoding = encoding_of(path.read_bytes())
    return {mark: csv.reader(_lines(path, encoding), delimiter=mark, skipinitialspace=True) for mark in SEPARATORS}


def _check_length(path: Path, max_rows: int) -> None:
    filled = 0
    # Latin-1 takes any bytes, and is enough for counting lines.
    with path.open(encoding="latin-1") as file:
        for number, line in enumerate(iter(partial(file.readline, limits.MAX_ROW_LENGTH), "")):
            if len(line) == limits.MAX_ROW_LENGTH:
                raise Refusal(f"{path.name} has a row of more than the limit of {len(line):,} characters.")
            if line.strip(',;|" \t\n\0'):
                filled += 1
            if filled > max_rows + limits.HEADER_WITHIN:
                raise limits.too_many_rows(path.name, max_rows)
            # UTF-16 counts double here, since a zero byte parts the two halves of its line ending.
            if number > 2 * limits.MAX_ROWS:
                raise limits.too_many_rows(path.name, limits.MAX_ROWS)


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, errors="replace") as file:
        for line in file:
            if "\0" in line:
                raise Refusal(f"{path.name} is not text. Save it as CSV, TSV or XLSX.")
            if line.startswith("```"):  # Around a table that was copied from a chat.
                line = "\n"
            yield FORMULA_GUARD.sub("", line) if "'" in line else line
    # An open quote swallows this empty row along with the rest of the file, which shows it up.
    yield "\n"
