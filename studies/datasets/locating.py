"""Find the photo that each row of a label table names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

import pandas as pd

from studies.datasets.names import PHOTO_SUFFIX, Names, folded
from studies.datasets.sources import Source
from studies.errors import Refusal

ITEM = "{item}"
ANYWHERE_IN_THE_NAME = f"*{ITEM}*"


def locate(source: Source, items: pd.Series, pattern: str, notes: list[str]) -> tuple[dict[int, str], dict[int, str]]:
    """By row: the file that an item names, and the reason where there is no one such file."""
    candidates = _by_pattern(source, items.tolist(), pattern) if pattern else _by_name(source, items.tolist(), notes)
    found, reasons = {}, {}
    others = {PurePosixPath(folded(name)).stem: name for name in source.names()} if [] in candidates.values() else {}
    for row, item in items.items():
        files = candidates[item]
        if len(files) == 1:
            found[row] = files[0]
        elif files:
            reasons[row] = f"the photo “{item}” could be {files[0]} or {files[1]}"
        else:
            reasons[row] = f"the photo “{item}” was not found{_likely_cause(source, item, others)}"
    return found, reasons


def _by_name(source: Source, items: list[str], notes: list[str]) -> dict[str, list[str]]:
    as_typed = {item: item.replace("\\", "/") for item in items}
    exact = {name for name in as_typed.values() if source.holds(name)}
    names = Names("the photos", exact if len(exact) == len(items) else [*exact, *source.photos()])
    by_name = names.candidates(as_typed.values(), one_each=True)
    candidates = {item: by_name[name] for item, name in as_typed.items()}
    lost = [item for item in items if not candidates[item]]
    if len(lost) > len(items) / 2:
        inside = _by_pattern(source, items, ANYWHERE_IN_THE_NAME)
        candidates |= {item: inside[item] for item in lost}
        if several := next((item for item in lost if len(inside[item]) > 1), None):
            example = PHOTO_SUFFIX.sub("", PurePosixPath(inside[several][0]).name).replace(several, ITEM)
            notes.append(
                f"Several files have “{several}” in their names. To choose among them, give a pattern for the photos' "
                f"names, such as “{example}” with * for whatever varies."
            )
        elif one := next((item for item in lost if inside[item]), None):
            notes.append(f"Photos were found by the item within their names, as “{one}” is in {inside[one][0]}.")
    return candidates


def _by_pattern(source: Source, items: list[str], pattern: str) -> dict[str, list[str]]:
    """The files whose paths end as the pattern says. A * stands for any text within one name."""
    if pattern.count(ITEM) != 1:
        raise Refusal(f"The pattern “{pattern}” should have {ITEM} once, as in “set-{ITEM}-*-neutral”.")
    before, after = (".*".join(map(re.escape, part.split("*"))) for part in _plain(pattern).split(ITEM))
    levels = _plain(pattern).count("/") + 1
    by_key = defaultdict(list)
    for item in items:
        by_key[_plain(item)].append(item)
    lengths = {len(key) for key in by_key}
    fits: list[tuple[str, str, str]] = []
    for file in source.photos():
        name = "/".join(_plain(file).split("/")[-levels:])
        for start, end in _whole_words(name, lengths):
            if name[start:end] in by_key and re.fullmatch(before, name[:start]) and re.fullmatch(after, name[end:]):
                fits += [(item, file, re.sub(r"\d+", "0", name[:start])) for item in by_key[name[start:end]]]
    # In 13_12.jpg, only one of the numbers is the item: the one that stands where most files have theirs.
    lead_ins = Counter(lead_in for _, _, lead_in in fits).most_common(2)
    if len(lead_ins) == 2 and lead_ins[0][1] > lead_ins[1][1]:
        fits = [fit for fit in fits if fit[2] == lead_ins[0][0] or not fit[0].isdecimal()]
    claims = dict.fromkeys((item, file) for item, file, _ in fits)
    claimants = Counter(file for _, file in claims)
    candidates: dict[str, list[str]] = {item: [] for item in items}
    for item, file in claims:
        if claimants[file] == 1:
            candidates[item].append(file)
    return candidates


def _plain(name: str) -> str:
    """Without what programs alter: case, slashes, suffix and leading zeros."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", PHOTO_SUFFIX.sub("", folded(name).replace("\\", "/")))


def _whole_words(name: str, lengths: Collection[int]) -> Iterator[tuple[int, int]]:
    """The spans of these lengths that cut no word or number in two."""
    edges = {len(name), *(word.start() for word in re.finditer(r"\d+|[^\W\d_]+|.", name))}
    return ((start, start + length) for start in sorted(edges) for length in lengths if start + length in edges)


def _likely_cause(source: Source, item: str, files_by_stem: dict[str, str]) -> str:
    if source.has_local_names and not item.isascii():
        return ": the ZIP has its names in a local encoding, not UTF-8. Unpack it, and pack it again with UTF-8 names"
    other = files_by_stem.get(PurePosixPath(folded(item).replace("\\", "/")).stem, "")
    if other and not PHOTO_SUFFIX.search(other):
        return f": there is {other}, but its format is not read"
    return ""
