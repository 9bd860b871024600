"""The photos of a benchmark: those whose dataset already gives them a label."""

from collections import Counter
from typing import Any

import pandas as pd

from studies.design.holdout import PARTS, hold_out
from studies.errors import Refusal
from studies.models import Benchmark, Dataset
from studies.scoring import crops

MAX_CLASSES = 100
# With fewer, a row of the confusion matrix would come close to saying what one person was taken for.
MIN_TEST_PEOPLE = 5
FIELDS = ["dataset", "digest", "person", "split", "groups"]


def datasets_of(benchmark: Benchmark) -> list[Dataset]:
    found = Dataset.objects.filter(saved=True).in_bulk([source["id"] for source in benchmark.sources])
    if gone := [source["name"] for source in benchmark.sources if source["id"] not in found]:
        raise Refusal(f"The dataset “{gone[0]}” has been deleted.")
    return [found[source["id"]] for source in benchmark.sources]


def rows_of(benchmark: Benchmark) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The photos to use, with their target and part, and counts of those used and left out.

    A photo that any of the models' crops drops is left out for all of them, so that they sit the same test.
    """
    datasets = datasets_of(benchmark)
    frames = [_labelled(dataset, source["column"]) for dataset, source in zip(datasets, benchmark.sources, strict=True)]
    rows = pd.concat(frames, ignore_index=True)
    left_out = {}

    def leave_out(reason: str, which: pd.Series) -> pd.DataFrame:
        left_out[reason] = int(which.sum())
        return rows[~which]

    rows = leave_out("It has no label", rows["label"] == "")
    if benchmark.mapping:
        _check_mapping(benchmark.mapping, set(rows["label"]))
        rows = rows.assign(label=rows["label"].map(benchmark.mapping))
        rows = leave_out("Its label is mapped to no class", rows["label"] == "")
    disputed = rows.groupby("digest")["label"].transform("nunique") > 1
    rows = leave_out("Another dataset has the same photo", rows.duplicated("digest") | disputed)
    classes = sorted(set(rows["label"]))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise Refusal(f"A benchmark needs from 2 to {MAX_CLASSES} classes, and this one has {len(classes)}.")
    rows = rows.sort_values("digest", ignore_index=True)
    rows = rows.assign(
        part=hold_out(rows, benchmark.split, benchmark.seed), target=pd.Index(classes).get_indexer(rows["label"])
    )
    wanted = set(benchmark.classifiers.values_list("crop", flat=True))
    faceless = rows["digest"].isin({d for dataset in datasets for crop in wanted for d in crops.dropped(dataset, crop)})
    by_group = _by_group(rows, faceless, {source["column"] for source in benchmark.sources})
    rows = leave_out("No face was found", faceless)
    _check_parts(rows, classes)
    return rows, {
        "classes": classes,
        "parts": {part: int((rows["part"] == part).sum()) for part in PARTS},
        "by_person": all(dataset.has_people for dataset in datasets),
        "left_out": {reason: count for reason, count in left_out.items() if count},
        "no_face": by_group,
    }


def _labelled(dataset: Dataset, column: str) -> pd.DataFrame:
    if column not in dataset.group_columns:
        others = ", ".join(dataset.group_columns) or "none"
        raise Refusal(f"“{dataset}” has no categorical column “{column}”. Its categorical columns are: {others}.")
    rows = pd.DataFrame(list(dataset.photos.values_list(*FIELDS)), columns=FIELDS)
    # One name in two datasets may be one person, so it is kept on one side. One file name is not.
    people = rows["person"].str.casefold() if dataset.has_people else rows["digest"]
    return rows.assign(person=people, label=[groups.get(column, "") for groups in rows["groups"]])


def _check_mapping(mapping: dict[str, str], labels: set[str]) -> None:
    if unmapped := sorted(labels - set(mapping)):
        raise Refusal(
            f"The classes say nothing of these labels: {', '.join(unmapped)}. "
            "Put each in a class, or among those to leave out."
        )


def _check_parts(rows: pd.DataFrame, classes: list[str]) -> None:
    people = rows.groupby(["label", "part"])["person"].nunique()
    for name in classes:
        for part, least in zip(PARTS, (1, 1, MIN_TEST_PEOPLE), strict=True):
            if (count := people.get((name, part), 0)) < least:
                raise Refusal(
                    f"The class “{name}” has {count} of the people in the {part} photos, and needs {least}. "
                    "Merge it with another, leave it out, or change the split."
                )


def _by_group(rows: pd.DataFrame, dropped: pd.Series, own_columns: set[str]) -> list[list[Any]]:
    """Column, label, photos and photos dropped, since a detector does not miss every group equally."""
    if not dropped.any():
        return []
    photos, lost = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for label, groups, gone in zip(rows["label"], rows["groups"], dropped, strict=True):
        keys = [("class", label), *(group for group in groups.items() if group[0] not in own_columns and group[1])]
        photos.update(set(keys))
        lost.update(set(keys) if gone else ())
    return [[*key, photos[key], lost[key]] for key in sorted(photos, key=lambda key: (key[0] != "class", key))]
