"""What a researcher carries by hand on a link route: invitations out, and payment lists to upload."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd
from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils import timezone

from studies.errors import Refusal
from studies.models import Action, Invitation, Payment, Recruitment, Study
from studies.models.moves import MovingRows
from studies.phrases import counted
from studies.recruiting.budget import lock
from studies.recruiting.links import Invitations, OpenLink, invitations_of, labels_of
from studies.recruiting.route import task_url
from studies.recruiting.routes import route_of
from studies.spreadsheets import csv_text

State, Kind = Payment.State, Payment.Kind
MOST_INVITATIONS = 10_000
LONGEST_LABEL = 200
LEDGER_COLUMNS = {
    "payment": "pk", "route": "recruitment__route", "participant": "worker_id", "kind": "kind",
    "state": "state", "amount": "amount", "fee": "fee", "currency": "recruitment__currency",
    "place": "place__remote_id", "sent_at": "sent_at", "reason": "reason", "note": "note",
    "simulated": "recruitment__study__simulated", "list": "list_number", "sitting": "sitting__state",
}  # fmt: skip


class Table(NamedTuple):
    """A file that holds people's ids. With no column names, it has no header."""

    columns: Sequence[str]
    rows: list[tuple[object, ...]]
    name: str

    def as_csv(self) -> str:
        if self.columns:
            return csv_text(pd.DataFrame(self.rows, columns=list(self.columns), dtype=object))
        return csv_text(pd.DataFrame(self.rows, dtype=object)).partition("\n")[2]


@transaction.atomic
def invite(recruitment: Recruitment, labels: Sequence[str] = (), count: int = 0, user: Any = None) -> None:
    """One invitation for each label that has none in the study yet, and `count` more without a label."""
    if not isinstance(route_of(recruitment), Invitations):
        raise Refusal("Choose the invitations route for this study first.")
    labels = [" ".join(label.split()) for label in labels if label.strip()]
    if count < 0 or not 0 < len(labels) + count <= MOST_INVITATIONS:
        raise Refusal(f"Make from 1 to {MOST_INVITATIONS:,} invitations at a time.")
    if unfit := [label for label in labels if len(label) > LONGEST_LABEL or not label.isprintable()]:
        raise Refusal(f"A label is plain text of up to {LONGEST_LABEL} characters, unlike “{unfit[0][:40]}”.")
    lock(recruitment)
    known, wanted = {label.casefold() for label in labels_of(recruitment.study).values()}, []
    for label in labels:
        if label.casefold() not in known:
            known.add(label.casefold())
            wanted.append(label)
    wanted += [""] * count
    if wanted:
        Invitation.objects.bulk_create(Invitation(recruitment=recruitment, label=label) for label in wanted)
        Action.log("recruiting", recruitment.study, f"Made {counted(len(wanted), 'invitation')}", user)


def invitation_table(recruitment: Recruitment) -> Table:
    """All of the study's invitations, whichever of its routes they were made on."""
    study = recruitment.study
    url = task_url(study)
    sittings = study.sittings.order_by("-pk").values_list("participant__worker_id", "finished_at")
    progress = {worker: "finished" if finished else "started" for worker, finished in sittings}
    rows: list[tuple[object, ...]] = [
        (one.label, f"{url}?invitation={one.token}", one.worker_id, progress.get(one.worker_id, "unused"))
        for one in invitations_of(study).order_by("pk")
    ]
    return Table(("label", "link", "participant", "status"), rows, "invitations.csv")


def payments_of(study: Study) -> QuerySet[Payment]:
    return Payment.objects.filter(recruitment__study=study)


def matching(study: Study, text: str) -> Q:
    """The payments of people with this text in their id, their code or their invitation's label."""
    invited = invitations_of(study).filter(label__icontains=text)
    return Q(worker_id__icontains=text) | Q(worker_id__in=invited.values_list(Invitation.WORKER_ID))


def _link(recruitment: Recruitment) -> OpenLink:
    if not isinstance(route := route_of(recruitment), OpenLink):
        raise Refusal(f"Pairlab pays through {route.site} by itself, so there is no list to upload.")
    return route


def _next_number(recruitment: Recruitment) -> int:
    listed = payments_of(recruitment.study).exclude(list_number=None)
    last = listed.aggregate(last=Max("list_number", default=0))["last"]
    if recruitment.restored_at and not listed.filter(sent_at__gt=recruitment.restored_at).exists():
        # Lists made after the backup are out there under the next numbers.
        return (last // 100 + 1) * 100 + 1
    return last + 1


@transaction.atomic
def make_lists(recruitment: Recruitment, user: Any = None) -> list[int]:
    """Put what a route owes on new lists, so that no payment is ever on two. Returns their numbers.

    Platforms approve rewards in one upload and pay anything else in another, so these are listed apart.
    """
    _link(recruitment)
    owed, numbers = lock(recruitment).payments.filter(state=State.OWED), []
    for payments in (owed.filter(kind=Kind.REWARD), owed.exclude(kind=Kind.REWARD)):
        number = _next_number(recruitment)
        if count := payments.move(State.SENT, list_number=number, sent_at=timezone.now(), note=""):
            Action.log("payment", recruitment.study, f"Made list {number}, of {counted(count, 'payment')}", user)
            numbers.append(number)
    return numbers


def route_of_list(study: Study, number: int) -> Recruitment:
    if recruitment := study.recruitments.filter(payments__list_number=number).order_by("pk").last():
        return recruitment
    raise Refusal(f"There is no payment list {number}.")


def listed(recruitment: Recruitment, number: int) -> MovingRows[Payment]:
    payments = Payment.objects.filter(recruitment=recruitment, list_number=number)
    if not payments.exists():
        raise Refusal(f"There is no payment list {number}.")
    return payments


def list_table(recruitment: Recruitment, number: int) -> Table:
    """What is still to pay on a list. Once nothing is, its lines of the ledger, which no platform takes as a list."""
    link, payments = _link(recruitment), listed(recruitment, number)
    if unpaid := payments.filter(state=State.SENT).order_by("pk"):
        rows = [link.list_row(payment) for payment in unpaid]
        return Table(link.list_header(unpaid[0]), rows, f"payment-list-{number}.csv")
    return ledger_table(recruitment.study, payments)._replace(name=f"record-of-list-{number}.csv")


def ledger_table(study: Study, payments: QuerySet[Payment]) -> Table:
    labels, participant = labels_of(study), list(LEDGER_COLUMNS).index("participant")
    rows = payments.order_by("pk").values_list(*LEDGER_COLUMNS.values())
    name = "simulated-ledger.csv" if study.simulated else "ledger.csv"
    return Table([*LEDGER_COLUMNS, "label"], [(*row, labels.get(row[participant], "")) for row in rows], name)
