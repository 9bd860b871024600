"""Store answers: the hottest path, at one statement a request."""

from itertools import chain

from django.db import connection

from studies.models import Answer, Sitting
from studies.models.sql import placeholders, run_sql
from studies.participation import seats
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import Ticket

CHOICES = tuple(Answer.Choice.values)
INPUTS = ("", "key", "mouse", "touch")
MAX_MS = 2**31 - 1
MAX_PX = 2**15 - 1

# A position is looked up in the sitting's own seat, so no request can name someone else's trial.
INSERT = """
    INSERT INTO studies_answer (sitting_id, trial_id, choice, response_ms, away_ms, shown_px, input)
    SELECT sitting.id, trial.id, column2, column3, column4, column5, column6
    FROM (VALUES {rows}) AS given
    CROSS JOIN studies_sitting sitting
    CROSS JOIN studies_trial trial
    WHERE sitting.id = %s AND sitting.state = 'started' AND trial.seat_id = %s AND trial.position = column1
    {lock} ON CONFLICT DO NOTHING RETURNING id
"""


def store(ticket: Ticket, answers: object, *, renew: bool = False) -> int:
    """Commit all of the answers or none, and return how many were new. The first answer to a trial stands."""
    if not isinstance(answers, list) or len(answers) > ticket.trials or ticket.sitting_id is None:
        raise TaskRefusal("These answers are not valid.", 400)
    rows = [_checked(answer, ticket.trials) for answer in answers]
    if not rows:
        return 0
    # The lock makes a withdrawal wait for this answer, and then delete it.
    lock = "FOR SHARE OF sitting" if connection.features.has_select_for_update else ""
    statement = INSERT.format(rows=placeholders(len(rows), 6), lock=lock)
    stored = len(run_sql(statement, [*chain(*rows), ticket.sitting_id, ticket.seat_id]))
    if not stored:
        if not Sitting.objects.filter(pk=ticket.sitting_id).exclude(state=Sitting.State.WITHDRAWN).exists():
            raise TaskRefusal("You have withdrawn from this study, so no more answers are stored.", 410)
    elif renew:
        seats.renew(ticket.sitting_id)
    return stored


def answered_positions(sitting_id: int) -> list[int]:
    return list(Answer.objects.filter(sitting_id=sitting_id).values_list("trial__position", flat=True))


def _checked(answer: object, trials: int) -> tuple[int, str, int, int, int, str]:
    if not isinstance(answer, dict):
        raise TaskRefusal("These answers are not valid.", 400)
    position, choice, how = answer.get("position"), answer.get("choice"), answer.get("input", "")
    if type(position) is not int or not 0 <= position < trials:
        raise TaskRefusal("That pair is not one of yours.", 400)
    numbers = answer.get("ms"), answer.get("away", 0), answer.get("px", 0)
    if choice not in CHOICES or how not in INPUTS or not all(type(n) is int and n >= 0 for n in numbers):
        raise TaskRefusal("These answers are not valid.", 400)
    return position, choice, min(answer["ms"], MAX_MS), min(numbers[1], MAX_MS), min(numbers[2], MAX_PX), how
