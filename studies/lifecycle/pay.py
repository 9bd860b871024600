"""A researcher's decisions about money, from the admin or the command line: record, log, then carry out."""

from decimal import Decimal
from typing import Any

import pandas as pd
from django.db.models import QuerySet

from studies.lifecycle.recruit import sync
from studies.models import Action, Payment, Recruitment, Study
from studies.recruiting import decisions, lists
from studies.recruiting.locks import study_lock
from studies.spreadsheets import csv_text

ACTS = {
    "approve": "Approve",
    "reject": "Reject",
    "compensate": "Compensate",
    "mark_paid": "Mark as paid",
    "send_again": "Send again",
    "cancel": "Cancel",
}


def payments_of(study: Study) -> QuerySet[Payment]:
    return Payment.objects.filter(recruitment__study=study)


def decide(payment: Payment, act: str, user: Any = None, **details: str) -> None:
    """`act` is a key of ACTS. Only a rejection has details: its reason and category."""
    study = payment.recruitment.study
    with study_lock(study.pk):  # A payment in flight also reads as unknown, so wait for its outcome.
        payment.refresh_from_db()
        getattr(decisions, act)(payment, **details)
    amount = payment.recruitment.money(payment.amount)
    Action.log("payment", study, f"{ACTS[act]}: {payment}, {amount}", user)
    sync(study)
    payment.refresh_from_db()


def give_bonus(recruitment: Recruitment, worker_id: str, amount: Decimal, reason: str, user: Any = None) -> Payment:
    if not recruitment.payments.filter(worker_id=worker_id).exists():
        sync(recruitment.study)  # They may have finished since the last one.
    payment = decisions.bonus(recruitment, worker_id, amount, reason)
    Action.log("payment", recruitment.study, f"Bonus: {payment}, {recruitment.money(amount)}", user)
    sync(recruitment.study)
    payment.refresh_from_db()
    return payment


def make_lists(recruitment: Recruitment, user: Any = None) -> list[int]:
    sync(recruitment.study)
    numbers = lists.make_lists(recruitment)
    Action.log("payment", recruitment.study, f"Made payment list {' and '.join(map(str, numbers))}", user)
    return numbers


def mark_list_paid(recruitment: Recruitment, number: int, user: Any = None) -> None:
    lists.mark_list_paid(recruitment, number)
    Action.log("payment", recruitment.study, f"Marked list {number} as paid", user)


def export(study: Study, name: str, table: lists.Table, user: Any = None) -> str:
    """The table as CSV, with no header if it has no column names. These files hold people's ids."""
    columns, rows = table
    Action.log("export", study, name, user)
    text = csv_text(pd.DataFrame(rows, columns=list(columns) or None, dtype=object)) if rows or columns else ""
    return text if columns else text.partition("\n")[2]
