"""A [[models]] table, in a study file or a benchmark file."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from studies.config.schema import OneOrMore, Table, one_of
from studies.models import Contestant, Study

MAX_EPOCHS = 10_000
Crop = Annotated[str, one_of(Study.Crop.values)]


class RecipeEntry(Table):
    """A model that Pairlab runs."""

    name: str = ""
    recipe: str = "default"
    weights: OneOrMore = []
    precision: Annotated[str, one_of(["auto", "fp32"])] = "auto"
    crop: Crop = ""
    epochs: Annotated[int, Field(ge=1, le=MAX_EPOCHS)] | None = None
    from_scratch: bool = False

    @model_validator(mode="before")
    @classmethod
    def _blank_is_unset(cls, given: Any) -> Any:
        """The admin's form sends every key."""
        if not isinstance(given, dict):
            return given
        return {key: value for key, value in given.items() if value not in ("", None, []) and value is not False}


# Which keys go together, by the key that says what sort of model it is.
KEYS = {
    "predictions": {"name", "primary", "predictions", "model", "crop"},
    "answers": {"name", "primary", "answers", "model"},
    "fitted": {"name", "primary", "fitted", "weights", "precision"},
    "recipe": {"primary", "fit_on", *RecipeEntry.model_fields},
}


class ContestantEntry(RecipeEntry):
    primary: bool = False
    predictions: str = ""
    answers: str = ""
    model: str = ""
    fitted: str = ""
    fit_on: Annotated[str, one_of(Contestant.FitOn.values)] = "each"

    @property
    def sort(self) -> str:
        return next((key for key in KEYS if key in self.model_fields_set), "recipe")

    @property
    def result_file(self) -> str:
        return self.predictions or self.answers or self.fitted

    @property
    def names_files(self) -> bool:
        return self.sort != "recipe" or bool(self.weights)

    @model_validator(mode="after")
    def _keys_go_together(self) -> Self:
        if strange := sorted(self.model_fields_set - KEYS[self.sort]):
            allowed = ", ".join(sorted(KEYS[self.sort]))
            raise ValueError(f"A model with “{self.sort}” has no “{strange[0]}”. It can have: {allowed}.")
        return self
