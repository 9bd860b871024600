"""What each kind of job does. Each is safe to run again, and returns what its page shows."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q
from django.utils import timezone

from studies.datasets import uploads
from studies.datasets.importing import Progress, delete_dataset, delete_folder
from studies.errors import Refusal
from studies.models import Job, Study
from studies.participation.progress import progress
from studies.scoring import crops
from studies.scoring import jobs as scoring
from studies.workflows.plan import plan_study
from studies.workflows.prepare import cell_capacity, prepare, reopen
from studies.workflows.rehearse import rehearse
from studies.workflows.report import write_report

Result = dict[str, Any] | None


def exports_folder(study: Study) -> str:
    return f"exports/{study.pk}"


def standing(study: Study) -> dict[str, Any]:
    """What a report is out of date without."""
    counts = progress(study)
    models = dict(study.contestants.values_list("name", "state"))
    return {"won": counts.won, "excluded": counts.excluded, "state": study.state, "models": models}


def _study(job: Job) -> Study:
    assert job.study
    return job.study


def _import(job: Job, report_progress: Progress) -> Result:
    uploads.read(job.dataset, report_progress)
    crops.request_survey(job.dataset)
    return None


def _capacity(job: Job, _: Progress) -> Result:
    study = _study(job)
    return {"settings": study.settings(), "cells": cell_capacity(study).to_numpy().tolist()}


def _plan(job: Job, _: Progress) -> Result:
    study = _study(job)
    plan = plan_study(study, **job.options)
    table, better = plan.table(), plan.options.get("Recommended")
    return {
        "settings": study.settings(),
        "header": list(table),
        "rows": table.to_numpy().tolist(),
        "advice": plan.advice,
        "recommended": better and {name: int(getattr(better[0], name)) for name in ("per_cell", "answers_per_pair")},
    }


def _report(job: Job, _: Progress) -> Result:
    study = _study(job)
    result = {"at": timezone.now().isoformat(), "standing": standing(study)}
    with TemporaryDirectory() as scratch:
        out = Path(scratch, "report")
        out.mkdir()
        write_report(study, out)
        shutil.move(shutil.make_archive(str(out), "zip", out), out / "everything.zip")
        files = sorted(path for path in out.iterdir() if path.is_file())
        for path in files:
            with path.open("rb") as file:
                default_storage.save(f"{exports_folder(study)}/{path.name}", File(file))
        delete_folder(exports_folder(study), keep=frozenset(path.name for path in files))
        return result | {"files": [(path.name, path.stat().st_size) for path in files]}


def _delete(job: Job, _: Progress) -> Result:
    if job.study:
        folder = exports_folder(job.study)
        # It may have been launched while this job waited.
        if not Study.objects.filter(Q(launched_at=None) | Q(simulated=True), pk=job.study.pk).delete()[0]:
            raise Refusal("The study has launched since, so it stays.")
        delete_folder(folder)
    else:
        delete_dataset(job.dataset)
    return None


WORK: dict[str, Callable[[Job, Progress], Result]] = {
    Job.Kind.IMPORT: _import,
    Job.Kind.CAPACITY: _capacity,
    Job.Kind.PLAN: _plan,
    Job.Kind.PREPARE: lambda job, _: prepare(_study(job)),
    Job.Kind.REOPEN: lambda job, _: reopen(_study(job)),
    Job.Kind.SCORE: lambda job, _: scoring.start(_study(job)),
    Job.Kind.REHEARSE: lambda job, report_progress: rehearse(_study(job), report_progress),
    Job.Kind.REPORT: _report,
    Job.Kind.DELETE: _delete,
}
