"""Turn a table and its photos into a dataset, whole or not at all."""

import hashlib
import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction

from studies.datasets import encoding
from studies.datasets.copies import Print, find_copies, print_of
from studies.datasets.sheets import header_name
from studies.datasets.sources import Source, open_source
from studies.datasets.summary import summarise
from studies.datasets.table import CONSECUTIVE_ROWS, Table, read_table
from studies.errors import Refusal
from studies.models import Dataset, LeftOut, Photo, Team, picture_name

Progress = Callable[[int, int], None]
# A column with more labels is names or notes, not groups, and is better not kept.
MAX_GROUP_LABELS = 100
NOT_OF_THE_INPUT = {"name", "basis", "drawn", "measurement", "team"}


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
            fill(dataset, Path(table), source, progress, **options)
        dataset.fingerprint, dataset.saved = fingerprint(table, photos, trait=trait, **options), True
        dataset.save()
    except BaseException:
        delete_dataset(dataset)
        raise
    return dataset


def fill(dataset: Dataset, path: Path, source: Source, progress: Progress | None, **options: Any) -> None:
    """Store the photos and rows of a dataset that is not yet saved, in place of any that it has."""
    dataset.options = dict(options)
    dataset.trait = header_name(dataset.trait)
    dataset.guardian_consent = _switch(options, "guardian_consent", dataset.guardian_consent)
    # The one table known to list its people this way also lists photos that have since vanished.
    lenient = _switch(options, "skip_bad_photos", options.get("person") == CONSECUTIVE_ROWS)
    table = read_table(path, trait=dataset.trait, **options)

    def reject(reasons: dict[int, str]) -> None:
        if reasons and not lenient:
            others = f" {len(reasons) - 1:,} more rows have such a fault." if len(reasons) > 1 else ""
            advice = "Set skip_bad_photos = true to leave such rows out."
            raise Refusal(f"{table.file}, row {min(reasons)}: {reasons[min(reasons)]}.{others} {advice}")
        table.leave_out(reasons)

    files, missing = source.locate(table.rows["item"])
    reject(missing)
    prints, unreadable = _store(dataset, source, files, progress)
    reject(unreadable)
    reject(find_copies(table.rows, prints, [] if dataset.drawn else table.notes))
    _save_rows(dataset, table, {row: prints[row].digest for row in table.rows.index})


def fingerprint(table: Path, photos: Path | None = None, **options: Any) -> str:
    """A hash of everything that decides what an import holds."""
    options = {"trait": "bmi"} | {key: value for key, value in options.items() if key not in NOT_OF_THE_INPUT}
    digest = hashlib.sha256(json.dumps(options, sort_keys=True, default=str).encode())
    options.pop("guardian_consent", None)
    options.pop("skip_bad_photos", None)
    read = read_table(table, **options)
    digest.update((read.rows.to_csv(index=False) + read.groups.to_csv(index=False)).encode())
    with _photos(table, photos) as source:
        for _, name in sorted(source.locate(read.rows["item"])[0].items()):
            with suppress(Refusal):
                digest.update(source.read(name))
    return digest.hexdigest()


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
    value = options.pop(key, default)
    if not isinstance(value, bool):
        raise Refusal(f"{key} is “{value}”, but should be true or false, without quotes.")
    return value


def _store(
    dataset: Dataset, source: Source, files: dict[int, str], progress: Progress | None
) -> tuple[dict[int, Print], dict[int, str]]:
    def store(name: str) -> Print | str:
        try:
            image, origin = encoding.normalise(source.read(name))
        except Refusal as cause:
            return f"the photo “{name}” {cause}"
        jpeg = encoding.encode(image)
        stored = print_of(image, jpeg, origin)
        default_storage.save(picture_name(dataset.pk, stored.digest), ContentFile(jpeg))
        return stored

    prints, reasons = {}, {}
    # Pillow releases the interpreter's lock, so threads use every core, and they may run in a Celery worker.
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, 8))
    try:
        for done, (row, result) in enumerate(zip(files, pool.map(store, files.values()), strict=True), 1):
            if isinstance(result, str):
                reasons[row] = result
            else:
                prints[row] = result
            if progress:
                progress(done, len(files))
    finally:
        pool.shutdown(cancel_futures=True)
    return prints, reasons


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
    photos = [
        Photo(
            dataset_id=dataset.pk, item=item, person=person, value=value, split=split, digest=digests[row],
            groups=labels.get(row, {}), minor=row in minors,
            pairable=dataset.guardian_consent or row not in minors,
        )
        for row, item, person, value, split in table.rows.itertuples()
    ]  # fmt: skip
    left_out = [
        LeftOut(dataset_id=dataset.pk, person=table.people_left_out[entry["row"]], **entry)
        for entry in table.left_out.to_dict("records")
    ]
    with transaction.atomic():
        dataset.photos.all().delete()
        dataset.left_out.all().delete()
        Photo.objects.bulk_create(photos, batch_size=2000)
        LeftOut.objects.bulk_create(left_out, batch_size=2000)
        dataset.face_counts.exclude(digest__in=dataset.photos.values("digest")).delete()
        dataset.save(update_fields=[
            "trait", "options", "guardian_consent", "group_columns", "has_people", "has_split", "summary",
        ])  # fmt: skip
    delete_folder(f"photos/{dataset.pk}", keep=frozenset(f"{digest}.jpg" for digest in digests.values()))
