"""Make a study from a study file or from another study, and write one back as a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w
from django.db import transaction

from studies import recruiting
from studies.config.model_entries import ContestantEntry
from studies.config.schema import checked
from studies.config.study_file import StudyFile, parse
from studies.errors import Refusal
from studies.models import Dataset, Study
from studies.scoring import contestants


@transaction.atomic
def create_study(file: StudyFile, dataset: Dataset, folder: Path, **fields: Any) -> Study:
    """`folder` is what the models' paths are relative to."""
    study = Study.objects.create(name=file.name, dataset=dataset, **file.settings, **fields)
    for options in file.models:
        contestants.add_contestant(study, options, folder)
    recruiting.configure(study, file.recruiting)
    return study


@transaction.atomic
def study_from_text(text: str, dataset: Dataset) -> tuple[Study, list[str]]:
    """Make a draft from an uploaded file without reading any path that it names, and say what was not taken."""
    file = parse(text, "The study file")
    if (trait := file.dataset.trait.strip().lower()) != dataset.trait:
        raise Refusal(f"The study file is about {trait}, but this dataset is labelled with {dataset.trait}.")
    models = [options for options in file.models if not checked(ContestantEntry, options, "[[models]]").names_files]
    study = create_study(replace(file, models=models, recruiting={}), dataset, Path())
    notes = []
    if len(models) < len(file.models):
        notes.append("Models that need a file were left out. Add them on the Models tab.")
    try:
        recruiting.configure(study, file.recruiting)
    except Refusal as refusal:
        notes.append(f"The recruiting settings were left out: {refusal}")
    return study, notes


def dump(study: Study) -> str:
    dataset, settings = study.dataset, study.settings()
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


@transaction.atomic
def copy_study(study: Study, *, simulated: bool = False) -> Study:
    name = study.name if simulated else f"{study.name[:190]} (copy)"
    copy = Study.objects.create(name=name, dataset=study.dataset, simulated=simulated, **study.settings())
    if simulated:
        copy.rehearses = study.rehearses or study
        copy.save(update_fields=["rehearses"])
    contestants.copy_contestants(study, copy)
    if not (simulated or study.simulated):
        recruiting.configure(copy, recruiting.options_of(recruiting.current(study)))
    return copy
