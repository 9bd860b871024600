"""Store answers: the hottest path, at one statement a request."""

from itertools import chain
from typing import NamedTuple

from django.db import connection
from django.utils.translation import gettext_lazy as _

from studies.models import Answer, Sitting
from studies.models.sql import placeholders, run_sql
from studies.participation import seats, timing
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import Ticket

CHOICES = tuple(Answer.Choice.values)
INPUTS = ("", "key", "mouse", "touch", "script")
MAX_MS = 2**31 - 1
MAX_PX = 2**15 - 1
NOT_VALID = _("These answers are not valid.")
GONE = _("This sitting no longer exists.")

# A position is looked up in the sitting's own seat, so no request can name someone else's trial.
INSERT = """
    INSERT INTO studies_answer
        (sitting_id, trial_id, choice, response_ms, away_ms, shown_px, input, exposed_ms, served_ms, received_ms)
    SELECT sitting.id, trial.id, column2, column3, column4, column5, column6,
        CAST(column7 AS INTEGER), CAST(column8 AS BIGINT), %s
    FROM (VALUES {rows}) AS given
    CROSS JOIN studies_sitting sitting
    CROSS JOIN studies_trial trial
    WHERE sitting.id = %s AND sitting.secret = %s AND sitting.state = 'started'
        AND trial.seat_id = sitting.seat_id AND trial.position = column1
    {lock} ON CONFLICT DO NOTHING RETURNING id
"""


class Row(NamedTuple):
    position: int
    choice: str
    response_ms: int
    away_ms: int
    shown_px: int
    input: str
    exposed_ms: int | None
    served_ms: int | None


class Stored(NamedTuple):
    stored: int
    elsewhere: bool = False  # Another window had already answered one of these pairs.


class Lapsed(Exception):
    """The sitting needs its paid place back before it can store more."""


def store(ticket: Ticket, answers: object, *, renew: bool = False) -> Stored:
    """Commit all of the answers or none. The first answer to a trial stands."""
    if not isinstance(answers, list) or len(answers) > ticket.trials or ticket.sitting_id is None:
        raise TaskRefusal(NOT_VALID, 400, "invalid")
    rows = [_checked(answer, ticket) for answer in answers]
    if not rows:
        return Stored(0)
    # The lock makes a withdrawal wait for this answer, and then delete it.
    lock = "FOR SHARE OF sitting" if connection.features.has_select_for_update else ""
    statement = INSERT.format(rows=placeholders(len(rows), len(Row._fields)), lock=lock)
    stored = len(run_sql(statement, [timing.now_ms(), *chain(*rows), ticket.sitting_id, ticket.secret]))
    if stored and renew:
        seats.renew(ticket.sitting_id)
    return Stored(stored, stored < len(rows) and _answered_otherwise(ticket, rows))


def _answered_otherwise(ticket: Ticket, rows: list[Row]) -> bool:
    """Tell a request that was merely sent twice from one that lost to another window, or to the sitting's end."""
    sitting = Sitting.objects.filter(pk=ticket.sitting_id or 0, secret=ticket.secret).first()
    if sitting is None:
        raise TaskRefusal(GONE, 410, "gone")
    if sitting.state in Sitting.EMPTIED:
        raise TaskRefusal(_("You have withdrawn from this study, so no more answers are stored."), 410, "withdrawn")
    if sitting.state == Sitting.State.LAPSED:
        raise Lapsed
    standing = set(sitting.answers.values_list("trial__position", "choice", "response_ms"))
    return any((row.position, row.choice, row.response_ms) not in standing for row in rows)


def _checked(answer: object, ticket: Ticket) -> Row:
    if not isinstance(answer, dict):
        raise TaskRefusal(NOT_VALID, 400, "invalid")
    position, choice, how = answer.get("position"), answer.get("choice"), answer.get("input", "")
    if type(position) is not int or not 0 <= position < ticket.trials:
        raise TaskRefusal(_("That pair is not one of yours."), 400, "invalid")
    ms, away, px, exposed = answer.get("ms", -1), answer.get("away", 0), answer.get("px", 0), answer.get("exposed") or 0
    whole_numbers = all(type(number) is int and number >= 0 for number in (ms, away, px, exposed))
    if choice not in CHOICES or how not in INPUTS or not whole_numbers:
        raise TaskRefusal(NOT_VALID, 400, "invalid")
    return Row(
        position=position,
        choice=choice,
        response_ms=min(ms, MAX_MS),
        away_ms=min(away, MAX_MS),
        shown_px=min(px, MAX_PX),
        input=how,
        exposed_ms=min(exposed, MAX_MS) or None,
        served_ms=timing.served_ms(ticket.secret, position, answer.get("receipt")),
    )
