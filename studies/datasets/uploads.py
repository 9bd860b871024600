"""Files sent through the admin. They wait in the store, unchanged, until their dataset is saved or dropped."""

import shutil
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory, TemporaryFile

from django.core.files import File
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction

from studies.datasets.importing import Progress, delete_folder, fill
from studies.datasets.sheets import TABLE_SUFFIXES
from studies.datasets.sources import PHOTO_SUFFIX, Source, open_source
from studies.datasets.table import open_table
from studies.errors import Refusal
from studies.models import Dataset


def check_files(files: Sequence[UploadedFile]) -> None:
    archives = [file for file in files if _suffix(file.name) == ".zip"]
    photos = [file for file in files if PHOTO_SUFFIX.search(file.name or "")]
    if len(archives) + bool(photos) != 1:
        raise Refusal("Send the photos either as one ZIP or as loose files, together with their table.")
    if photos and not any(_suffix(file.name) in TABLE_SUFFIXES for file in files):
        raise Refusal("These photos came without a table. Choose it too: a CSV, TSV or XLSX file.")


def keep(dataset: Dataset, files: Sequence[UploadedFile]) -> None:
    """Store a ZIP as it is, and pack anything sent loose into a second one."""
    with TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as loose:
            for file in files:
                if _suffix(file.name) == ".zip":
                    default_storage.save(_name(dataset, "upload"), file)
                else:
                    with loose.open(file.name or "", "w", force_zip64=True) as member:
                        shutil.copyfileobj(file, member)
        default_storage.save(_name(dataset, "loose"), File(packed))


def read(dataset: Dataset, progress: Progress) -> None:
    """Fill a dataset from its upload. Its tables and columns are noted first, for correcting a refusal."""
    options = {key: value for key, value in dataset.options.items() if key != "skip_bad_photos"}
    with TemporaryDirectory() as folder, ExitStack() as stack:
        names = filter(default_storage.exists, (_name(dataset, part) for part in ("loose", "upload")))
        files = [stack.enter_context(default_storage.open(name)) for name in names]
        sources = [stack.enter_context(open_source(file)) for file in files]
        tables = {name: source for source in sources for name in _tables(source)}
        dataset.upload["tables"] = list(tables)[:100]
        try:
            if not tables:
                raise Refusal("The upload holds no table. It needs a CSV, TSV or XLSX file that lists the photos.")
            name = dataset.upload.get("table") or _only_table(tables, sources[0])
            path = Path(folder, "table", PureWindowsPath(name).name[-100:])
            path.parent.mkdir()
            try:
                path.write_bytes(tables[name].read(name))
            except Refusal as cause:
                raise Refusal(f"{name} {cause}.") from cause
            dataset.upload |= {"table": name, "columns": []}
            dataset.upload["columns"] = list(open_table(path, dataset.trait, options))
        finally:
            dataset.save(update_fields=["upload"])
        fill(dataset, path, sources[-1], progress, skip_bad_photos=True, **options)


def accept(dataset: Dataset) -> None:
    """Save a dataset's details and make it usable. The originals, with their metadata, are not kept."""
    dataset.saved, dataset.upload = True, {}
    dataset.save()
    dataset.photos.filter(minor=True).update(pairable=dataset.guardian_consent)
    transaction.on_commit(lambda: delete_folder(f"uploads/{dataset.pk}"))


def _name(dataset: Dataset, part: str) -> str:
    return f"uploads/{dataset.pk}/{part}.zip"


def _suffix(name: str | None) -> str:
    return Path(name or "").suffix.lower()


def _tables(source: Source) -> list[str]:
    return [name for name in source.names() if _suffix(name) in TABLE_SUFFIXES]


def _only_table(tables: dict[str, Source], loose: Source) -> str:
    names = _tables(loose) or list(tables)
    # A .txt beside a real table is a read-me or a licence.
    names = [name for name in names if _suffix(name) != ".txt"] or names
    if len(names) > 1:
        raise Refusal(f"The upload holds {len(names):,} tables. Choose the one that lists the photos.")
    return names[0]
