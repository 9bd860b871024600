"""A study's settings as a TOML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from django.core.exceptions import ValidationError
from pydantic import AfterValidator, BeforeValidator, ValidationInfo, create_model, field_validator

from studies.config.condition_entries import checked_conditions
from studies.config.dataset_entries import DatasetEntry
from studies.config.paths import path_in
from studies.config.schema import Table, parse_toml
from studies.datasets.text import decode
from studies.design.conditions import Condition
from studies.languages.catalogues import read_wording_file
from studies.models import Study

LIST_SEPARATORS = {"bins": ",", "labels": ", ", "match": ", ", "about_you": "\n"}


@dataclass(frozen=True)
class StudyFile:
    name: str
    dataset: DatasetEntry
    written: dict[str, Any]  # The study's settings that the file gives.
    # These are checked by the operations that take them, which the admin calls too.
    models: list[dict[str, Any]]
    recruiting: dict[str, Any]

    @property
    def settings(self) -> dict[str, Any]:
        return Study().settings() | self.written


class Section(Table):
    @classmethod
    def advice_on(cls, key: str) -> str:
        for heading, names in Study.SECTIONS.items():
            if key in names:
                return f"It belongs under [{heading}]."
        return super().advice_on(key)


def _wording(value: Any, folder: Path | None) -> Any:
    """One line names a wording file. More is the wording itself, as in a file that was downloaded from the admin."""
    if not isinstance(value, str) or not value or "\n" in value:
        return value
    if not folder or not (path := path_in(folder, value)):
        raise ValueError("An uploaded study file cannot name another. Leave this out, and add it under Settings.")
    return read_wording_file(path)


def _setting(name: str) -> tuple[Any, Any]:
    """A Study field's type and default for the schema, so that a file is checked as the admin's form is."""
    field: Any = Study._meta.get_field(name)
    default = field.to_python(field.get_default())

    def as_text(value: Any, info: ValidationInfo) -> Any:
        if name in LIST_SEPARATORS and isinstance(value, list):
            return LIST_SEPARATORS[name].join(map(str, value))
        return _wording(value, info.context) if name == "wording" else value

    def clean(value: Any) -> Any:
        try:
            return field.clean(value.strip() if isinstance(value, str) else value, None)
        except ValidationError as error:
            choices = [f"Choose from {', '.join(dict(field.choices))}."] if field.choices else []
            raise ValueError(" ".join(error.messages + choices)) from error

    kind = str if field.choices else type(default)
    return Annotated[kind, BeforeValidator(as_text), AfterValidator(clean)], default


def _section(names: list[str]) -> tuple[Any, Any]:
    settings: dict[str, Any] = {name: _setting(name) for name in names}
    schema = create_model("Section", __base__=Section, **settings)
    return schema, schema()


_FROM_THE_MODEL: dict[str, Any] = {"name": _setting("name")}
_FROM_THE_MODEL |= {heading: _section(names) for heading, names in Study.SECTIONS.items()}
Settings: Any = create_model("Settings", __base__=Section, **_FROM_THE_MODEL)


class Document(Settings):
    dataset: DatasetEntry = DatasetEntry()
    conditions: list[dict[str, Any]] = []
    models: list[dict[str, Any]] = []
    recruiting: dict[str, Any] = {}

    @field_validator("conditions")
    @classmethod
    def _differ(cls, conditions: list[dict[str, Any]], info: ValidationInfo) -> list[dict[str, Any]]:
        if not {"pairs", "task"} <= set(info.data):  # Their own faults are reported first.
            return conditions
        usual = Condition(crop=info.data["pairs"].crop, exposure_ms=info.data["task"].exposure_ms)
        return checked_conditions(conditions, usual)


def load(path: Path) -> StudyFile:
    return parse(decode(path.read_bytes()), path.name, path.parent)


def parse(text: str, file: str, folder: Path | None = None) -> StudyFile:
    """Without a `folder`, no file that it names is read."""
    document = parse_toml(Document, text, file, context=folder, name=Path(file).stem)
    written = {name: value for heading in Study.SECTIONS for name, value in getattr(document, heading).given().items()}
    if document.conditions:
        written["conditions"] = document.conditions
    return StudyFile(document.name, document.dataset, written, document.models, document.recruiting)
