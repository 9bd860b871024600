"""Screeners as a researcher writes them, turned into Prolific's filters."""

from collections.abc import Callable
from datetime import date
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import FiniteFloat, TypeAdapter

from studies.errors import Refusal
from studies.recruiting.prolific_replies import Screener

Known = TypeVar("Known")
RANGES: dict[str, tuple[Callable[[str], Any], str]] = {
    "integer": (int, "18 | 65"),
    "float": (TypeAdapter(FiniteFloat).validate_python, "1.5 | 2.5"),
    "date": (lambda text: date.fromisoformat(text).isoformat(), "2020-01-31 | 2025-12-31"),
}


def _look_up(word: str, known: dict[str, Known], kind: str) -> Known:
    if word.lower() in known:
        return known[word.lower()]
    hint = "".join(f" Did you mean “{near}”?" for near in get_close_matches(word.lower(), known, n=1))
    raise Refusal(f"Prolific has no {kind} “{word}”.{hint}")


def _range(name: str, screener: Screener, values: list[str]) -> dict[str, Any]:
    """An end that is left empty has no limit."""
    read, example = RANGES.get(screener.data_type or "", RANGES["integer"])
    try:
        ends = {end: read(value) for end, value in zip(("lower", "upper"), values, strict=True) if value}
    except ValueError:
        ends = {}
    if not ends:
        raise Refusal(f"Give “{name}” its lowest and highest value: {name} | {example}")
    return dict(zip(ends, sorted(ends.values()), strict=True))


def resolve_screeners(text: str, offered: list[Screener]) -> list[dict[str, Any]]:
    """Each line is a filter's title or id, then its choices or the two ends of its range, split by bars."""
    by_name = {name.lower(): one for one in offered for name in (one.title, one.filter_id) if name}
    filters = []
    for line in filter(str.strip, text.splitlines()):
        name, *values = (part.strip() for part in line.split("|"))
        screener = _look_up(name, by_name, "screener called")
        selected: dict[str, Any]
        if screener.type == "range":
            selected = {"selected_range": _range(name, screener, values)}
        elif not values:
            raise Refusal(f"Give “{name}” at least one choice, after a bar.")
        elif screener.data_type == "ChoiceID":
            choices = {str(label).lower(): key for key, label in (screener.choices or {}).items()}
            selected = {"selected_values": [_look_up(value, choices, f"{name} choice") for value in values]}
        else:
            selected = {"selected_values": values}  # Ids of studies, participants or groups.
        filters.append({"filter_id": screener.filter_id, **selected})
    return filters
