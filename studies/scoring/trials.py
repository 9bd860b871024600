"""The trials that a model which answers pairs sits: every scored and audit pair, both ways round."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from django.utils.translation import gettext

from inference.answering.trials import Trial, as_text
from studies.models import Contestant, Pair, Study, picture_name
from studies.scoring import files
from studies.spreadsheets import write_csv


class Slot(NamedTuple):
    """The place of one answer."""

    pair_id: int
    condition: int
    a_on_left: bool


class Showing(NamedTuple):
    slot: Slot
    scored: bool
    items: tuple[str, str]  # left and right
    trial: Trial


def prompt_of(study: Study) -> str:
    with study.speaking():
        instruction = gettext("Answer with one letter, A or B.")
    return f"{study.asked_question}\n{instruction}"


def showings(study: Study) -> list[Showing]:
    """Scored pairs are shown in each condition, and the audit's in the first."""
    pairs = study.pairs.filter(kind__in=[Pair.Kind.SCORED, Pair.Kind.AUDIT]).order_by("-kind", "number")
    rows = list(pairs.values_list("pk", "kind", "photo_a__item", "photo_b__item", "photo_a__digest", "photo_b__digest"))
    shown = []
    for position, condition in enumerate(study.all_conditions):
        picture = condition.picture
        for pair_id, kind, item_a, item_b, *digests in rows:
            scored = kind == Pair.Kind.SCORED
            if scored or position == 0:
                a, b = (picture_name(study.dataset_id, digest, picture) for digest in digests)
                shown.append(Showing(Slot(pair_id, position, True), scored, (item_a, item_b), Trial(a, b)))
                shown.append(Showing(Slot(pair_id, position, False), scored, (item_b, item_a), Trial(b, a)))
    return shown


def unanswered(contestant: Contestant) -> dict[Trial, list[Slot]]:
    """Conditions that differ only in exposure time show the same pictures, so one reply fills a slot in each."""
    answered = set(contestant.answers.values_list(*Slot._fields))
    slots: dict[Trial, list[Slot]] = {}
    for showing in showings(contestant.study):
        if showing.slot not in answered:
            slots.setdefault(showing.trial, []).append(showing.slot)
    return slots


def write_trials(study: Study, folder: Path) -> int:
    """Write trials.csv and the pictures that it names, and return how many trials there are."""
    shown, conditions, prompt = showings(study), study.all_conditions, as_text(prompt_of(study))
    stored = {name for showing in shown for name in showing.trial}
    copies = {name: name.replace(f"photos/{study.dataset_id}", "pictures", 1) for name in stored}
    for name, copy in copies.items():
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        (folder / copy).write_bytes(files.read(name))
    table = pd.DataFrame(
        {
            "model": "",
            "left": showing.items[0],
            "right": showing.items[1],
            "chosen": "",
            "condition": conditions[showing.slot.condition].name,
            "left_picture": copies[showing.trial.left],
            "right_picture": copies[showing.trial.right],
            "prompt": prompt,
        }
        for showing in shown
    )
    write_csv(table if len(conditions) > 1 else table.drop(columns="condition"), folder / "trials.csv")
    return len(table)
