"""The one rule by which a name finds an item of a label table, or an item finds its photo."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from urllib.parse import unquote

import pandas as pd

from studies.datasets.cells import each_distinct
from studies.datasets.faults import refusal

PHOTO_SUFFIX = re.compile(r"\.(jpe?g|jfif|jpe|png|bmp|webp|tiff?|avif|hei[cf]|gif|p[gp]m|jp2)$", re.IGNORECASE)
MOST_COMPARED = 100

Parts = tuple[str, ...]


class Names:
    """Finds the item that a name means, whatever its letter case, suffix, leading zeros, folders or web address.

    The items whose paths end most like the name are its candidates, and it means the only one.
    """

    def __init__(self, file: str, items: Iterable[str]) -> None:
        self.file, self.items = file, set(items) - {""}

    def find(self, name: str) -> str | None:
        return self.find_all([name])[name]

    def find_all(self, names: Iterable[str]) -> dict[str, str | None]:
        return {name: found[0] if len(found) == 1 else None for name, found in self.candidates(names).items()}

    def candidates(self, names: Iterable[str], one_each: bool = False) -> dict[str, list[str]]:
        """What each of some names, found together in one file, could mean.

        With `one_each`, they are all different photos, so a/1.jpg and b/1.jpg cannot both be 1.jpg.
        """
        found = {name: [name] for name in names}
        inexact = {name: _parts(name) for name in found if name not in self.items}
        if not inexact:
            return found
        shared = {}
        for name, parts in inexact.items():
            shared[name], matches = self._longest_match(parts)
            found[name] = _spelt_most_like(name, matches)
        # test/1.jpg is the item x/test/1.jpg, so train/1.jpg beside it is some other photo.
        claims: dict[str, Counter[int]] = defaultdict(Counter)
        for name, matches in found.items():
            if len(matches) == 1:
                claims[matches[0]][shared.get(name) or len(_parts(name))] += 1
        for name, parts in inexact.items():
            if len(found[name]) == 1 and shared[name] < len(parts):
                (item,) = found[name]
                contested = one_each and claims[item][shared[name]] > 1
                if contested or shared[name] < max(claims[item]):
                    found[name] = []
        return found

    def of(self, cells: pd.Series) -> pd.Series:
        return each_distinct(cells, self.find_all(cells.unique().tolist()).get)

    def required(self, sheet: pd.DataFrame, column: str, cells: pd.Series | None = None) -> pd.Series:
        """The item in each of a column's cells, or in the `cells` that stand in for them."""
        cells = sheet[column] if cells is None else cells
        found = self.of(cells)
        if found.isna().any():
            row = found.isna().idxmax()
            raise refusal(sheet, row, self._why_not(cells[row], column))
        return found

    def _why_not(self, name: str, column: str) -> str:
        if not name:
            return f"“{column}” is empty."
        cause = f"“{name}” under “{column}” names no one item of {self.file}."
        if len(several := self.candidates([name])[name]) > 1:
            return f"{cause} It could be {several[0]} or {several[1]}."
        return cause

    @cached_property
    def _by_ending(self) -> dict[Parts, list[str]]:
        endings = defaultdict(list)
        for item in sorted(self.items):
            parts = _parts(item)
            for start in range(len(parts)):
                endings[parts[start:]].append(item)
        return dict(endings)

    @cached_property
    def _folders(self) -> set[tuple[str, int]]:
        """Each folder's name, with how many levels it lies above a photo."""
        return {(ending[0], len(ending) - 1) for ending in self._by_ending if len(ending) > 1}

    def _longest_match(self, parts: Parts) -> tuple[int, list[str]]:
        """How many of a path's last parts some items share, and those items."""
        for length in range(len(parts), 0, -1):
            matches = self._by_ending.get(parts[-length:], [])
            if matches and length < len(parts) and (parts[-length - 1], length) in self._folders:
                # The items have a folder of that name, so a photo in another of their folders is not this one.
                return length, [item for item in matches[:MOST_COMPARED] if len(_parts(item)) == length]
            if matches:
                return length, matches
        return 0, []


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _path(name: str) -> str:
    return unquote(re.split("[?#]", name)[0]) if "://" in name else name


def _parts(name: str) -> Parts:
    """A path's folders and stem, without what programs alter: case, suffix and leading zeros."""
    *folders, stem = re.split(r"[/\\]+", PHOTO_SUFFIX.sub("", folded(_path(name))))
    # pandas writes 7 as 7.0 in a column that has gaps.
    if (digits := stem.removesuffix(".0")).isdecimal():
        stem = digits.lstrip("0") or "0"
    return (*(folder for folder in folders if folder not in ("", ".", "..")), stem)


def _spelt_most_like(name: str, matches: list[str]) -> list[str]:
    """Of 7.jpg, 07.jpg and 7.png, the one that was typed."""
    if not 1 < len(matches) <= MOST_COMPARED:
        return matches

    def last_part(path: str) -> str:
        return re.split(r"[/\\]", _path(path))[-1]

    def stem(path: str) -> str:
        return PHOTO_SUFFIX.sub("", last_part(path))

    for spelling in (lambda path: folded(stem(path)), lambda path: folded(last_part(path)), stem, last_part):
        matches = [match for match in matches if spelling(match) == spelling(name)] or matches
    return matches
