"""Predictions and answers that a researcher made elsewhere, and brought as a table."""

from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import pandas as pd

from studies.datasets.answers import read_model_answers
from studies.datasets.cells import spelling_key
from studies.datasets.names import Names
from studies.datasets.predictions import read_predictions
from studies.errors import Refusal
from studies.models import Contestant, Dataset, ModelAnswer, ModelFile, Study
from studies.scoring import files, trials
from studies.scoring.notes import listing
from studies.spreadsheets import write_csv

Role = ModelFile.Role
TABLES = [Role.PREDICTIONS, Role.ANSWERS]
UNNAMED = "model"  # What the readers call the model of a table that names none.


def read(role: str, path: Path, dataset: Dataset) -> pd.DataFrame:
    """Rows with `model` and `condition`, and then `item, prediction` or `left, right, chosen, unreadable`."""
    names = Names("the dataset", dataset.photos.values_list("item", flat=True))
    return read_predictions(path, names).rows if role == Role.PREDICTIONS else read_model_answers(path, names)


def models_in(rows: pd.DataFrame) -> list[str]:
    return rows["model"].unique().tolist()


def by_condition(rows: pd.DataFrame, model: str, study: Study, file: str) -> list[pd.DataFrame]:
    """One model's rows for each of the study's conditions. `model` may be empty where the table has only one."""
    offered = models_in(rows)
    chosen = [name for name in offered if not model or spelling_key(name) == spelling_key(model)]
    if len(chosen) != 1:
        raise Refusal(f'{file} has the models {_quoted(offered)}. Say which to take, as in model = "{offered[0]}".')
    rows = rows[rows["model"] == chosen[0]]
    stated, conditions = rows["condition"].unique().tolist(), [each.name for each in study.all_conditions]
    # A photo's prediction may hold for every picture of it, but an answer was given to two pictures in particular.
    if (stated == [""] and "prediction" in rows) or (len(stated) == 1 and not study.conditions):
        return [rows] * len(conditions)
    if stated == [""] and len(conditions) == 1:
        return [rows]
    keys = rows["condition"].map(spelling_key)
    parts = [rows[keys == spelling_key(name)] for name in conditions]
    if any(part.empty for part in parts):
        raise Refusal(
            f"{file} needs a “condition” column with each of the study's conditions ({_quoted(conditions)}). "
            f"It has {_quoted(stated)}."
        )
    return parts


def rows_of(contestant: Contestant) -> tuple[ModelFile, list[pd.DataFrame]]:
    file = contestant.files.get(role__in=TABLES)
    with files.local_copy(file) as path:
        rows = read(file.role, path, contestant.study.dataset)
    return file, by_condition(rows, contestant.csv_model, contestant.study, file.name)


def answers_of(contestant: Contestant, parts: list[pd.DataFrame], file: str) -> list[ModelAnswer]:
    """A scored pair needs an answer in at least one order: a gap would take it away from every contestant."""
    given = [{(row.left, row.right): row for row in part.itertuples()} for part in parts]
    answers, missing = [], set()
    for showing in trials.showings(contestant.study):
        own = given[showing.slot.condition]
        if row := own.get(showing.items):
            sides = {row.left: "left", row.right: "right", "": "unreadable" if row.unreadable else "refused"}
            answers.append(ModelAnswer(contestant=contestant, choice=sides[row.chosen], **showing.slot._asdict()))
        elif showing.scored and showing.items[::-1] not in own:
            missing.add(" with ".join(sorted(showing.items)))
    if missing:
        raise Refusal(
            listing(f"Pairs with no answer in {file}", sorted(missing)) + " Export this study's trials for them."
        )
    return answers


def erase_items(dataset: Dataset, items: set[str]) -> None:
    """Replace each brought table by one that holds only its rows about the dataset's other photos."""
    for file in ModelFile.objects.filter(contestant__study__dataset=dataset, role__in=TABLES):
        with files.local_copy(file) as path, TemporaryDirectory() as folder:
            try:
                rows = read(file.role, path, dataset)
            except Refusal:  # Earlier erasures left it with no row.
                rows = pd.DataFrame(columns=["item"])
            theirs = rows.filter(["item", "left", "right"]).isin(items).any(axis=1)
            name = f"{PurePath(file.name).stem}.csv"
            write_csv(rows[~theirs], Path(folder, name))
            kept = files.describe(file.role, name, Path(folder))
            files.store(kept, Path(folder))
        kept.contestant = file.contestant
        kept.save()
        file.delete()


def _quoted(names: list[str]) -> str:
    return ", ".join(f"“{name}”" for name in names if name) or "none"
