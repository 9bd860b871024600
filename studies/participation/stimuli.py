"""Which stored picture a trial shows on each side."""

from studies.models import Pair, picture_name
from studies.models.sql import run_sql
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import Ticket

_PICTURE = """
    SELECT study.dataset_id, photo.digest, study.crop FROM studies_seat seat
    JOIN studies_study study ON study.id = seat.study_id {pair}
    JOIN studies_photo photo ON photo.id = CASE WHEN {a_on_left} = %s THEN pair.photo_a_id ELSE pair.photo_b_id END
    WHERE seat.id = %s
"""
_TRIAL = _PICTURE.format(
    pair="""JOIN studies_trial trial ON trial.seat_id = seat.id AND trial.position = %s AND NOT trial.void
            JOIN studies_pair pair ON pair.id = trial.pair_id""",
    a_on_left="trial.a_on_left",
)
_PRACTICE = _PICTURE.format(
    pair="JOIN studies_pair pair ON pair.study_id = study.id AND pair.kind = 'practice' AND pair.number = %s + 1",
    a_on_left="TRUE",
)
_WHILE_LIVE = "AND EXISTS (SELECT 1 FROM studies_sitting WHERE id = %s AND state = 'started')"


def picture_of(ticket: Ticket, *, practice: bool, position: int, left: bool) -> str:
    statement, values = _PRACTICE if practice else _TRIAL, [position, left, ticket.seat_id]
    if ticket.sitting_id is not None:
        statement, values = statement + _WHILE_LIVE, [*values, ticket.sitting_id]
    for row in run_sql(statement, values):
        return picture_name(*row)
    raise TaskRefusal("This photo is not available.", 404)


def practice_answers(study_id: int) -> list[str]:
    """The right side of each practice pair, for its feedback."""
    rows = run_sql(
        """SELECT a.value > b.value FROM studies_pair pair
           JOIN studies_photo a ON a.id = photo_a_id JOIN studies_photo b ON b.id = photo_b_id
           WHERE study_id = %s AND kind = %s ORDER BY number""",
        [study_id, Pair.Kind.PRACTICE.value],
    )
    return ["left" if a_is_higher else "right" for (a_is_higher,) in rows]
