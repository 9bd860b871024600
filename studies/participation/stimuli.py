"""Which pictures a trial shows on each side."""

import logging
from dataclasses import dataclass

from django.core.files.storage import default_storage
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from studies.models import Pair, Sitting, picture_name
from studies.models.sql import run_sql
from studies.participation import shapes, timing
from studies.participation.errors import TaskRefusal
from studies.participation.tokens import Ticket

logger = logging.getLogger(__name__)
PAIRS_AT_ONCE = 8

_PHOTOS = """
    LEFT JOIN studies_photo a ON a.id = pair.photo_a_id LEFT JOIN studies_photo b ON b.id = pair.photo_b_id
    WHERE seat.id = %s AND study.key = %s
"""
_TRIALS = f"""
    SELECT trial.position, study.dataset_id, a.digest, b.digest, trial.a_on_left, trial.catch_answer
    FROM studies_seat seat JOIN studies_study study ON study.id = seat.study_id
    JOIN studies_trial trial ON trial.seat_id = seat.id AND NOT trial.void
    LEFT JOIN studies_pair pair ON pair.id = trial.pair_id AND pair.kind <> 'retired'
    {_PHOTOS} AND trial.position IN ({{positions}})
"""
_PRACTICE = f"""
    SELECT pair.number - 1, study.dataset_id, a.digest, b.digest, TRUE, ''
    FROM studies_seat seat JOIN studies_study study ON study.id = seat.study_id
    JOIN studies_pair pair ON pair.study_id = study.id AND pair.kind = 'practice'
    {_PHOTOS} AND pair.number - 1 IN ({{positions}})
"""
_LIVE = "SELECT shown FROM studies_sitting WHERE id = %s AND secret = %s AND state IN ('started', 'lapsed')"


@dataclass(frozen=True)
class Served:
    position: int
    left: bytes
    right: bytes
    receipt: str
    shapes: bool


def serve(ticket: Ticket, positions: object, *, practice: bool) -> list[Served]:
    """The pairs at these places in the sitting, leaving out any that cannot be shown."""
    if not isinstance(positions, list) or not 0 < len(positions) <= PAIRS_AT_ONCE or not all(map(_valid, positions)):
        raise TaskRefusal(_("That pair is not one of yours."), 400, "invalid")
    live = [(None,)] if ticket.sitting_id is None else run_sql(_LIVE, [ticket.sitting_id, ticket.secret])
    if not live:
        return []
    last_shown = -1 if practice or live[0][0] is None else live[0][0]
    statement = (_PRACTICE if practice else _TRIALS).format(positions=", ".join(["%s"] * len(positions)))
    served, now = [], timing.now_ms()
    for position, dataset_id, a, b, a_on_left, catch_answer in run_sql(
        statement, [ticket.seat_id, ticket.study_key, *positions]
    ):
        if drawn := bool(catch_answer and not a):
            first, second = shapes.star_and_circle()
            first_on_left = catch_answer == "left"
        elif a and position > last_shown:
            try:
                first, second = (_read(picture_name(dataset_id, digest, ticket.picture)) for digest in (a, b))
            except Exception as error:  # Each kind of store fails in its own way, and the other pairs can still go.
                logger.warning("A photo of dataset %s could not be read: %s", dataset_id, type(error).__name__)
                continue
            first_on_left = a_on_left
        else:
            continue
        left, right = (first, second) if first_on_left else (second, first)
        receipt = "" if practice else timing.receipt(ticket.secret, position, now)
        served.append(Served(position, left, right, receipt, drawn))
    return served


def note_shown(ticket: Ticket, position: object) -> None:
    """Under brief exposure, a pair that has been on screen is never sent again."""
    if not _valid(position):
        raise TaskRefusal(_("That pair is not one of yours."), 400, "invalid")
    sitting = Sitting.objects.filter(pk=ticket.sitting_id or 0, secret=ticket.secret)
    sitting.filter(Q(shown=None) | Q(shown__lt=position)).update(shown=position)


def practice_answers(study_id: int) -> list[str]:
    """The right side of each practice pair, for its feedback."""
    rows = run_sql(
        """SELECT a.value > b.value FROM studies_pair pair
           JOIN studies_photo a ON a.id = photo_a_id JOIN studies_photo b ON b.id = photo_b_id
           WHERE study_id = %s AND kind = %s ORDER BY number""",
        [study_id, Pair.Kind.PRACTICE.value],
    )
    return ["left" if a_is_higher else "right" for (a_is_higher,) in rows]


def _valid(position: object) -> bool:
    return type(position) is int and 0 <= position < 10_000


def _read(name: str) -> bytes:
    with default_storage.open(name) as picture:
        return picture.read()
