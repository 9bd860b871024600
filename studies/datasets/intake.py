"""A dataset's way through the admin: uploaded, read, saved, and perhaps deleted."""

from collections.abc import Sequence
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from studies.datasets import uploads
from studies.errors import Refusal
from studies.jobs import queue
from studies.models import Action, Dataset, Job, Role, Study, Team


def upload(*, files: Sequence[UploadedFile], name: str, trait: str, team: Team) -> Dataset:
    dataset = Dataset.objects.create(name=name, trait=trait.lower(), team=team, saved=False)
    uploads.keep(dataset, files)
    queue.start(Job.Kind.IMPORT, dataset)
    return dataset


@transaction.atomic
def read_again(dataset: Dataset, *, table: str, trait: str, **columns: str) -> None:
    stored = _hold(dataset)
    if stored.saved:
        raise Refusal("This dataset is saved, so its table cannot be read again. Upload it as a new one.")
    # Another table has other columns.
    same_table = table in ("", stored.upload.get("table"))
    stored.options = {role: column for role, column in columns.items() if column and same_table}
    stored.trait, stored.upload["table"] = trait.lower(), table
    stored.save()
    queue.start(Job.Kind.IMPORT, stored)


@transaction.atomic
def save(dataset: Dataset, changed: list[str]) -> None:
    """Accept an upload as it was read, or change the details of a saved dataset."""
    stored = _hold(dataset)
    reading = queue.latest(dataset).get(Job.Kind.IMPORT)
    if not stored.saved and (not reading or reading.state != Job.State.DONE):
        raise Refusal("The table has not been read yet, so there is nothing to save.")
    if "guardian_consent" in changed and dataset.studies.exclude(state=Study.State.DRAFT).exists():
        raise Refusal("Guardians' consent decides who is paired, and a study already has pairs from this dataset.")
    emptied = [name for name in changed if name in ("basis", "measurement") and not getattr(dataset, name)]
    if emptied and dataset.studies.filter(simulated=False, launched_at__isnull=False).exists():
        raise Refusal(f"A launched study rests on this dataset's {emptied[0]}. It can be corrected, but not emptied.")
    uploads.accept(dataset)


@transaction.atomic
def delete(dataset: Dataset, user: Any) -> None:
    if _hold(dataset).saved and dataset.team.role_of(user) < Role.OWNER:
        raise Refusal("Only an owner of the team can delete a saved dataset.")
    if dataset.studies.exists():
        raise Refusal("Studies use this dataset. Delete them first.")
    Dataset.objects.filter(pk=dataset.pk).update(saved=False)
    Action.log("erasure", dataset, "Deleted the dataset and its photos", user)
    queue.start(Job.Kind.DELETE, dataset)


def _hold(dataset: Dataset) -> Dataset:
    stored = Dataset.objects.select_for_update().get(pk=dataset.pk)
    queue.require_idle(dataset, Job.Kind.IMPORT, Job.Kind.DELETE)
    return stored
