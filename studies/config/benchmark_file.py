"""A classifier benchmark's settings as a TOML file."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from studies.config.dataset_entries import BenchmarkSource
from studies.config.model_entries import RecipeEntry
from studies.config.schema import OneOrMore, Table, parse_toml
from studies.datasets.text import decode
from studies.design import holdout


class BenchmarkFile(Table):
    name: str
    column: str = ""
    split: str = holdout.USUAL
    seed: int = 0
    classes: dict[str, OneOrMore] = {}
    leave_out: OneOrMore = []
    datasets: list[BenchmarkSource] = []
    models: list[RecipeEntry] = []

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        holdout.shares(self.split)
        if not (self.datasets and self.models):
            raise ValueError("It needs one or more sections headed [[datasets]], and likewise [[models]].")
        if not all(source.column or self.column for source in self.datasets):
            raise ValueError('Name the categorical column at the top of the file, as in column = "expression".')
        return self


def load(path: Path) -> BenchmarkFile:
    return parse_toml(BenchmarkFile, decode(path.read_bytes()), path.name, name=path.stem)
