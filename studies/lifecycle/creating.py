"""Make a study, afresh, from a study file or from another study, and write one back as a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from django.db import transaction

from studies import recruiting
from studies.config.model_entries import ContestantEntry
from studies.config.paths import path_in
from studies.config.schema import checked
from studies.config.study_file import StudyFile, parse
from studies.errors import Refusal
from studies.jobs import queue
from studies.lifecycle import editing, own_pairs
from studies.models import Action, Dataset, Job, Study
from studies.scoring import contestants


def make_study(dataset: Dataset, name: str, user: Any = None, **fields: Any) -> Study:
    if not dataset.saved:
        raise Refusal("Save the dataset before starting a study on it.")
    study = Study(dataset=dataset, name=name, **fields)
    editing.check_settings(study)
    study.save()
    Action.log("study", study, "Made the study", user)
    return study


def settings_on(dataset: Dataset, file: StudyFile, folder: Path) -> dict[str, Any]:
    """The file's settings as a study of this dataset stores them."""
    listed = path_in(folder, file.settings["file"])
    return file.settings | {"file": own_pairs.keep_list(dataset, listed) if listed else ""}


@transaction.atomic
def create_study(file: StudyFile, dataset: Dataset, folder: Path, user: Any = None, **fields: Any) -> Study:
    """`folder` is what the file's paths are relative to."""
    study = make_study(dataset, file.name, user, **settings_on(dataset, file, folder), **fields)
    for options in file.models:
        contestants.add_contestant(study, options, folder)
    recruiting.configure(study, file.recruiting)
    return study


@transaction.atomic
def new_study(dataset: Dataset, name: str = "", text: str = "", user: Any = None) -> tuple[Study, list[str]]:
    """Make a draft, from an uploaded study file if there is one, and say what of that was not taken.

    No path that the file names is read.
    """
    file, notes = parse(text, "The study file"), []
    if text and (trait := file.dataset.trait.strip().lower()) != dataset.trait:
        raise Refusal(f"The study file is about {trait}, but this dataset is labelled with {dataset.trait}.")
    models = [options for options in file.models if not checked(ContestantEntry, options, "[[models]]").names_files]
    if len(models) < len(file.models):
        notes.append("Models that need a file were left out. Add them on the Models tab.")
    if file.written.get("file"):
        notes.append("Your own list of pairs was left out. Upload it on the Pairs tab.")
    name = name or (file.name if text else dataset.name)
    taken = replace(file, name=name, written=file.written | {"file": ""}, models=models, recruiting={})
    study = create_study(taken, dataset, Path(), user)
    try:
        recruiting.configure(study, file.recruiting)
    except Refusal as refusal:
        notes.append(f"The recruiting settings were left out: {refusal}")
    queue.start(Job.Kind.CAPACITY, study)
    return study, notes


@transaction.atomic
def copy_study(study: Study, *, simulated: bool = False, user: Any = None) -> Study:
    """A draft with the same settings and models. A simulated copy is the study's rehearsal."""
    settings = study.settings()
    if study.earlier_rules:
        # Its researcher never chose to go without these checks.
        settings = {name: value for name, value in settings.items() if name not in (*Study.ADDED, "catch_trials")}
    if simulated:
        copy = make_study(
            study.dataset, study.name, user, simulated=True, rehearses=study.rehearses or study, **settings
        )
    else:
        copy = make_study(study.dataset, f"{study.name[:190]} (copy)", user, **settings)
        queue.start(Job.Kind.CAPACITY, copy)
    contestants.copy_contestants(study, copy)
    if not (simulated or study.simulated):
        recruiting.configure(copy, recruiting.options_of(recruiting.current(study)))
    return copy


def dump(study: Study) -> str:
    dataset, settings = study.dataset, study.settings() | {"file": own_pairs.file_name(study)}
    about_dataset = {"table": "labels.csv"} | dataset.options
    about_dataset |= {name: getattr(dataset, name) for name in ("trait", "basis", "measurement", "guardian_consent")}
    document = {
        "name": study.name,
        "dataset": {key: value for key, value in about_dataset.items() if value},
        **{section: {name: settings[name] for name in names} for section, names in Study.SECTIONS.items()},
        **({"conditions": study.conditions} if study.conditions else {}),
        "recruiting": recruiting.options_of(recruiting.current(study)),
        "models": [contestants.options_of(contestant) for contestant in study.contestants.all()],
    }
    heading = "# Set `table` to the label table, relative to this file.\n"
    return heading + tomli_w.dumps(document, multiline_strings=True)
