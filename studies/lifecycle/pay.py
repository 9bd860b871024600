"""A researcher's decisions about money, from the admin or the command line: record, log, then carry out."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from django.db import transaction

from studies.errors import Refusal
from studies.lifecycle.recruit import sync
from studies.models import ERASED, Action, Payment, Recruitment, Study
from studies.recruiting import decisions, lists
from studies.recruiting.locks import study_lock

ACTS = {
    "approve": "Approve",
    "reject": "Reject",
    "compensate": "Compensate",
    "mark_paid": "Mark as paid",
    "send_again": "Send again",
    "cancel": "Cancel",
}


def decide(payment: Payment, act: str, user: Any = None, **details: str) -> None:
    """`act` is a key of ACTS. Only a rejection has details: its reason and category."""
    decide_all([payment], act, user, **details)
    payment.refresh_from_db()


def decide_all(payments: Sequence[Payment], act: str, user: Any = None, **details: str) -> None:
    """The same decision on several of one study's payments: on all of them, or on none."""
    study = payments[0].recruitment.study
    # A payment in flight also reads as unknown, so wait for its outcome.
    with study_lock(study.pk), transaction.atomic():
        for payment in payments:
            payment.refresh_from_db()
            getattr(decisions, act)(payment, **details)
            Action.log("payment", study, f"{ACTS[act]}: {payment}, {payment.recruitment.money(payment.amount)}", user)
    sync(study)


def give_bonus(recruitment: Recruitment, worker_id: str, amount: Decimal, reason: str, user: Any = None) -> Payment:
    if not recruitment.payments.filter(worker_id=worker_id).exists():
        sync(recruitment.study)  # They may have finished since the last one.
    payment = decisions.bonus(recruitment, worker_id, amount, reason, user)
    sync(recruitment.study)
    payment.refresh_from_db()
    return payment


def make_lists(paid_by: Study | Recruitment, user: Any = None) -> list[int]:
    """List what one route owes, or all the routes of a study that are paid by hand."""
    study = paid_by if isinstance(paid_by, Study) else paid_by.study
    sync(study)
    routes = [paid_by] if isinstance(paid_by, Recruitment) else study.recruitments.filter(endpoint="").order_by("pk")
    if not routes:
        raise Refusal("Pairlab pays this study's participants by itself, so there is no list to upload.")
    if numbers := [number for recruitment in routes for number in lists.make_lists(recruitment, user)]:
        return numbers
    raise Refusal("Nothing is owed that is not on a list already.")


@transaction.atomic
def mark_list_paid(recruitment: Recruitment, number: int, user: Any = None) -> None:
    """A list that a restore left in doubt can be marked too."""
    unpaid = lists.listed(recruitment, number).filter(state__in=[Payment.State.SENT, Payment.State.UNKNOWN])
    if unpaid.move(Payment.State.CONFIRMED, note=""):
        Action.log("payment", recruitment.study, f"Marked list {number} as paid", user)


@transaction.atomic
def mark_list_unpaid(recruitment: Recruitment, number: int, user: Any = None) -> None:
    """Undo `mark_list_paid`. A payment that is known to be paid in some other way has a note, and stays so."""
    marked = (
        lists.listed(recruitment, number)
        .filter(state=Payment.State.CONFIRMED, note="")
        .exclude(worker_id__startswith=ERASED)
    )
    if not marked.move(Payment.State.SENT):
        raise Refusal(f"Nothing on list {number} was marked as paid with the list.")
    Action.log("payment", recruitment.study, f"Marked list {number} as not paid after all", user)


def export(study: Study, table: lists.Table) -> str:
    Action.log("export", study, table.name)
    return table.as_csv()
