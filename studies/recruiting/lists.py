"""What a researcher carries by hand on a link route: invitations out, and payment lists to upload."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from studies.errors import Refusal
from studies.models import Invitation, Payment, Recruitment
from studies.recruiting.budget import room
from studies.recruiting.links import Invitations, OpenLink
from studies.recruiting.routes import route_of

State, Kind = Payment.State, Payment.Kind
MOST_INVITATIONS = 10_000
Table = tuple[Sequence[str], list[tuple[object, ...]]]


def invite(recruitment: Recruitment, labels: Sequence[str] = (), count: int = 0) -> None:
    """One invitation for each label that has none yet, and `count` more without a label."""
    if not isinstance(route_of(recruitment), Invitations):
        raise Refusal("Choose the invitations route for this study first.")
    labels = [label for label in dict.fromkeys(" ".join(label.split()) for label in labels) if label]
    if count < 0 or not 0 < len(labels) + count <= MOST_INVITATIONS:
        raise Refusal(f"Make from 1 to {MOST_INVITATIONS:,} invitations at a time.")
    if unfit := [label for label in labels if len(label) > 200 or not label.isprintable()]:
        raise Refusal(f"A label is plain text of up to 200 characters, unlike “{unfit[0][:40]}”.")
    known = set(recruitment.invitations.values_list("label", flat=True))
    wanted = [label for label in labels if label not in known] + [""] * count
    Invitation.objects.bulk_create(Invitation(recruitment=recruitment, label=label) for label in wanted)


def invitation_table(recruitment: Recruitment) -> Table:
    url = route_of(recruitment).entry_url()
    sittings = recruitment.sittings.order_by("-pk").values_list("participant__worker_id", "finished_at")
    progress = {worker: "finished" if finished else "started" for worker, finished in sittings}
    return ("label", "link", "participant", "status"), [
        (one.label, f"{url}?invitation={one.token}", one.worker_id, progress.get(one.worker_id, "unused"))
        for one in recruitment.invitations.order_by("pk")
    ]


def _link(recruitment: Recruitment) -> OpenLink:
    if not isinstance(route := route_of(recruitment), OpenLink):
        raise Refusal(f"Pairlab pays through {route.site} by itself, so there is no list to upload.")
    return route


@transaction.atomic
def make_lists(recruitment: Recruitment) -> list[int]:
    """Put what is owed on new lists, so that no payment is ever on two. Returns their numbers.

    Platforms approve rewards in one upload and pay anything else in another, so these are listed apart.
    """
    _link(recruitment)
    room(recruitment)  # Takes the lock.
    owed, numbers = recruitment.payments.filter(state=State.OWED), []
    for payments in (owed.filter(kind=Kind.REWARD), owed.exclude(kind=Kind.REWARD)):
        number = recruitment.payments.aggregate(last=Max("list_number", default=0))["last"] + 1
        if payments.update(state=State.SENT, list_number=number, sent_at=timezone.now()):
            numbers.append(number)
    if not numbers:
        raise Refusal("Nothing is owed that is not on a list already.")
    return numbers


def _listed(recruitment: Recruitment, number: int) -> QuerySet[Payment]:
    payments = recruitment.payments.filter(list_number=number)
    if not payments.exists():
        raise Refusal(f"There is no payment list {number}.")
    return payments


def list_table(recruitment: Recruitment, number: int) -> Table:
    """A list's payments that are not yet marked as paid, so that a second download cannot pay them again."""
    link = _link(recruitment)
    unpaid = _listed(recruitment, number).filter(state=State.SENT).order_by("pk")
    return link.list_columns, [link.list_row(payment) for payment in unpaid]


def mark_list_paid(recruitment: Recruitment, number: int) -> None:
    _listed(recruitment, number).filter(state=State.SENT).update(state=State.CONFIRMED)


def ledger_table(payments: QuerySet[Payment]) -> Table:
    columns = {
        "payment": "pk", "route": "recruitment__route", "participant": "worker_id", "kind": "kind",
        "state": "state", "amount": "amount", "fee": "fee", "currency": "recruitment__currency",
        "place": "place__remote_id", "sent_at": "sent_at", "reason": "reason", "note": "note",
        "simulated": "recruitment__study__simulated",
    }  # fmt: skip
    return list(columns), list(payments.order_by("pk").values_list(*columns.values()))
