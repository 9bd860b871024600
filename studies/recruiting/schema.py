"""A study file's [recruiting] table. The limits of each value are the form's, which the admin shares."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from studies.config.schema import OneOrMore, Table
from studies.models import Recruitment
from studies.recruiting.routes import ROUTES


def _lines(separator: str) -> BeforeValidator:
    return BeforeValidator(lambda value: separator.join(map(str, value)) if isinstance(value, list) else value)


# Pairlab writes amounts in quotes, to keep their decimals, and people write codes without.
Amount = Annotated[Decimal, Field(strict=False)]
Code = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) is int else value)]


class RecruitingTable(Table):
    """A key that is not given takes the default of its field in Recruitment."""

    route: str = Recruitment.Via.LINK
    account: Code | None = None
    reward: Amount | None = None
    currency: str | None = None
    budget: Amount | None = None
    fee_percent: Amount | None = None
    minutes: int | None = None
    review_hours: int | None = None
    title: str | None = None
    description: str | None = None
    countries: Annotated[str, _lines(", ")] | None = None
    min_approval_rate: int | None = None
    min_approved: int | None = None
    masters: bool | None = None
    adult_content: bool | None = None
    screeners: Annotated[str, _lines("\n")] | None = None
    exclude_studies: OneOrMore = []
    id_parameter: str | None = None
    completion_code: Code | None = None
    redirect_url: str | None = None

    @field_validator("route")
    @classmethod
    def _known_route(cls, route: str) -> str:
        if route.strip().lower() not in ROUTES:
            raise ValueError(f"There is no route “{route}”. Choose from {', '.join(ROUTES)}.")
        return route.strip().lower()

    @model_validator(mode="after")
    def _only_the_routes_settings(self) -> Self:
        allowed = ROUTES[self.route].settings
        for name in self.settings():
            if name not in allowed:
                raise ValueError(f"There is no “{name}” on the {self.route} route, only {', '.join(allowed)}.")
        return self

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.given().items() if name != "route"}
