"""Screeners as a researcher writes them, turned into Prolific's filters."""

from difflib import get_close_matches
from typing import Any, TypeVar

from studies.errors import Refusal
from studies.recruiting.prolific_replies import Screener

Known = TypeVar("Known")


def _look_up(word: str, known: dict[str, Known], kind: str) -> Known:
    if word.lower() in known:
        return known[word.lower()]
    hint = "".join(f" Did you mean “{near}”?" for near in get_close_matches(word.lower(), known, n=1))
    raise Refusal(f"Prolific has no {kind} “{word}”.{hint}")


def resolve_screeners(text: str, offered: list[Screener]) -> list[dict[str, Any]]:
    """Each line is a filter's title or id, then its choices or the two ends of its range, split by bars."""
    by_name = {name.lower(): one for one in offered for name in (one.title, one.filter_id) if name}
    filters = []
    for line in filter(str.strip, text.splitlines()):
        name, *values = (part.strip() for part in line.split("|"))
        screener = _look_up(name, by_name, "screener called")
        selected: dict[str, Any]
        if screener.type == "range":
            if len(values) != 2 or not all(value.isdecimal() for value in values):
                raise Refusal(f"Give “{name}” its lowest and highest whole number: {name} | 18 | 65")
            selected = {"selected_range": dict(zip(("lower", "upper"), sorted(map(int, values)), strict=True))}
        elif not values:
            raise Refusal(f"Give “{name}” at least one choice, after a bar.")
        elif screener.data_type == "ChoiceID":
            choices = {str(label).lower(): key for key, label in (screener.choices or {}).items()}
            selected = {"selected_values": [_look_up(value, choices, f"{name} choice") for value in values]}
        else:
            selected = {"selected_values": values}  # Ids of studies, participants or groups.
        filters.append({"filter_id": screener.filter_id, **selected})
    return filters
