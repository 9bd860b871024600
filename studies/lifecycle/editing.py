"""What may be changed in a study, and when."""

from typing import Any

from django.db import transaction
from django.db.models import Q

from studies.config.condition_entries import checked_conditions
from studies.datasets.importing import delete_folder
from studies.design.conditions import Condition
from studies.errors import Refusal
from studies.jobs import queue
from studies.lifecycle.primary import primary_contrast
from studies.models import Action, Job, Study
from studies.phrases import listed
from studies.scoring import control as scoring


def may_change(study: Study, field: str) -> bool:
    if field == "name":
        return True
    return not study.launched and (study.state == Study.State.DRAFT or field not in Study.BUILT_IN)


def check_settings(study: Study) -> None:
    """Refuse settings that are each allowed, but not together."""
    study.conditions = checked_conditions(study.conditions, Condition(crop=study.crop, exposure_ms=study.exposure_ms))
    if fault := study.wording_fault():
        raise Refusal(fault)


@transaction.atomic
def change(study: Study, changes: dict[str, Any], user: Any = None) -> None:
    stored = Study.objects.select_for_update().get(pk=study.pk)
    if not all(may_change(stored, field) for field in changes):
        raise Refusal(f"The study is {stored.state} now, so these settings are fixed. Nothing was changed.")
    queue.require_idle(study, Job.Kind.PREPARE, Job.Kind.REHEARSE)
    if changes := {name: value for name, value in changes.items() if value != getattr(stored, name)}:
        for name, value in changes.items():
            setattr(stored, name, value)
        check_settings(stored)
        if {"primary_contrast", "participants_by"} & set(changes):
            primary_contrast(stored)  # Launch checks it again, since models and conditions can still change.
        stored.save(update_fields=list(changes))
        scoring.catch_up(stored)  # The question may be another.
        Action.log("study", stored, f"Changed: {listed([name.replace('_', ' ') for name in changes])}", user)
    study.refresh_from_db()
    if study.state == Study.State.DRAFT:
        study.jobs.filter(state=Job.State.FAILED).delete()
        queue.start(Job.Kind.CAPACITY, study, restart=True)


def redesign(study: Study, user: Any = None) -> None:
    if study.launched:
        raise Refusal("This study has launched, so its design is frozen. Copy it to try another.")
    Action.log("study", study, "Dropped its pairs, to design it again", user)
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
