"""The parts of Prolific's replies that Pairlab reads. Amounts arrive in cents, and are read as whole units."""

from decimal import Decimal
from typing import Annotated, Generic, TypeVar

from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field

from studies.models import Place

STATUSES = {
    "AWAITING REVIEW": Place.Status.SUBMITTED,
    "APPROVED": Place.Status.APPROVED,
    "PARTIALLY APPROVED": Place.Status.APPROVED,
    "REJECTED": Place.Status.REJECTED,
    "RETURNED": Place.Status.RETURNED,
    "SCREENED OUT": Place.Status.RETURNED,
    "TIMED-OUT": Place.Status.TIMED_OUT,
}
Amount = Annotated[Decimal, AfterValidator(lambda cents: cents / 100)]
Item = TypeVar("Item", bound=BaseModel)


class Page(BaseModel, Generic[Item]):
    results: list[Item]
    # Replies carry `_links`, though the API's description omits it.
    links: object = Field(None, validation_alias="_links")
    next_page: str | None = Field(None, validation_alias=AliasPath("_links", "next", "href"))

    @property
    def is_last(self) -> bool:
        return not self.results or bool(self.links and not self.next_page)


class Error(BaseModel):
    detail: object = Field(validation_alias=AliasPath("error", "detail"))


class Project(BaseModel):
    workspace: str


class Balance(BaseModel):
    available_balance: Amount
    currency_code: str


class Cost(BaseModel):
    total_cost: Amount


class NamedStudy(BaseModel):
    id: str
    internal_name: str | None = None


class Study(BaseModel):
    status: str
    total_available_places: int
    reward: Amount = Decimal(0)


class StudyCost(BaseModel):
    rewards: Amount = Field(Decimal(0), validation_alias=AliasPath("rewards", "rewards", "amount"))
    fees: Amount = Field(Decimal(0), validation_alias=AliasPath("rewards", "fees", "amount"))
    tax: Amount = Field(Decimal(0), validation_alias=AliasPath("rewards", "tax", "amount"))


class Submission(BaseModel):
    id: str
    participant: str = Field("", validation_alias=AliasChoices("participant", "participant_id"))
    status: str
    completed_at: str | None = None

    @property
    def place_status(self) -> Place.Status:
        return STATUSES.get(self.status, Place.Status.ACTIVE)


class SubmissionDetail(Submission):
    study_id: str
    bonus_payments: list[Amount] | None = None


class PreparedBonus(BaseModel):
    id: str
    total_amount: Amount


class Screener(BaseModel):
    filter_id: str
    type: str
    title: str | None = None
    data_type: str | None = "ChoiceID"
    choices: dict[str, object] | None = None
