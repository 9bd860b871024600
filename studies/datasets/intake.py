"""A dataset's way through the admin: uploaded, read, saved, and perhaps deleted."""

from collections.abc import Sequence
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from studies.datasets import uploads
from studies.datasets.cells import header_name
from studies.errors import Refusal
from studies.jobs import queue
from studies.models import Action, Dataset, Job, Role, Study, Team
from studies.phrases import counted


def upload(*, files: Sequence[UploadedFile], name: str, trait: str, team: Team, user: Any = None) -> Dataset:
    uploads.check_files(files)
    if user and team.role_of(user) < Role.EDITOR:
        raise Refusal("Only an editor or owner of the team can upload a dataset.")
    dataset = Dataset.objects.create(name=name, trait=header_name(trait), team=team, saved=False)
    uploads.keep(dataset, files)
    Action.log("dataset", dataset, f"Uploaded {counted(len(files), 'file')}", user)
    queue.start(Job.Kind.IMPORT, dataset)
    return dataset


@transaction.atomic
def read_again(dataset: Dataset, *, table: str, trait: str, **options: str) -> None:
    stored = _hold_upload(dataset)
    if table not in ("", stored.upload.get("table")):  # Another table has other columns.
        options = {"photo_pattern": options.get("photo_pattern", "")}
    stored.options = {key: choice for key, choice in options.items() if choice}
    stored.trait, stored.upload["table"] = header_name(trait), table or stored.upload.get("table", "")
    stored.save()
    queue.start(Job.Kind.IMPORT, stored)


@transaction.atomic
def replace_table(dataset: Dataset, file: UploadedFile, user: Any = None) -> None:
    """Read a mended table with the photos already sent, and the columns already chosen."""
    stored = _hold_upload(dataset)
    stored.upload["table"] = uploads.keep_table(stored, file)
    stored.save()
    Action.log("dataset", stored, "Replaced the table", user)
    queue.start(Job.Kind.IMPORT, stored)


@transaction.atomic
def save(dataset: Dataset, changed: list[str], user: Any = None) -> None:
    """Accept an upload as it was read, or change a saved dataset's details. `changed` names the fields to store."""
    stored = _hold(dataset)
    jobs = queue.latest(dataset)
    reading = jobs.get(Job.Kind.IMPORT)
    if Job.Kind.DELETE in jobs:
        raise Refusal("This dataset was partly deleted, so it cannot be saved. Delete it again.")
    if not stored.saved and (not reading or reading.state != Job.State.DONE):
        raise Refusal("The table has not been read yet, so there is nothing to save.")
    if "drawn" in changed and stored.saved:
        raise Refusal("Whether the faces are drawn cannot change once a dataset is saved.")
    if "guardian_consent" in changed and dataset.studies.exclude(state=Study.State.DRAFT).exists():
        raise Refusal("Guardians' consent decides who is paired, and a study already has pairs from this dataset.")
    emptied = [name for name in changed if name in ("basis", "measurement") and not getattr(dataset, name)]
    if emptied and dataset.studies.filter(simulated=False, launched_at__isnull=False).exists():
        raise Refusal(f"A launched study rests on this dataset's {emptied[0]}. It can be corrected, but not emptied.")
    if stored.saved and not changed:
        return
    dataset.saved, dataset.upload = True, {}
    dataset.save(update_fields=["saved", "upload", *changed])
    if "guardian_consent" in changed:
        dataset.photos.filter(minor=True).update(pairable=dataset.guardian_consent)
    uploads.discard(dataset)
    details = "; ".join(f"{_label(name)}: {_stated(getattr(dataset, name))}" for name in changed)
    Action.log("dataset", dataset, f"Changed {details}" if stored.saved else f"Saved. {details}".strip(), user)


@transaction.atomic
def delete(dataset: Dataset, user: Any = None) -> None:
    if _hold(dataset).saved and user and dataset.team.role_of(user) < Role.OWNER:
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


def _hold_upload(dataset: Dataset) -> Dataset:
    if (stored := _hold(dataset)).saved:
        raise Refusal("This dataset is saved, so its table cannot be read again. Upload it as a new one.")
    return stored


def _label(field: str) -> str:
    return f"“{getattr(Dataset._meta.get_field(field), 'verbose_name', field)}”"


def _stated(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value or "nothing")
