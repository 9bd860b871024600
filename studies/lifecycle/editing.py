"""What may be changed in a study, and when."""

from typing import Any

from django.db import transaction
from django.db.models import Q

from studies.datasets.importing import delete_folder
from studies.errors import Refusal
from studies.jobs import queue
from studies.models import Action, Job, Study


def may_change(study: Study, field: str) -> bool:
    if field == "name":
        return True
    return not study.launched and (study.state == Study.State.DRAFT or field not in Study.FIXED_WITH_PAIRS)


@transaction.atomic
def change(study: Study, changes: dict[str, Any]) -> None:
    stored = Study.objects.select_for_update().get(pk=study.pk)
    if not all(may_change(stored, field) for field in changes):
        raise Refusal(f"The study is {stored.state} now, so these settings are fixed. Nothing was changed.")
    queue.require_idle(study, Job.Kind.PREPARE, Job.Kind.REHEARSE)
    Study.objects.filter(pk=study.pk).update(**changes)
    study.refresh_from_db()
    if study.state == Study.State.DRAFT:
        study.jobs.filter(state=Job.State.FAILED).delete()
        queue.start(Job.Kind.CAPACITY, study, restart=True)


def redesign(study: Study) -> None:
    if study.launched:
        raise Refusal("This study has launched, so its design is frozen. Copy it to try another.")
    queue.start(Job.Kind.REOPEN, study)


@transaction.atomic
def delete(study: Study, user: Any) -> None:
    stored = Study.objects.select_for_update().get(pk=study.pk)
    if stored.launched and not stored.simulated:
        raise Refusal("A launched study is the record of people's answers and pay, so it stays.")
    queue.require_idle(study, Job.Kind.PREPARE, Job.Kind.REHEARSE, Job.Kind.REPORT)
    Action.log("erasure", study, "Deleted the study", user)
    queue.start(Job.Kind.DELETE, study)


def finish_deleting(study: Study) -> None:
    # It may have been launched while the job waited.
    if not Study.objects.filter(Q(launched_at=None) | Q(simulated=True), pk=study.pk).delete()[0]:
        raise Refusal("The study has launched since, so it stays.")
    delete_folder(study.exports_folder)
