"""The server's own clock: when it sent a pair's photos, and whether the answer could have come when it did.

The time of sending travels with the photos as a signed receipt, so serving them writes nothing.
"""

import hashlib
import hmac
import time
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from django.utils.crypto import salted_hmac

from studies.models import Answer

LEAST_MS = 200  # The page takes no press in a pair's first 250 ms.
# Allowances for a browser's clock that runs fast, and for servers whose clocks differ.
BELIEVED_SHARE, SLACK_MS = 0.95, 250
RECEIPT_LENGTH = 40


class Given(NamedTuple):
    """An answer, as the rules see it."""

    choice: str
    response_ms: int
    away_ms: int = 0
    catch_answer: str = ""
    input: str = ""
    served_ms: int | None = None
    received_ms: int = 0


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def receipt(secret: str, position: int, served_ms: int) -> str:
    message = f"{secret}/{position}/{served_ms}".encode()
    return f"{served_ms}.{hashlib.blake2b(message, key=_key(), digest_size=10).hexdigest()}"


def served_ms(secret: str, position: int, given: object) -> int | None:
    """When this pair was sent to this sitting, if the receipt is the server's own."""
    if not isinstance(given, str) or len(given) > RECEIPT_LENGTH or not given.isascii():
        return None
    when = given.partition(".")[0]
    return int(when) if when.isdigit() and hmac.compare_digest(given, receipt(secret, position, int(when))) else None


def doubts(answers: Sequence[Given], consented_ms: int) -> list[str]:
    """Why each answer cannot be believed, or "". They come in the order in which they arrived.

    Pairs are looked at one after another, each for as long as its answer claims, none before it was sent and none
    after its answer arrived. An answer that arrives late therefore always fits.
    """
    free_from = min([consented_ms, *(answer.served_ms for answer in answers if answer.served_ms)])
    found = []
    for answer in answers:
        start = max(free_from, answer.served_ms or 0)
        end = start + round(BELIEVED_SHARE * max(answer.response_ms, LEAST_MS))
        if answer.served_ms is None and answer.choice != Answer.Choice.UNSEEN:
            found.append(Answer.Doubt.UNSERVED.value)
        elif end > answer.received_ms + SLACK_MS:
            found.append(Answer.Doubt.EARLY.value)
        else:
            found.append("")
            free_from = end
    return found


@cache
def _key() -> bytes:
    return salted_hmac("pairlab.receipt", "", algorithm="sha256").digest()
