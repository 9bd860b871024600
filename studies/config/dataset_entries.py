"""A study file's [dataset], and a benchmark file's [[datasets]]."""

from dataclasses import fields
from typing import Annotated, Any, Self

from pydantic import create_model, model_validator

from studies.config.schema import Table, one_of
from studies.datasets import published
from studies.datasets.columns import Columns
from studies.models import Dataset

_COLUMNS: dict[str, Any] = {field.name: (str, "") for field in fields(Columns)}
ColumnEntries: Any = create_model("ColumnEntries", __base__=Table, **_COLUMNS)


class SourceEntry(ColumnEntries):
    table: str = ""
    photos: str = ""
    photo_pattern: str = ""
    name: str = ""
    basis: str = ""
    skip_bad_photos: bool = False


class DatasetEntry(SourceEntry):
    trait: str = "bmi"
    measurement: Annotated[str, one_of(["", *Dataset.Measurement.values])] = ""
    guardian_consent: bool = False


class BenchmarkSource(SourceEntry):
    format: str = ""
    column: str = ""
    drawn: bool = False

    @model_validator(mode="after")
    def _has_labels(self) -> Self:
        if bool(self.table) == bool(self.format):
            raise ValueError(f"Each dataset needs either a `table` or a `format` ({' or '.join(published.FORMATS)}).")
        return self
