"""Signed tokens, which stand in for cookies: browsers withhold those from a framed page.

A restored database gives out its ids again, so each token also names something random in the rows that it opens.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, lru_cache
from typing import Any, TypeVar

from django.core.signing import BadSignature, Signer
from django.utils.translation import gettext_lazy as _

from studies.participation.errors import TaskRefusal

LIFETIME = timedelta(hours=12)
TOKENS_REMEMBERED = 4096


@dataclass(frozen=True)
class Entry:
    """Who arrived and which consent text they were shown. Nothing is stored until they agree to it."""

    study_key: str
    recruitment_id: int
    route: str
    worker_id: str
    place_id: str
    arrival: dict[str, Any]
    confirmed: bool
    anonymous: bool
    consent_version: str
    earlier_sittings: int = 0
    issued_ns: int = field(default_factory=time.time_ns)


@dataclass(frozen=True)
class Ticket:
    """The right to see and answer one seat's trials. A researcher's preview has no sitting."""

    study_key: str
    sitting_id: int | None
    secret: str
    seat_id: int
    trials: int
    picture: str
    issued_ns: int = field(default_factory=time.time_ns)


Token = TypeVar("Token", Entry, Ticket)


def sign(content: Entry | Ticket) -> str:
    return _signer(type(content).__name__).sign_object(list(vars(content).values()))


def read_entry(token: object, *, however_old: bool = False) -> Entry:
    entry = Entry(*_unsign("Entry", str(token)))
    return entry if however_old else _fresh(entry)


def read_ticket(token: object) -> Ticket:
    return _fresh(Ticket(*_unsign("Ticket", str(token))))


def study_key(token: object) -> str:
    """The study of a token of either kind and any age, or "" if it is not one."""
    for kind in ("Entry", "Ticket"):
        with suppress(TaskRefusal):
            return _unsign(kind, str(token))[0]
    return ""


@cache
def _signer(kind: str) -> Signer:
    return Signer(salt=f"pairlab.task.{kind}")


@lru_cache(TOKENS_REMEMBERED)  # A sitting sends the same ticket with every answer.
def _unsign(kind: str, token: str) -> list[Any]:
    try:
        return _signer(kind).unsign_object(token)
    except (BadSignature, UnicodeError):
        raise TaskRefusal(_("This request is not valid. Open the study's link again."), 403, "invalid") from None


def _fresh(content: Token) -> Token:
    if time.time_ns() - content.issued_ns > LIFETIME.total_seconds() * 1e9:
        raise TaskRefusal(_("This page has expired. Reload it to carry on where you were."), 403, "expired")
    return content
