"""The study that a study file and an output folder stand for, made anew or found again."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import transaction

from studies.datasets.importing import fingerprint, import_dataset
from studies.errors import Refusal
from studies.models import Dataset, Study
from studies.scoring.contestants import add_contestant
from studies.workflows.study_file import StudyFile, create_study


def study_for(
    file: StudyFile, folder: Path, out: Path, *, simulated: bool, progress: Callable[[int, int], None]
) -> Study:
    """Resume the folder's study in this mode. Until it launches, a changed file simply replaces it."""
    options: dict[str, Any] = {"name": file.name} | file.dataset
    if "table" not in options:
        raise Refusal('The study file names no label table. Under [dataset], add table = "labels.csv".')
    table, photos = (_path(folder, options.pop(key, "")) for key in ("table", "photos"))
    assert table
    data = fingerprint(table, photos, **options)
    asked = {"the table or its photos": data, "[recruiting]": _digest(file.recruiting), **file.settings}
    models = [_digest(model) for model in file.models]

    study = Study.objects.filter(out_dir=str(out.resolve()), simulated=simulated).first()
    if study and study.launched:
        _check_unchanged(study, asked, models, out)
        with transaction.atomic():
            for model in file.models[len(study.run_settings["models"]) :]:
                add_contestant(study, model, folder)
            Study.objects.filter(pk=study.pk).update(run_settings=asked | {"models": models})
        return study
    same_data = Dataset.objects.filter(fingerprint=data, saved=True, basis=options.get("basis", ""))
    dataset = same_data.first() or import_dataset(table, photos=photos, progress=progress, **options)
    run_settings = asked | {"models": models}
    if study and (study.run_settings, study.dataset) == (run_settings, dataset):
        return study
    with transaction.atomic():
        if study:
            study.delete()
        return create_study(
            file, dataset, folder, simulated=simulated, out_dir=str(out.resolve()), run_settings=run_settings
        )


def _check_unchanged(study: Study, asked: dict[str, Any], models: list[str], out: Path) -> None:
    before = study.run_settings
    changed = [name for name, value in asked.items() if before.get(name, value) != value]
    if models[: len(before["models"])] != before["models"]:
        changed.append("[[models]] (new ones can be added at the end)")
    if changed:
        raise Refusal(
            f"The design has changed since the study in {out} launched: {', '.join(changed)}. "
            "Undo the change to resume it, or choose another --out to start a new study."
        )


def _path(folder: Path, text: str) -> Path | None:
    return folder / Path(text.replace("\\", "/")).expanduser() if text else None


def _digest(table: dict[str, Any]) -> str:
    """Recruiting settings can hold a credential, so only their hash is kept."""
    return hashlib.sha256(json.dumps(table, sort_keys=True, default=str).encode()).hexdigest()
