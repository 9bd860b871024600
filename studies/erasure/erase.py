"""Erasure, on request or at a date. A request is stored first, so the sweep finishes whatever is interrupted."""

import logging
from datetime import date
from pathlib import Path
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from studies import outputs
from studies.datasets.importing import delete_folder
from studies.erasure import participants, pictured
from studies.erasure.compaction import compact
from studies.errors import Refusal
from studies.lifecycle.consequences import Consequences
from studies.lifecycle.deviations import record
from studies.lifecycle.run_folders import REPORT_FILES, REPORT_NAMES
from studies.models import Action, Amendment, Dataset, Erasure, Job, Study
from studies.participation import texts
from studies.phrases import counted, listed
from studies.recruiting.locks import study_lock

logger = logging.getLogger(__name__)
ONE_AT_A_TIME = 0  # No study has this number, so its lock is free for erasures.
BEYOND_REACH = (
    "Backups made before an erasure still hold everything that it removes, and restoring one brings the person back, "
    "so they must be deleted or the erasure repeated. Pairlab also cannot reach files that anyone downloaded or "
    "copied, the researchers' own photos and label table, a marketplace's records, or the copies that a host keeps: "
    "old versions in a storage bucket, and PostgreSQL's write-ahead log."
)


def requests_of(subject: Study | Dataset) -> QuerySet[Erasure]:
    return subject.erasures.all() if isinstance(subject, Study) else subject.erasures.filter(study=None)


@transaction.atomic
def request(
    subject: Study | Dataset, who: str | None, on: date | None = None, user: Any = None, confirmed: str | None = None
) -> Erasure:
    """Erase a study's participant, or a person pictured in a dataset. None is everyone, and sets a retention date.

    `confirmed` is the token of the consequences that were shown, if they were.
    """
    study, today = subject if isinstance(subject, Study) else None, timezone.now().date()
    if on and on < today:
        raise Refusal(f"{on} is in the past. An erasure cannot be undone, so check the date.")
    if who is not None and not who.strip():
        raise Refusal("Say whom to erase.")
    if who is None:
        if not on:
            raise Refusal("Give the date on which to erase everyone.")
        requests_of(subject).filter(everyone=True, begun_at=None).delete()
    if isinstance(subject, Study):
        lines = participants.foresee(subject, who and who.strip())
    elif not subject.saved:
        raise Refusal("This upload is not saved yet. Discard it to erase everything in it.")
    else:
        who = who and pictured.find(subject, who.strip())
        lines = pictured.foresee(subject, who)
    when = f"This happens on {on}, without asking again." if on and on > today else "This cannot be undone."
    Consequences([*lines, "Reports that Pairlab has stored, or written to a run's folder, are deleted.", when]).require(
        confirmed
    )
    erasure = Erasure.objects.create(
        dataset_id=study.dataset_id if study else subject.pk, study=study,
        everyone=who is None, who=(who or "").strip(), due_on=on or today,
    )  # fmt: skip
    _promise(erasure, on)
    Action.log("erasure", subject, f"Asked to erase, on {erasure.due_on}: {str(erasure).lower()}", user)
    return erasure


@transaction.atomic
def cancel(subject: Study | Dataset, number: int, user: Any = None) -> None:
    erasure = requests_of(subject).select_for_update().filter(pk=number, begun_at=None).first()
    if not erasure or erasure.due_on <= timezone.now().date():
        raise Refusal("Only an erasure that is not yet due can be called off.")
    _promise(erasure, None)
    Action.log("erasure", subject, f"Called off, for {erasure.due_on}: {str(erasure).lower()}", user)
    erasure.delete()


def _promise(erasure: Erasure, until: date | None) -> None:
    """The consent page gives the retention date, so a launched study gets a new version of it."""
    if erasure.study and erasure.everyone:
        for study in [erasure.study, *erasure.study.pilots.all()]:
            study.ids_kept_until = until
            study.save(update_fields=["ids_kept_until"])
            if study.launched and not study.closed_at:
                texts.freeze(study)
                summary = f"Changed the consent page's date for erasing ids to {until or 'none'}."
                record(study, Amendment.Kind.TEXT, summary, "The retention date changed.")


def run_due(*, wait: bool = False) -> None:
    today = timezone.now().date()
    # A pilot's people were promised the date too, even if the main study never launches.
    overdue = Study.objects.filter(pilot_blocks__gt=0, closed_at__isnull=False, ids_kept_until__lte=today)
    for pilot in overdue.exclude(erasures__everyone=True):
        pilot.erasures.create(dataset_id=pilot.dataset_id, everyone=True, due_on=today)
    due = Erasure.objects.filter(done_at=None, due_on__lte=today)
    if not due.exists():
        return
    with study_lock(ONE_AT_A_TIME, wait) as held:
        for number in list(due.values_list("pk", flat=True)) if held else ():
            try:
                for erasure in due.filter(pk=number):
                    _carry_out(erasure)
            except Refusal as refusal:
                due.filter(pk=number).update(waiting=str(refusal))
            except Exception:
                logger.exception("Erasure %s failed", number)
                due.filter(pk=number).update(waiting="It failed, and will be tried again. The site's log has details.")


def _carry_out(erasure: Erasure) -> None:
    """Each step is safe to repeat, and refuses if it has to wait."""
    if not erasure.begun_at:
        if erasure.who:
            # Another request for the same person would go on naming them.
            same = erasure.dataset.erasures.filter(study=erasure.study, who=erasure.who, begun_at=None)
            same.exclude(pk=erasure.pk).delete()
        (participants if erasure.study else pictured).begin(erasure)
    if erasure.exports:
        _delete_exports(erasure)
    if erasure.study and (erasure.who or erasure.everyone):
        participants.forget_ids(erasure)
    compact()
    Erasure.objects.filter(pk=erasure.pk).update(done_at=timezone.now(), waiting="")


def _delete_exports(erasure: Erasure) -> None:
    jobs = Job.objects.filter(study__in=erasure.exports, kind__in=[Job.Kind.REPORT, Job.Kind.PLAN, Job.Kind.CAPACITY])
    if jobs.filter(Job.in_hand()).exists():
        raise Refusal("A report or plan that is being written has to finish first.")
    jobs.exclude(state=Job.State.OPEN).delete()
    jobs.update(result={})
    for study in Study.objects.filter(pk__in=erasure.exports):
        delete_folder(study.exports_folder)
        erasure.notes += [_delete_report(Path(folder)) for folder in study.report_dirs]
    erasure.exports, erasure.notes = [], list(dict.fromkeys(erasure.notes))
    erasure.save(update_fields=["exports", "notes"])


def _delete_report(out: Path) -> str:
    try:
        if not out.is_dir():
            return f"The folder {out} is not here any more, or is on another machine. Delete its report yourself."
        deleted = outputs.delete_written(out, REPORT_FILES)
        deleted += outputs.delete_written(out / "again")  # Where the command that `run` prints writes.
    except OSError as error:
        return f"The report in {out} could not be deleted ({error.strerror}). Delete it yourself."
    if kept := [name for name in REPORT_NAMES if (out / name).exists()]:
        return (
            f"Deleted {counted(deleted, 'file')} that `pairlab run` wrote in {out}. These are yours, or have changed "
            f"since, so check them and their tables yourself: {listed(kept)}."
        )
    return f"Deleted what `pairlab run` wrote in {out}. Run it again for a new report."
