"""What may be changed in a study, and when."""

from typing import Any

from django.db import transaction

from studies.errors import Refusal
from studies.models import Action, Job, Study
from studies.workflows import jobs

# Settings that the pairs and seats do not depend on. Any other is fixed while the study has pairs.
FREE_UNTIL_LAUNCH = {
    "question", "exposure_ms", "contact", "consent", "instructions", "debrief", "about_you", "lease_minutes",
    "sittings_per_address", "max_failed_catches", "too_fast_ms", "max_fast_share", "max_side_share",
    "max_skip_share", "max_away_seconds", "exclude_away", "margin", *Study.SECTIONS["ethics"],
}  # fmt: skip


def may_change(study: Study, field: str) -> bool:
    if field == "name":
        return True
    return not study.launched and (study.state == Study.State.DRAFT or field in FREE_UNTIL_LAUNCH)


@transaction.atomic
def change(study: Study, changes: dict[str, Any]) -> None:
    stored = Study.objects.select_for_update().get(pk=study.pk)
    if not all(may_change(stored, field) for field in changes):
        raise Refusal(f"The study is {stored.state} now, so these settings are fixed. Nothing was changed.")
    jobs.require_idle(study, Job.Kind.PREPARE, Job.Kind.REHEARSE)
    Study.objects.filter(pk=study.pk).update(**changes)
    study.refresh_from_db()
    if study.state == Study.State.DRAFT:
        study.jobs.filter(state=Job.State.FAILED).delete()
        jobs.start(Job.Kind.CAPACITY, study, restart=True)


def redesign(study: Study) -> None:
    if study.launched:
        raise Refusal("This study has launched, so its design is frozen. Copy it to try another.")
    jobs.start(Job.Kind.REOPEN, study)


@transaction.atomic
def delete(study: Study, user: Any) -> None:
    stored = Study.objects.select_for_update().get(pk=study.pk)
    if stored.launched and not stored.simulated:
        raise Refusal("A launched study is the record of people's answers and pay, so it stays.")
    jobs.require_idle(study, Job.Kind.PREPARE, Job.Kind.REHEARSE, Job.Kind.REPORT)
    Action.log("erasure", study, "Deleted the study", user)
    jobs.start(Job.Kind.DELETE, study)
