"""What a change will do, to show before it is confirmed."""

import hashlib
from dataclasses import dataclass, field
from decimal import Decimal

from studies.errors import Refusal
from studies.models import Study

PREVIEW = ""  # No consequences have this token, so confirming with it only shows them.


@dataclass
class Consequences:
    lines: list[str] = field(default_factory=list)
    cost: Decimal = Decimal(0)
    currency: str = ""
    reaches_other_studies: bool = False

    @property
    def token(self) -> str:
        """Names these very consequences, so that a confirmation cannot carry over to others."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:32]

    def require(self, confirmed: str | None) -> None:
        """Without a token, only a change that is free and keeps to its own study goes ahead."""
        harmless = not (self.cost or self.reaches_other_studies)
        if confirmed != self.token and not (confirmed is None and harmless):
            raise Unconfirmed(self)


class Unconfirmed(Refusal):
    """Nothing was changed. The same change, with `confirmed` set to its consequences' token, goes ahead."""

    def __init__(self, consequences: Consequences) -> None:
        super().__init__(" ".join(["Nothing has changed yet.", *consequences.lines]))
        self.consequences = consequences


def back_to_draft(study: Study) -> str:
    registered = (
        " Its preregistration will not match the new pairs: register it again." if study.registrations.exists() else ""
    )
    return f"“{study}” returns to draft, and its pairs must be built anew.{registered}"
