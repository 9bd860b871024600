"""A study's [[conditions]], from a file or from the admin."""

from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator

from studies.config.model_entries import Crop
from studies.config.schema import Table, checked
from studies.design.bins import POOLED
from studies.design.conditions import Condition
from studies.errors import Refusal

MAX_CONDITIONS = 12
MAX_BLUR = 20
USUAL_BLUR = 2


class ConditionEntry(Table):
    """What it leaves out is as under [pairs] and [task]."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]
    crop: Crop = ""
    exposure_ms: Annotated[int, Field(ge=0, le=600_000)] = 0
    inverted: bool = False
    blur: Annotated[float, Field(ge=0, le=MAX_BLUR)] = 0
    grey: bool = False

    @field_validator("blur", mode="before")
    @classmethod
    def _true_is_the_usual_blur(cls, blur: Any) -> Any:
        return {True: USUAL_BLUR, False: 0}[blur] if isinstance(blur, bool) else blur

    @field_validator("name")
    @classmethod
    def _can_head_a_column(cls, name: str) -> str:
        if not name.isprintable() or name.casefold() == POOLED:
            raise ValueError(f"Use plain text on one line, other than “{POOLED}”.")
        return name


def checked_conditions(given: list[dict[str, Any]], usual: Condition) -> list[dict[str, Any]]:
    """Return them as a study stores them. `usual` has the study's own crop and exposure."""
    if len(given) > MAX_CONDITIONS:
        raise Refusal(f"A study can have up to {MAX_CONDITIONS} conditions.")
    entries = [checked(ConditionEntry, each, f"Condition {number}").given() for number, each in enumerate(given, 1)]
    names: set[str] = set()
    by_look: dict[Condition, str] = {}
    for entry in entries:
        name, look = entry["name"], replace(replace(usual, **entry), name="")
        if name.casefold() in names:
            raise Refusal(f"Two conditions are called “{name}”. Give each its own name.")
        if look in by_look:
            raise Refusal(
                f"The conditions “{by_look[look]}” and “{name}” show the same thing. "
                "Give one another crop, exposure time, inversion, blur or colour."
            )
        names.add(name.casefold())
        by_look[look] = name
    return entries
