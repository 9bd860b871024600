"""Turn a table and its photos into a dataset, whole or not at all."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction

from studies.datasets.cells import header_name
from studies.datasets.columns import CONSECUTIVE_ROWS
from studies.datasets.copies import find_copies
from studies.datasets.faults import list_faults
from studies.datasets.locating import locate
from studies.datasets.sources import Source, open_source
from studies.datasets.storing import store_photos
from studies.datasets.summary import summarise
from studies.datasets.table import Table, interpret, open_table
from studies.errors import Refusal
from studies.jobs.queue import Progress
from studies.models import Dataset, LeftOut, Photo, Team
from studies.models.sql import insert_rows

# A column with more labels is names or notes, not groups, and is better not kept.
MAX_GROUP_LABELS = 100
PHOTO_COLUMNS = ["dataset_id", "item", "person", "value", "split", "digest", "groups", "minor", "pairable"]
NOT_OF_THE_INPUT = {"name", "basis", "drawn", "measurement", "team"}
NOT_OF_THE_TABLE = {"trait", "guardian_consent", "skip_bad_photos", "photo_pattern"}


def import_dataset(
    table: Path,
    *,
    name: str,
    trait: str = "bmi",
    basis: str = "",
    photos: Path | None = None,
    drawn: bool = False,
    progress: Progress | None = None,
    team: Team | None = None,
    measurement: str = "",
    **options: Any,
) -> Dataset:
    """Import a table, with photos from a folder or ZIP that is by default the table's own folder."""
    if measurement not in ["", *Dataset.Measurement.values]:
        raise Refusal(f"measurement is “{measurement}”, but should be {' or '.join(Dataset.Measurement.values)}.")
    dataset = Dataset(name=name, trait=trait, basis=basis, drawn=drawn, measurement=measurement, saved=False)
    dataset.team = team or Team.of_command_line()
    dataset.save()
    try:
        with _photos(table, photos) as source:
            dataset.fingerprint = fill(dataset, Path(table), source, progress, **options)
        dataset.saved = True
        dataset.save()
    except BaseException:
        delete_dataset(dataset)
        raise
    return dataset


def fill(dataset: Dataset, path: Path, source: Source, progress: Progress | None, **options: Any) -> str:
    """Store the photos and rows of a dataset that is not yet saved, in place of any that it has.

    Returns what `fingerprint` would, without reading the photos twice.
    """
    dataset.options, asked_trait = dict(options), dataset.trait
    dataset.trait = header_name(dataset.trait)
    dataset.guardian_consent = _switch(options, "guardian_consent", dataset.guardian_consent)
    # The one table known to list its people this way also lists photos that have since vanished.
    lenient = _switch(options, "skip_bad_photos", options.get("person") == CONSECUTIVE_ROWS)
    table = _read(path, dataset.trait, options)
    table.ask_about_people(options.get("person", ""))
    digest = _hash_of(table, {"trait": asked_trait} | dataset.options)

    how_found: list[str] = []
    files, missing = locate(source, table.rows["item"], options.get("photo_pattern", ""), how_found)
    _leave_out_or_refuse(table, missing, lenient, how_found)
    prints, unreadable = store_photos(dataset.pk, source, files, progress, digest.update)
    _leave_out_or_refuse(table, unreadable, lenient)
    _leave_out_or_refuse(table, find_copies(table.rows, prints, [] if dataset.drawn else table.notes), lenient)
    _save_rows(dataset, table, {row: prints[row].digest for row in table.rows.index})
    return digest.hexdigest()


def fingerprint(table: Path, photos: Path | None = None, **options: Any) -> str:
    """A hash of everything that decides what an import holds."""
    options = {"trait": "bmi"} | {key: value for key, value in options.items() if key not in NOT_OF_THE_INPUT}
    read = _read(table, options["trait"], options)
    digest = _hash_of(read, options)
    with _photos(table, photos) as source:
        for name in locate(source, read.rows["item"], options.get("photo_pattern", ""), [])[0].values():
            with suppress(Refusal):
                digest.update(source.read(name))
    return digest.hexdigest()


def table_options(options: dict[str, Any]) -> dict[str, str]:
    return {key: value for key, value in options.items() if key not in NOT_OF_THE_TABLE}


def _leave_out_or_refuse(table: Table, faults: dict[int, str], lenient: bool, notes: Sequence[str] = ()) -> None:
    """A refusal also lists the faults of the table itself, so that all can be mended at once."""
    if len(faults) == len(table.rows):  # Leaving them out would leave nothing.
        raise Refusal("\n".join([list_faults(table.file, faults, most=3), *notes]))
    if (faults or table.faults) and not lenient:
        advice = "Set skip_bad_photos = true to leave such rows out."
        raise Refusal("\n".join([list_faults(table.file, table.faults | faults), *notes, advice]))
    table.notes += notes
    table.leave_out(faults)


def _read(path: Path, trait: str, options: dict[str, Any]) -> Table:
    columns = table_options(options)
    return interpret(open_table(path, trait, columns), trait, columns, strict=False)


def _hash_of(table: Table, options: dict[str, Any]) -> "hashlib._Hash":
    """The start of a fingerprint. The photos follow, in the order of their rows."""
    digest = hashlib.sha256(json.dumps(options, sort_keys=True, default=str).encode())
    digest.update((table.rows.to_csv(index=False) + table.groups.to_csv(index=False)).encode())
    return digest


def delete_dataset(dataset: Dataset) -> None:
    folders = [f"photos/{dataset.pk}", f"uploads/{dataset.pk}"]
    dataset.delete()
    for folder in folders:
        delete_folder(folder)


def delete_folder(folder: str, keep: frozenset[str] = frozenset()) -> None:
    with suppress(FileNotFoundError):
        subfolders, files = default_storage.listdir(folder)
        for subfolder in subfolders:
            delete_folder(f"{folder}/{subfolder}", keep)
        for file in set(files) - keep:
            default_storage.delete(f"{folder}/{file}")
        if not keep:
            default_storage.delete(folder)


def _photos(table: Path, photos: Path | None) -> AbstractContextManager[Source]:
    if not Path(table).is_file():
        raise Refusal(f"{table}: there is no such file.")
    return open_source(Path(photos or Path(table).parent))


def _switch(options: dict[str, Any], key: str, default: bool) -> bool:
    value = options.get(key, default)
    if not isinstance(value, bool):
        raise Refusal(f"{key} is “{value}”, but should be true or false, without quotes.")
    return value


def _save_rows(dataset: Dataset, table: Table, digests: dict[int, str]) -> None:
    groups = table.groups.loc[:, table.groups.nunique() <= MAX_GROUP_LABELS]
    labels = groups.to_dict("index")
    minors = set(table.rows.index[table.minors])
    dataset.group_columns, dataset.has_people, dataset.has_split = (
        list(groups),
        table.has_people,
        table.has_split,
    )
    dataset.summary = summarise(table, groups)
    photos = (
        (
            dataset.pk, item, person, value, split, digests[row], json.dumps(labels.get(row, {})),
            row in minors, dataset.guardian_consent or row not in minors,
        )
        for row, item, person, value, split in table.rows.itertuples()
    )  # fmt: skip
    left_out = [
        LeftOut(dataset_id=dataset.pk, person=table.people_left_out[entry["row"]], **entry)
        for entry in table.left_out.to_dict("records")
    ]
    with transaction.atomic():
        dataset.photos.all().delete()
        dataset.left_out.all().delete()
        insert_rows(Photo, PHOTO_COLUMNS, photos)
        LeftOut.objects.bulk_create(left_out, batch_size=2000)
        dataset.face_counts.exclude(digest__in=dataset.photos.values("digest")).delete()
        dataset.save(update_fields=[
            "trait", "options", "guardian_consent", "group_columns", "has_people", "has_split", "summary",
        ])  # fmt: skip
    delete_folder(f"photos/{dataset.pk}", keep=frozenset(f"{digest}.jpg" for digest in digests.values()))
