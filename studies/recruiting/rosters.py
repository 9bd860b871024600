"""A platform's own export of who took part, and what it means for the ledger of a link route."""

import re
from pathlib import Path

from studies.datasets.sheets import header_name, read_sheet, require
from studies.errors import Refusal
from studies.models import Payment, Place, Recruitment
from studies.recruiting.links import OpenLink
from studies.recruiting.routes import route_of

State, Status = Payment.State, Place.Status
ID_COLUMNS = (
    "participant id", "participant_id", "participantid", "survey code", "survey_code", "survey id", "survey_id",
)  # fmt: skip
# Of someone's several rows, the one that comes first here counts. Any other word leaves their pay as it is.
STATUSES = {
    "approved": Status.APPROVED,
    "partiallyapproved": Status.APPROVED,
    "awaitingreview": Status.SUBMITTED,
    "pending": Status.SUBMITTED,
    "rejected": Status.REJECTED,
    "returned": Status.RETURNED,
    "timedout": Status.TIMED_OUT,
}
MISSING = "The platform's export does not list this id."

Roster = dict[str, Place.Status]


def read_roster(recruitment: Recruitment, path: Path, column: str = "") -> Roster:
    """Each listed person's status, by their id in lower case."""
    route = route_of(recruitment)
    if not isinstance(route, OpenLink) or not route.has_export:
        raise Refusal(f"This route ({recruitment}) has no export to check ids against.")
    names = [header_name(column)] if column else [*ID_COLUMNS, header_name(route.id_parameter)]
    sheet = read_sheet(path, [*names, "status"])
    ids = sheet[require(sheet, *names)]
    statuses = sheet["status"] if "status" in sheet else [""] * len(ids)
    precedence, roster = [*STATUSES.values(), Status.ACTIVE], Roster()
    for worker_id, word in zip(ids.str.lower(), statuses, strict=True):
        status = STATUSES.get(re.sub("[^a-z]", "", word.lower()), Status.ACTIVE)
        roster[worker_id] = min(status, roster.get(worker_id, status), key=precedence.index)
    return roster


def note_listed(payment: Payment, status: Place.Status) -> None:
    if payment.state == State.HELD and payment.note == MISSING:
        payment.move(State.OWED, note="")
    to = State(payment.state)
    # The status is that of their one place there, which pays for the reward alone.
    if payment.kind == Payment.Kind.REWARD and to not in Payment.SETTLED:
        if status == Status.APPROVED:
            to = State.CONFIRMED
        elif status == Status.REJECTED:
            to = State.REJECTED
        elif status in (Status.RETURNED, Status.TIMED_OUT) and to == State.OWED and payment.amount:
            to = State.STRANDED
    if to != payment.state:
        payment.move(to, note=f"The platform's export has the place as {status}.")


def note_missing(payment: Payment) -> None:
    """It is held, not dropped, since the export may only be too old."""
    if payment.state == State.OWED:
        payment.move(State.HELD, note=MISSING)
    elif payment.state == State.SENT:
        note = f"{MISSING} It was on list {payment.list_number}, so check whether you have paid it."
        payment.move(State.HELD, note=note)
