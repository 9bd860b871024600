"""The study that a study file and an output folder stand for, made anew or found again."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import transaction

from studies.config.paths import path_in
from studies.config.study_file import StudyFile
from studies.datasets.importing import fingerprint, import_dataset
from studies.errors import Refusal
from studies.lifecycle.creating import create_study
from studies.lifecycle.pilot import make_pilot
from studies.models import Amendment, Dataset, Study
from studies.scoring.contestants import add_contestant

DATA = "the table or its photos"
WRITTEN = {".csv", ".html", ".xlsx", ".zip", ".tex", ".svg", ".pdf", ".png", ".npz"}


def study_for(
    file: StudyFile, folder: Path, out: Path, *, simulated: bool, progress: Callable[[int, int], None]
) -> Study:
    """Resume the folder's study in this mode. Until it launches, a changed file simply replaces it."""
    options: dict[str, Any] = {"name": file.name} | file.dataset.given()
    if "table" not in options:
        raise Refusal('The study file names no label table. Under [dataset], add table = "labels.csv".')
    table, photos = (path_in(folder, options.pop(key, "")) for key in ("table", "photos"))
    assert table
    study = Study.objects.filter(out_dir=str(out.resolve()), simulated=simulated).first()
    # After a correction or an erasure the stored dataset is the record, and the user's own copy should change too.
    if (
        study
        and study.launched
        and _amended(study, Amendment.Kind.LABEL, Amendment.Kind.RETIRE, Amendment.Kind.ERASURE)
    ):
        data = study.run_settings[DATA]
    else:
        data = fingerprint(table, photos, **options)
    asked = {DATA: data, "[recruiting]": _digest(file.recruiting), **file.settings}
    models = [_digest(model) for model in file.models]

    if study and study.launched:
        _check_unchanged(study, asked, models, out)
        with transaction.atomic():
            for model in file.models[len(study.run_settings["models"]) :]:
                add_contestant(study, model, folder)
            Study.objects.filter(pk=study.pk).update(run_settings=study.run_settings | {"models": models})
        return study
    same_data = Dataset.objects.filter(fingerprint=data, saved=True, basis=options.get("basis", ""))
    dataset = same_data.first() or import_dataset(table, photos=photos, progress=progress, **options)
    run_settings = asked | {"models": models}
    if study and (study.run_settings, study.dataset) == (run_settings, dataset):
        return study
    with transaction.atomic():
        made = create_study(
            file, dataset, folder, simulated=simulated, out_dir=str(out.resolve()), run_settings=run_settings,
            ids_kept_until=study and study.ids_kept_until,
        )  # fmt: skip
        if study:
            _succeed(study, made)
        return made


def _succeed(old: Study, new: Study) -> None:
    """A changed file is the same study to its pilots, its preregistrations and its retention dates."""
    old.pilots.update(pilot_of=new)
    old.registrations.update(study=new)
    old.erasures.update(study=new, dataset=new.dataset)
    for date in old.dataset.erasures.filter(study=None, everyone=True, begun_at=None):
        new.dataset.erasures.get_or_create(study=None, everyone=True, begun_at=None, defaults={"due_on": date.due_on})
    old.delete()


def pilot_for(study: Study, blocks: int) -> Study:
    """Resume the latest pilot if it is still open or nothing has changed since, and otherwise make another."""
    asked = study.run_settings | {"blocks": blocks}
    last = study.pilots.order_by("pk").last()
    if last and (last.run_settings == asked or (last.launched and not last.closed_at)):
        return last
    with transaction.atomic():
        study.pilots.filter(launched_at=None).exclude(run_settings={}).delete()
        return make_pilot(study, blocks, run_settings=asked)


@contextmanager
def noting_files(study: Study, out: Path) -> Iterator[None]:
    """Remember what is written to the folder, so that an erasure deletes that and nothing of the user's."""

    def stamps() -> set[tuple[str, int]]:
        paths = (path for folder in (".", "tables", "figures", "models") for path in (out / folder).glob("*.*"))
        return {(path.relative_to(out).as_posix(), path.stat().st_mtime_ns) for path in paths if path.is_file()}

    before = stamps()
    try:
        yield
    finally:
        written = {name for name, _ in stamps() - before if Path(name).suffix in WRITTEN}
        study.refresh_from_db()
        study.out_files = sorted({*study.out_files, *written})
        study.save(update_fields=["out_files"])


def _amended(study: Study, *kinds: Amendment.Kind) -> bool:
    return study.amendments.filter(kind__in=kinds).exists()


def _check_unchanged(study: Study, asked: dict[str, Any], models: list[str], out: Path) -> None:
    before = study.run_settings
    # The file may be as it was at launch, or follow an amendment.
    amended = study.settings()
    if _amended(study, Amendment.Kind.ROUTE, Amendment.Kind.BUDGET):
        amended["[recruiting]"] = asked["[recruiting]"]
    changed = [name for name, value in asked.items() if value not in (before.get(name, value), amended.get(name))]
    if models[: len(before["models"])] != before["models"]:
        changed.append("[[models]] (new ones can be added at the end)")
    if changed:
        raise Refusal(
            f"The design has changed since the study in {out} launched: {', '.join(changed)}. "
            "Undo the change to resume it, make it with `pairlab amend`, or choose another --out to start a new study."
        )


def _digest(table: dict[str, Any]) -> str:
    """Recruiting settings can hold a credential, so only their hash is kept."""
    return hashlib.sha256(json.dumps(table, sort_keys=True, default=str).encode()).hexdigest()
