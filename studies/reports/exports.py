"""The report that the admin hands out, kept in the store."""

import shutil
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from django.core.files import File
from django.core.files.storage import default_storage
from django.utils import timezone
from pydantic import BaseModel

from studies.datasets.importing import delete_folder
from studies.models import Study
from studies.participation.progress import progress
from studies.reports.study import write_report


class Standing(BaseModel):
    """A report is out of date once any of this has changed."""

    won: int
    excluded: int
    state: str
    models: dict[str, str]


class StoredFile(NamedTuple):
    name: str
    size: int


class StoredReport(BaseModel):
    """What a report job stores."""

    at: datetime | None = None
    standing: Standing | None = None
    files: list[StoredFile] = []


def standing(study: Study) -> Standing:
    counts = progress(study)
    models = dict(study.contestants.values_list("name", "state"))
    return Standing(won=counts.won, excluded=counts.excluded, state=study.state, models=models)


def store_report(study: Study) -> dict[str, Any]:
    result = StoredReport(at=timezone.now(), standing=standing(study))
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "report")
        out.mkdir()
        write_report(study, out)
        shutil.move(shutil.make_archive(str(out), "zip", out), out / "everything.zip")
        files = sorted(path for path in out.iterdir() if path.is_file())
        for path in files:
            with path.open("rb") as file:
                default_storage.save(f"{study.exports_folder}/{path.name}", File(file))
        delete_folder(study.exports_folder, keep=frozenset(path.name for path in files))
        result.files = [StoredFile(path.name, path.stat().st_size) for path in files]
    return result.model_dump(mode="json")
