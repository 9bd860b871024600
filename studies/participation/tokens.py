"""Signed tokens, which stand in for cookies: browsers withhold those from a framed page."""

from dataclasses import astuple, dataclass
from datetime import timedelta
from functools import cache
from typing import Any

from django.core.signing import BadSignature, SignatureExpired, TimestampSigner

from studies.participation.errors import TaskRefusal

LIFETIME = timedelta(hours=12)


@dataclass(frozen=True)
class Entry:
    """Who arrived and which consent text they were shown. Nothing is stored until they agree to it."""

    recruitment_id: int
    worker_id: str
    place_id: str
    arrival: dict[str, Any]
    confirmed: bool
    consent_version: str
    earlier_sittings: int


@dataclass(frozen=True)
class Ticket:
    """The right to answer one seat's trials. A researcher's preview has no sitting."""

    sitting_id: int | None
    seat_id: int
    trials: int


@cache
def _signer(kind: str) -> TimestampSigner:
    return TimestampSigner(salt=f"pairlab.{kind}")


def sign(content: Entry | Ticket) -> str:
    return _signer(type(content).__name__).sign_object(astuple(content))


def read_entry(token: object) -> Entry:
    return Entry(*_read(Entry, token))


def read_ticket(token: object) -> Ticket:
    return Ticket(*_read(Ticket, token))


def _read(kind: type, token: object) -> list[Any]:
    try:
        return _signer(kind.__name__).unsign_object(str(token), max_age=LIFETIME)
    except SignatureExpired:
        raise TaskRefusal("This page has expired. Reload it to carry on where you were.", 403) from None
    except (BadSignature, UnicodeError):
        raise TaskRefusal("This request is not valid. Open the study's link again.", 403) from None
