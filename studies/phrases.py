"""Small pieces of English that messages and reports share."""

import re
from collections.abc import Iterable, Sequence

ROWS_LISTED = 10


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def without(text: str, names: Iterable[str], stand_in: str) -> str:
    """Replace each name where it stands as a word. A bare number is taken for a name only in quotes."""
    for name in sorted((name for name in names if name and name in text), key=len, reverse=True):
        pattern = f"(?<=“){name}(?=”)" if name.isdecimal() else rf"(?<![\w-]){re.escape(name)}(?![\w-])"
        text = re.sub(pattern, stand_in, text)
    return text


def reading_remarks(notes: Sequence[str], left_out: Sequence[Sequence[object]]) -> list[str]:
    """How a table was read, and which rows (number, reason) were left out."""
    remarks = [*notes, *(f"Left out row {row}: {reason}." for row, reason in left_out[:ROWS_LISTED])]
    if len(left_out) > ROWS_LISTED:
        remarks.append(f"Left out {len(left_out) - ROWS_LISTED:,} more rows.")
    return remarks
