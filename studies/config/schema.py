"""The base of every table in a study or benchmark file, and its faults in plain words."""

import re
import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from studies.errors import Refusal

KINDS = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a number",
    "string_type": "text in quotes",
}
Schema = TypeVar("Schema", bound="Table")
OneOrMore = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class Table(BaseModel):
    """It takes no key that it does not know, and never turns one type into another."""

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"There is no setting “{key}”. {cls.advice_on(key)}")
        return given

    @classmethod
    def advice_on(cls, key: str) -> str:
        if close := get_close_matches(key.lower(), cls.model_fields, n=1):
            return f"Did you mean “{close[0]}”?"
        return f"It can have: {', '.join(cls.model_fields)}."

    def given(self) -> dict[str, Any]:
        """The keys that were written, without the defaults."""
        return self.model_dump(exclude_unset=True)


def one_of(choices: Collection[str]) -> AfterValidator:
    def check(value: str) -> str:
        if value not in choices:
            raise ValueError(f"Choose from {', '.join(filter(None, choices))}, not “{value}”.")
        return value

    return AfterValidator(check)


def checked(schema: type[Schema], values: Mapping[str, Any], where: str = "", context: Any = None) -> Schema:
    """`where` is the table's heading, such as "[recruiting]", if it is checked apart from its file."""
    try:
        return schema.model_validate(values, context=context)
    except ValidationError as error:
        raise Refusal(" ".join(_worded(fault, where) for fault in error.errors())) from None


def parse_toml(schema: type[Schema], text: str, file: str, context: Any = None, **defaults: Any) -> Schema:
    try:
        return checked(schema, defaults | tomllib.loads(re.sub(r"\r\n?", "\n", text)), context=context)
    except (tomllib.TOMLDecodeError, Refusal) as fault:
        hint = " Write Windows paths with / or in 'single quotes'." if re.search("Unescaped|hex", str(fault)) else ""
        raise Refusal(f"{file}: {fault}{hint}") from fault


def _worded(fault: ErrorDetails, where: str) -> str:
    kind, path = fault["type"], fault["loc"]
    if kind in ("model_type", "dict_type") and len(path) == 1:
        return f"“{path[0]}” should be one section, headed [{path[0]}]."
    if kind in ("list_type", "model_type"):
        return f"Each of the {path[0]} needs a section of its own, headed [[{path[0]}]]."
    place = _place(path, where, is_table=isinstance(fault["input"], dict) and kind == "value_error")
    if kind in KINDS:
        return f"{place} should be {KINDS[kind]}, not {fault['input']!r}."
    message = "This is needed." if kind == "missing" else fault["msg"].removeprefix("Value error, ")
    message = message.replace("Input should", "It should").rstrip(".")
    return f"{place}: {message}".removeprefix(": ") + ("" if message.endswith("?") else ".")


def _place(path: tuple[int | str, ...], where: str, *, is_table: bool) -> str:
    """Such as "[task] contact" or "[[models]] 2 recipe"."""
    keys = [part for part in path if isinstance(part, str)]
    if where or not (len(path) > 1 or (path and is_table)):
        return " ".join([where, *keys]).strip()
    heading = f"[[{path[0]}]] {path[1] + 1}" if len(path) > 1 and isinstance(path[1], int) else f"[{path[0]}]"
    return " ".join([heading, *keys[1:]])
