"""A study's settings as a TOML file."""

import re
import tomllib
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from django.core.exceptions import ValidationError

from studies.datasets.table import Columns
from studies.datasets.text import decode
from studies.errors import Refusal
from studies.models import Study

DATASET_SWITCHES = ["guardian_consent", "skip_bad_photos"]
DATASET_KEYS = ["table", "photos", "name", "trait", "basis", "measurement", *DATASET_SWITCHES, *vars(Columns())]
KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
LIST_SEPARATORS = {"bins": ",", "labels": ", ", "about_you": "\n"}


@dataclass(frozen=True)
class StudyFile:
    name: str
    dataset: dict[str, Any]
    settings: dict[str, Any]
    models: list[dict[str, Any]]
    recruiting: dict[str, Any]


def load(path: Path) -> StudyFile:
    return parse(decode(path.read_bytes()), path.name)


def parse(text: str, file: str) -> StudyFile:
    try:
        return _checked(tomllib.loads(re.sub(r"\r\n?", "\n", text)), Path(file).stem)
    except (tomllib.TOMLDecodeError, Refusal) as fault:
        hint = " Write Windows paths with / or in 'single quotes'." if re.search("Unescaped|hex", str(fault)) else ""
        raise Refusal(f"{file}: {fault}{hint}") from fault


def _checked(document: dict[str, Any], default_name: str) -> StudyFile:
    check_keys(document, ["name", "dataset", *Study.SECTIONS, "recruiting", "models"], "the file")
    for section in ("dataset", "recruiting", *Study.SECTIONS):
        if not isinstance(document.setdefault(section, {}), dict):
            raise Refusal(f"“{section}” should be one section, headed [{section}].")
    models = document.get("models", [])
    if not isinstance(models, list) or not all(isinstance(model, dict) for model in models):
        raise Refusal("Each model needs a section of its own, headed [[models]].")

    check_keys(document["dataset"], DATASET_KEYS, "[dataset]")
    for key, value in document["dataset"].items():
        check_kind(f"[dataset] {key}", value, bool if key in DATASET_SWITCHES else str)
    settings = Study().settings()
    for section, names in Study.SECTIONS.items():
        check_keys(document[section], names, f"[{section}]")
        settings |= {name: _setting(f"[{section}] ", name, value) for name, value in document[section].items()}
    name = _setting("", "name", document.get("name", default_name))
    return StudyFile(name, document["dataset"], settings, models, document["recruiting"])


def check_keys(table: dict[str, Any], allowed: Collection[str], where: str) -> None:
    for key in table:
        if key in allowed:
            continue
        advice = [f"It belongs under [{section}]." for section, names in Study.SECTIONS.items() if key in names]
        advice += [f"Did you mean “{close}”?" for close in get_close_matches(key.lower(), allowed, n=1)]
        raise Refusal(f"{where} has no setting “{key}”. {[*advice, 'It can have: ' + ', '.join(allowed) + '.'][0]}")


def check_kind(label: str, value: object, kind: type) -> None:
    if (type(value) is not kind and (kind, type(value)) != (float, int)) or value != value:  # TOML allows nan
        raise Refusal(f"{label} should be {KINDS[kind]}, not {value!r}.")


def _setting(section: str, name: str, value: Any) -> Any:
    """Check one value as the admin's form would."""
    field: Any = Study._meta.get_field(name)
    if name in LIST_SEPARATORS and isinstance(value, list):
        value = LIST_SEPARATORS[name].join(map(str, value))
    check_kind(section + name, value, str if field.choices else type(field.to_python(field.get_default())))
    try:
        return field.clean(value.strip() if isinstance(value, str) else value, None)
    except ValidationError as error:
        choices = f" Choose from {', '.join(dict(field.choices))}." if field.choices else ""
        raise Refusal(f"{section}{name}: {' '.join(error.messages)}{choices}") from error
