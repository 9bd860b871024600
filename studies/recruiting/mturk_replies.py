"""The parts of Mechanical Turk's replies that Pairlab reads."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_pascal

from studies.models import Place


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=lambda name: to_pascal(name).replace("Hit", "HIT"))


class Balance(Reply):
    available_balance: Decimal


class HitType(Reply):
    hit_type_id: str


class NamedHit(Reply):
    hit_id: str
    requester_annotation: str = ""


class Hit(Reply):
    hit_status: str
    max_assignments: int
    expiration: datetime
    number_of_assignments_pending: int = 0
    number_of_assignments_available: int = 0


class CreatedHit(Reply):
    hit: NamedHit


class OneHit(Reply):
    hit: Hit


class Assignment(Reply):
    assignment_id: str
    worker_id: str
    assignment_status: Literal["Submitted", "Approved", "Rejected"]
    answer: str = ""

    @property
    def status(self) -> Place.Status:
        return Place.Status(self.assignment_status.lower())


class OneAssignment(Reply):
    assignment: Assignment


class Qualification(Reply):
    qualification_type_id: str
    name: str = ""


class CreatedQualification(Reply):
    qualification_type: Qualification


class Bonus(Reply):
    bonus_amount: Decimal
