"""Correct a photo's label, in every study of its dataset."""

from math import isfinite
from typing import Any

from studies.datasets.minors import is_minor
from studies.datasets.restating import refresh_summary
from studies.datasets.table import POSSIBLE
from studies.design.bins import Bins, category, gap
from studies.errors import Refusal
from studies.lifecycle import prepare
from studies.lifecycle.amend import amending, recount
from studies.lifecycle.amend_photos import find_photo
from studies.lifecycle.deviations import record
from studies.lifecycle.replacing import make_good
from studies.models import Amendment, Dataset, Pair, Photo, Study
from studies.participation.retiring import pairs_showing, retire_pairs
from studies.phrases import counted, listed
from studies.scoring import control as scoring

Kind = Pair.Kind
STILL_EASY = 0.75  # of the gap that the pair was chosen for


def correct_label(
    study: Study,
    *,
    photo: str,
    value: str,
    reason: str,
    column: str = "",
    replace: bool = True,
    confirmed: str | None = None,
    user: Any = None,
) -> None:
    """Correct the trait, or a group column. A label belongs to the dataset, so every study of it is amended."""
    with amending(study, reason, confirmed):
        dataset = study.dataset
        old, column = find_photo(dataset, photo), column.strip().lower()
        column = "" if column == dataset.trait else column
        was, now = _label(old, column), _checked_label(dataset, column, value)
        if was == now:
            raise Refusal(f"The photo is already labelled {now}.")
        new = Photo.objects.get(pk=old.pk)
        if column:
            new.groups[column] = now
        else:
            new.value = float(now)
        launched = list(dataset.studies.filter(launched_at__isnull=False))
        ready = list(dataset.studies.filter(state=Study.State.READY))
        barred = _bar_if_minor(new)
        # Before the photo is saved, since a replacement is modelled on its pair as it was.
        sorted_out = {
            each: _sort_out(each, new, column, barred, move=each != study or not replace) for each in launched + ready
        }
        new.save(update_fields=["groups", "value"])
        refresh_summary(dataset)
        for each in ready:
            retired, moved = sorted_out[each]
            if retired or moved:
                prepare.reopen(each, "a corrected label spoilt its pairs")
            elif not column:
                scoring.refit(each, new)
        for each in launched:
            retired, moved = sorted_out[each]
            sentences = [f"Corrected one photo's {column or dataset.trait_label}."]
            if barred:
                sentences.append("The person turned out to be under 18, and is no longer shown.")
            if moved:
                sentences.append(f"{counted(moved, 'pair')} moved to another cell.")
            sentences.append(make_good(each, retired, replace=replace and each == study))
            if flipped := _flipped(each, old, new):
                sentences.append(f"The right answer changed in {counted(flipped, 'answered pair')}.")
            if not column and (refitted := scoring.refit(each, new)):
                sentences.append(f"Fitted again, having learned from it: {listed([f'“{one}”' for one in refitted])}.")
            detail = f"{new.item}: from {was} to {now}"
            record(each, Amendment.Kind.LABEL, " ".join(sentences), reason, user, photo=new, detail=detail)
            recount(each)


def _flipped(study: Study, old: Photo, new: Photo) -> int:
    """The answered pairs in which the other photo is now the higher."""
    answered = pairs_showing(study, [new.pk]).filter(kind=Kind.SCORED, trials__answers__isnull=False).distinct()
    others = [pair.photo_b if pair.photo_a == new else pair.photo_a for pair in answered]
    return sum((old.value > other.value) != (new.value > other.value) for other in others)


def _label(photo: Photo, column: str) -> str | float:
    return photo.groups.get(column, "") if column else photo.value


def _bar_if_minor(corrected: Photo) -> list[int]:
    """Record whether the person is under 18, and return their photos if nobody may be shown them any more."""
    dataset = corrected.dataset
    theirs = dataset.photos.filter(person=corrected.person)
    stored = list(theirs)
    before = any(is_minor(dataset, photo) for photo in stored)
    minor = any(is_minor(dataset, corrected if photo == corrected else photo) for photo in stored)
    if minor == before:
        return []
    pairable = dataset.guardian_consent or not minor
    theirs.update(minor=minor, pairable=pairable)
    return [] if pairable else [photo.pk for photo in stored]


def _checked_label(dataset: Dataset, column: str, value: str) -> str | float:
    if column:
        if column not in dataset.group_columns:
            raise Refusal(f"Choose a column from {', '.join([dataset.trait, *dataset.group_columns])}.")
        labels = {groups.get(column) for groups in dataset.photos.values_list("groups", flat=True)} - {"", None}
        numbered = value.strip().isdecimal() and all(label.isdecimal() for label in labels)  # such as ages
        if value.strip().lower() not in labels and not numbered:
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


def _sort_out(study: Study, photo: Photo, column: str, barred: list[int], *, move: bool) -> tuple[list[Pair], int]:
    """Retire the pairs that a corrected photo spoils. With `move`, one that now fits another cell goes there."""
    bins, group = Bins.parse(study.bins), study.group_column
    categories = set(study.pairs.filter(kind=Kind.SCORED).values_list("category", flat=True))
    spoilt, moved = [pair.pk for pair in pairs_showing(study, barred)], 0
    for pair in pairs_showing(study, [photo.pk]).exclude(pk__in=spoilt).select_related("photo_a", "photo_b"):
        old, other = (pair.photo_a, pair.photo_b) if pair.photo_a == photo else (pair.photo_b, pair.photo_a)
        if pair.kind == Kind.AUDIT:
            if column in ("", study.audit_group.strip().lower()):
                spoilt.append(pair.pk)
            continue
        if pair.kind != Kind.SCORED:
            # A practice or catch pair stands while it is still easy, with the same answer.
            if (photo.value - other.value) / (old.value - other.value or 1) < STILL_EASY:
                spoilt.append(pair.pk)
            continue
        if column and column in [name.strip().lower() for name in study.match.split(",")]:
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
