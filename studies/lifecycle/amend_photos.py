"""Amendments to a photo: retire it, or correct its label."""

from decimal import Decimal
from math import isfinite
from typing import Any

from django.db.models import Max

from studies.datasets.predictions import Names
from studies.datasets.restating import refresh_summary
from studies.datasets.table import POSSIBLE
from studies.design.bins import Bins, category, gap
from studies.design.folds import with_labels
from studies.design.replacements import Vacancy, replacement_pairs
from studies.errors import Refusal
from studies.lifecycle import prepare
from studies.lifecycle.amend import amending, recount
from studies.lifecycle.deviations import record
from studies.models import Amendment, Contestant, Dataset, Pair, Photo, Prediction, Study
from studies.participation.dealing import deal_late
from studies.participation.retiring import pairs_showing, retire_pairs
from studies.phrases import counted
from studies.scoring import history

Kind = Pair.Kind


def find_photo(dataset: Dataset, name: str) -> Photo:
    if item := Names("the dataset", dataset.photos.values_list("item", flat=True)).find(name.strip()):
        return dataset.photos.get(item=item)
    raise Refusal(f"“{name}” names no one photo of the dataset. Give it as the label table does.")


def retire_photo(
    study: Study, *, photo: str, reason: str, replace: bool = True, confirmed: Decimal | None = None, user: Any = None
) -> None:
    """Take a photo out of this study, for people and models alike."""
    with amending(study, reason, confirmed):
        found = find_photo(study.dataset, photo)
        retired = retire_pairs(study, pairs_showing(study, [found.pk]))
        # With no fold, it is never predicted or paired again.
        if not study.allocations.filter(photo=found, fold__gte=0).delete()[0] and not retired:
            raise Refusal("That photo is neither shown nor tested in this study. It may be retired already.")
        Prediction.objects.filter(contestant__study=study, photo=found).delete()
        summary = f"Retired a photo, for people and models alike. {_settle(study, retired, replace)}"
        record(study, Amendment.Kind.RETIRE, summary, reason, user, photo=found, detail=found.item)


def correct_label(
    study: Study,
    *,
    photo: str,
    value: str,
    reason: str,
    column: str = "",
    replace: bool = True,
    confirmed: Decimal | None = None,
    user: Any = None,
) -> None:
    """Correct the trait, or a group column. A label belongs to the dataset, so every study of it is amended."""
    with amending(study, reason, confirmed):
        dataset = study.dataset
        found, column = find_photo(dataset, photo), column.strip().lower()
        column = "" if column == dataset.trait else column
        old, new = found.groups.get(column, "") if column else found.value, _checked_label(dataset, column, value)
        if old == new:
            raise Refusal(f"The photo is already labelled {new}.")
        vars(found).update({"groups": found.groups | {column: new}} if column else {"value": new})
        studies = list(dataset.studies.filter(launched_at__isnull=False))
        # Before the photo is saved, since a replacement is modelled on its pair as it was.
        retired = {each: _refit(each, found, column, move=each != study or not replace) for each in studies}
        found.save()
        refresh_summary(dataset)
        for each, (pairs, moved) in retired.items():
            summary = (
                f"Corrected one photo's {column or dataset.trait_label}. Finished models were not fitted again. "
                + f"{counted(moved, 'pair')} moved to another cell. " * bool(moved)
                + _settle(each, pairs, replace and each == study)
            )
            detail = f"{found.item}: from {old} to {new}"
            record(each, Amendment.Kind.LABEL, summary, reason, user, photo=found, detail=detail)
            recount(each)
        for each in dataset.studies.filter(state=Study.State.READY):
            prepare.reopen(each)


def _checked_label(dataset: Dataset, column: str, value: str) -> str | float:
    if column:
        if column not in dataset.group_columns:
            raise Refusal(f"Choose a column from {', '.join([dataset.trait, *dataset.group_columns])}.")
        labels = {groups.get(column) for groups in dataset.photos.values_list("groups", flat=True)} - {"", None}
        if value.strip().lower() not in labels:
            raise Refusal(f"The labels under “{column}” are {', '.join(sorted(labels))}.")
        return value.strip().lower()
    try:
        number = float(value)
    except ValueError:
        raise Refusal(f"Write the {dataset.trait_label} as a number such as 24.5, not “{value}”.") from None
    low, high = POSSIBLE[dataset.trait] if dataset.trait in ("bmi", "age") else (number, number)
    if not isfinite(number) or not low <= number <= high:
        raise Refusal(f"{value} is not a possible {dataset.trait_label}.")
    return number


def _refit(study: Study, photo: Photo, column: str, *, move: bool) -> tuple[list[Pair], int]:
    """Retire the pairs that a corrected photo spoils. With `move`, one that now fits another cell goes there."""
    bins, group = Bins.parse(study.bins), study.group_column
    categories = set(study.pairs.filter(kind=Kind.SCORED).values_list("category", flat=True))
    spoilt, moved = [], 0
    for pair in pairs_showing(study, [photo.pk]).select_related("photo_a", "photo_b"):
        other = pair.photo_b if pair.photo_a == photo else pair.photo_a
        if pair.kind != Kind.SCORED:
            if not column or (pair.kind == Kind.AUDIT and column == study.audit_group.strip().lower()):
                spoilt.append(pair.pk)
            continue
        index = int(bins.index(gap(photo.value, other.value)))
        cell = category(photo.groups.get(group, ""), other.groups.get(group, "")), *bins.intervals[index]
        if index >= 0 and cell == (pair.category, pair.bin_low, pair.bin_high):
            continue
        if move and index >= 0 and cell[0] in categories:
            moved += study.pairs.filter(pk=pair.pk).update(category=cell[0], bin_low=cell[1], bin_high=cell[2])
        else:
            spoilt.append(pair.pk)
    return retire_pairs(study, study.pairs.filter(pk__in=spoilt)), moved


def _settle(study: Study, retired: list[Pair], replace: bool) -> str:
    """Replace retired pairs if asked, and say what became of them."""
    scored = [pair for pair in retired if pair.kind == Kind.SCORED]
    replaced = _replace(study, scored) if replace and scored else 0
    history.keep_predictions(study)
    others = len(retired) - len(scored)
    return (
        f"{counted(len(scored), 'scored pair')} retired, {replaced:,} replaced in the same cell"
        + f"; {counted(others, 'practice, catch or audit pair')} dropped" * bool(others)
        + "."
    )


def _replace(study: Study, retired: list[Pair]) -> int:
    items = prepare.study_items(study)
    items["fold"] = items.index.map(dict(study.allocations.values_list("photo", "fold"))).fillna(-1).astype(int)
    easy = study.pairs.filter(bin_low=None).exclude(kind=Kind.AUDIT).values_list("photo_a__person", "photo_b__person")
    usable = items["pairable"] & ~items["person"].isin({person for pair in easy for person in pair})
    for model in study.contestants.filter(state=Contestant.State.DONE, exploratory=False):
        usable &= items.index.isin(model.predictions.filter(for_audit=False).values_list("photo", flat=True))
    if not (usable & (items["fold"] >= 0)).any():
        return 0
    lower = [min(pair.photo_a, pair.photo_b, key=lambda photo: photo.value) for pair in retired]
    vacancies = [
        Vacancy(pair.category, pair.bin_low or 0, photo.groups.get(study.group_column, ""), photo.value)
        for pair, photo in zip(retired, lower, strict=True)
    ]
    taken = study.pairs.values_list("photo_a__item", "photo_b__item")
    chosen = replacement_pairs(with_labels(items[usable], study.labels), Bins.parse(study.bins), vacancies, taken)
    ids = dict(zip(items["item"], items.index.tolist(), strict=True))
    before = study.pairs.aggregate(last=Max("pk"))["last"]
    for pair, names in zip(retired, chosen, strict=True):
        if names:
            # It takes the old pair's number and sides, which say nothing of the values.
            a, b = names if pair.photo_a.value < pair.photo_b.value else names[::-1]
            cell = {name: getattr(pair, name) for name in ("number", "category", "bin_low", "bin_high")}
            study.pairs.create(photo_a_id=ids[a], photo_b_id=ids[b], **cell)
    deal_late(study, study.pairs.filter(pk__gt=before), study.answers_per_pair)
    return len(chosen) - chosen.count(None)
