"""The study that a study file and an output folder stand for, made anew or found again."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.db import transaction

from studies.config.paths import path_in
from studies.config.study_file import StudyFile
from studies.datasets import intake
from studies.datasets.importing import fingerprint, import_dataset
from studies.errors import Refusal
from studies.jobs.queue import Progress
from studies.lifecycle import editing, run_folders
from studies.lifecycle.creating import create_study, settings_on
from studies.lifecycle.pilot import make_pilot
from studies.models import Amendment, Dataset, Study
from studies.scoring.contestants import add_contestant

# Keys of a study's `run_settings`, beside its settings. The first two are also what a refusal calls them.
DATA, RECRUITING, MODELS, WRITTEN = "the table or its photos", "[recruiting]", "models", "written"


def study_for(
    file: StudyFile,
    folder: Path,
    out: Path,
    *,
    simulated: bool,
    progress: Progress,
    say: Callable[[str], object] = print,
) -> Study:
    """Resume the folder's study in this mode. Until it launches, a changed file simply replaces it."""
    study = run_folders.study_in(out, simulated=simulated)
    asked = file.settings | {
        DATA: study.run_settings[DATA] if study and _data_was_amended(study) else fingerprint(**_source(file, folder)),
        RECRUITING: _digest(file.recruiting),
        MODELS: [_digest(model) for model in file.models],
        WRITTEN: sorted(file.written),
    }
    if not study and not simulated:
        study = _launched_before(file, asked, say)
    if study and study.launched:
        _resume(study, file, folder, asked, out)
    else:
        study = _draft(study, file, folder, asked, simulated=simulated, progress=progress)
    _restate(study, file)
    run_folders.settle_in(study, out)
    return study


def _source(file: StudyFile, folder: Path) -> dict[str, Any]:
    """The arguments for importing the file's dataset."""
    entry = file.dataset
    if not entry.table:
        raise Refusal('The study file names no label table. Under [dataset], add table = "labels.csv".')
    paths = {"table": path_in(folder, entry.table), "photos": path_in(folder, entry.photos)}
    return {"name": file.name} | entry.given() | paths


def _data_was_amended(study: Study) -> bool:
    """Then the stored dataset is the record, and the researcher's own copy should change too."""
    return _amended(study, Amendment.Kind.LABEL, Amendment.Kind.RETIRE, Amendment.Kind.ERASURE)


def _launched_before(file: StudyFile, asked: dict[str, Any], say: Callable[[str], object]) -> Study | None:
    """Never launch the same file again unawares. Return its study, if only the folder has gone."""
    named_alike = Study.objects.filter(name=file.name, simulated=False, launched_at__isnull=False).exclude(out_dir="")
    for earlier in named_alike.order_by("-pk"):
        if _changes(earlier, asked):
            continue
        known = f"This file was launched on {earlier.launched_at:%Y-%m-%d} as study {earlier.pk}, in {earlier.out_dir}."
        if earlier.closed_at:
            say(f"{known} This is another study, with its own participants and its own cost.")
            return None
        if not Path(earlier.out_dir).is_dir():
            say(f"{known} That folder has gone, so the study carries on in this one.")
            return earlier
        raise Refusal(
            f"{known} It is still open: give that folder as --out to resume it. To run a second study beside it, "
            "give this file another name."
        )
    return None


@transaction.atomic
def _resume(study: Study, file: StudyFile, folder: Path, asked: dict[str, Any], out: Path) -> None:
    changed = _changes(study, asked)
    # After an erasure the researcher's list of pairs should change, like their table.
    if study.file and not _data_was_amended(study) and settings_on(study.dataset, file, folder)["file"] != study.file:
        changed.append("the list of pairs")
    if changed:
        raise Refusal(
            f"The design has changed since the study in {out} launched: {', '.join(changed)}. "
            "Undo the change to resume it, make it with `pairlab amend`, or choose another --out to start a new study."
        )
    for model in file.models[len(study.run_settings[MODELS]) :]:
        add_contestant(study, model, folder)
    study.run_settings[MODELS] = asked[MODELS]
    study.save(update_fields=["run_settings"])


def _changes(study: Study, asked: dict[str, Any]) -> list[str]:
    """What the file asks for that is neither as it was at launch nor as it has been amended."""
    launched, amended = study.run_settings, study.settings()
    if _amended(study, Amendment.Kind.ROUTE, Amendment.Kind.BUDGET):
        amended[RECRUITING] = asked[RECRUITING]
    # A setting that the file never gave stays as it was launched, whatever its default is now.
    compared = dict.fromkeys([DATA, RECRUITING, *asked[WRITTEN], *launched.get(WRITTEN, [])])
    changed = [name for name in compared if asked[name] not in (launched.get(name), amended.get(name))]
    if asked[MODELS][: len(launched[MODELS])] != launched[MODELS]:
        changed.append("[[models]] (new ones can be added at the end)")
    return changed


def _draft(
    old: Study | None, file: StudyFile, folder: Path, asked: dict[str, Any], *, simulated: bool, progress: Progress
) -> Study:
    same_data = Dataset.objects.filter(fingerprint=asked[DATA], saved=True, basis=file.dataset.basis)
    dataset = same_data.first() or import_dataset(progress=progress, **_source(file, folder))
    own_pairs = settings_on(dataset, file, folder)["file"]
    if old and (old.run_settings, old.dataset, old.file) == (asked, dataset, own_pairs):
        return old
    with transaction.atomic():
        new = create_study(file, dataset, folder, simulated=simulated, run_settings=asked)
        if old:
            _succeed(old, new)
        return new


def _restate(study: Study, file: StudyFile) -> None:
    """What describes the study and its data can be corrected at any time."""
    if study.name != file.name:
        editing.change(study, {"name": file.name})
    dataset, given = study.dataset, file.dataset.given()
    stated = {name: given[name] for name in ("name", "basis", "measurement") if given.get(name)}
    if changed := [name for name, value in stated.items() if getattr(dataset, name) != value]:
        for name in changed:
            setattr(dataset, name, stated[name])
        intake.save(dataset, changed)


def _succeed(old: Study, new: Study) -> None:
    """A changed file is the same study to its pilots, its preregistrations and its retention dates."""
    if Study.objects.select_for_update().get(pk=old.pk).launched:
        raise Refusal("The study has just been launched, so its design is frozen.")
    new.out_dir, new.ids_kept_until = old.out_dir, old.ids_kept_until
    new.save(update_fields=["out_dir", "ids_kept_until"])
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


def _amended(study: Study, *kinds: Amendment.Kind) -> bool:
    return study.amendments.filter(kind__in=kinds).exists()


def _digest(table: dict[str, Any]) -> str:
    """Recruiting settings can hold a credential, so only their hash is kept."""
    return hashlib.sha256(json.dumps(table, sort_keys=True, default=str).encode()).hexdigest()
