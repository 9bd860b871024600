"""Check the ids that came by a link against the platform's own export, before paying and reporting."""

from pathlib import Path
from typing import Any

from django.db import transaction
from django.utils import timezone

from studies.errors import Refusal
from studies.lifecycle.amend import recount
from studies.lifecycle.recruit import sync
from studies.models import ERASED, Action, Payment, Recruitment, Study
from studies.participation import seats, standing
from studies.participation.quality import UNCONFIRMED
from studies.phrases import counted
from studies.recruiting import rosters
from studies.recruiting.locks import study_lock
from studies.recruiting.routes import launched_routes, route_of


def reconcile(
    recruitment: Recruitment, export: Path, *, column: str = "", even_if_none: bool = False, user: Any = None
) -> str:
    """Exclude the finished sittings that no export has listed, and hold their pay. Returns what came of it.

    It covers each of the study's routes on the same platform, since a change of reward makes a new one.
    Whoever one export lists stays confirmed, so a newer export, or that of a second posting, only brings people back.
    """
    study, roster = recruitment.study, rosters.read_roster(recruitment, export, column)
    kind = route_of(recruitment).kind_of_id
    alike = [one.pk for one in launched_routes(study) if route_of(one).has_export and route_of(one).kind_of_id == kind]
    sync(study)
    with study_lock(study.pk), transaction.atomic():
        study.refresh_from_db(from_queryset=Study.objects.select_for_update(no_key=True))
        was_full = not seats.open_count(study)
        earned = Payment.objects.filter(recruitment__in=alike, sitting__isnull=False).exclude(
            worker_id__startswith=ERASED
        )
        payments = list(earned.select_related("sitting").order_by("pk"))
        if not payments:
            raise Refusal("Nobody has finished through this route, or their ids have been erased.")
        listed = [one for one in payments if one.worker_id.lower() in roster]
        missing = [one for one in payments if one.worker_id.lower() not in roster and not one.in_export]
        if not listed and not even_if_none:
            raise Refusal(
                f"{export.name} lists none of the ids of the {counted(len(payments), 'finished sitting')}, so nothing "
                "was changed. Check that it is this study's export. If it is, say so: they are then all excluded."
            )
        _apply(listed, missing, roster)
        Recruitment.objects.filter(pk__in=alike).update(reconciled_at=timezone.now())
        outcome = f"The export lists {len(listed):,} of {counted(len(payments), 'finished sitting')}."
        if missing:
            outcome += f" Excluded, with any unpaid reward held for your decision: {len(missing):,}."
            outcome += " A newer export brings back whoever it lists."
        if was_full and seats.open_count(study) and _reopen(study):
            outcome += " The study is no longer full, so it is now paused: resume it to recruit, or close it."
        Action.log("recruiting", study, f"Reconciled. {outcome}", user)
    recount(study)
    sync(study)
    return outcome


def _apply(listed: list[Payment], missing: list[Payment], roster: rosters.Roster) -> None:
    for payment in missing:
        assert payment.sitting
        # Otherwise an earlier export left them out too, and the researcher may have decided on their pay since.
        if UNCONFIRMED not in payment.sitting.flags:
            rosters.note_missing(payment)
            standing.disown(payment.sitting, by_researcher=True)
    for payment in listed:
        assert payment.sitting
        rosters.note_listed(payment, roster[payment.worker_id.lower()])
        if UNCONFIRMED in payment.sitting.flags:
            standing.confirm(payment.sitting)
    new = [payment.pk for payment in listed if not payment.in_export]
    for start in range(0, len(new), 5000):
        Payment.objects.filter(pk__in=new[start : start + 5000]).update(in_export=True)


def _reopen(study: Study) -> bool:
    """Made-up ids may be what filled and closed it."""
    if study.state != Study.State.CLOSED or not study.move(Study.State.PAUSED, closed_at=None):
        return False
    study.recruitments.filter(retired=False).update(settled_at=None, sync_at=None)
    return True
