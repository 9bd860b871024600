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

from studies.datasets import workbooks
from studies.datasets.faults import NeedsOption
from studies.datasets.importing import Progress, delete_folder, fill, table_options
from studies.datasets.names import PHOTO_SUFFIX
from studies.datasets.sheets import TABLE_SUFFIXES
from studies.datasets.sources import Source, open_source
from studies.datasets.table import MAX_ITEMS, open_table
from studies.errors import Refusal
from studies.models import Dataset

# A table sent later comes first. The photos are in the last of these that there is.
PARTS = ("table", "loose", "upload")


def check_files(files: Sequence[UploadedFile]) -> None:
    archives = [file for file in files if _suffix(file.name) == ".zip"]
    photos = [file for file in files if PHOTO_SUFFIX.search(file.name or "")]
    if len(archives) + bool(photos) != 1:
        raise Refusal("Send the photos either as one ZIP or as loose files, together with their table.")
    if photos and not any(_suffix(file.name) in TABLE_SUFFIXES for file in files):
        raise Refusal("These photos came without a table. Choose it too: a CSV, TSV or XLSX file.")


def keep(dataset: Dataset, files: Sequence[UploadedFile]) -> None:
    """Store a ZIP as it is, and pack anything sent loose into a second one."""
    for file in files:
        if _suffix(file.name) == ".zip":
            default_storage.save(_name(dataset, "upload"), file)
    _pack(dataset, "loose", [file for file in files if _suffix(file.name) != ".zip"])


def keep_table(dataset: Dataset, file: UploadedFile) -> str:
    """Store a table in place of the one that came with the photos, and return its name."""
    if _suffix(file.name) not in TABLE_SUFFIXES:
        raise Refusal(f"{file.name} is not a table. Choose a CSV, TSV or XLSX file.")
    _pack(dataset, "table", [file])
    return file.name or ""


def read(dataset: Dataset, progress: Progress) -> None:
    """Fill a dataset from its upload."""
    options = dataset.options | {"skip_bad_photos": True}
    with TemporaryDirectory() as folder, ExitStack() as stack:
        names = filter(default_storage.exists, (_name(dataset, part) for part in PARTS))
        files = [stack.enter_context(default_storage.open(name)) for name in names]
        sources = [stack.enter_context(open_source(file, "The ZIP")) for file in files]
        try:
            path = _unpack_table(dataset, sources, Path(folder))
            fill(dataset, path, sources[-1], progress, **options)
        except NeedsOption as refusal:
            raise Refusal(f"{refusal.cause} {refusal.on_the_page}") from refusal


def discard(dataset: Dataset) -> None:
    """The originals, with their metadata, are not kept."""
    transaction.on_commit(lambda: delete_folder(f"uploads/{dataset.pk}"))


def _unpack_table(dataset: Dataset, sources: list[Source], folder: Path) -> Path:
    """Note the tables, sheets and columns on the way, so that the page can offer them after a refusal."""
    tables = {name: source for source in reversed(sources) for name in _tables(source)}
    dataset.upload |= {"tables": sorted(tables)[:100], "sheets": [], "columns": []}
    try:
        if not tables:
            raise Refusal("The upload holds no table. Add a CSV, TSV or XLSX file that lists the photos.")
        name = dataset.upload.get("table")
        name = dataset.upload["table"] = name if name in tables else _only_table(tables, sources[0])
        path = folder / PureWindowsPath(name).name[-100:]
        try:
            path.write_bytes(tables[name].read(name))
        except Refusal as cause:
            raise Refusal(f"{name} {cause}.") from cause
        if _suffix(name) in workbooks.SUFFIXES:
            dataset.upload["sheets"] = [page.name for page in workbooks.worksheets(path, MAX_ITEMS)]
        dataset.upload["columns"] = list(open_table(path, dataset.trait, table_options(dataset.options)))
    finally:
        dataset.save(update_fields=["upload"])
    return path


def _pack(dataset: Dataset, part: str, files: Sequence[UploadedFile]) -> None:
    with TemporaryFile() as packed:
        with zipfile.ZipFile(packed, "w") as archive:
            for file in files:
                with archive.open(file.name or "", "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)
        default_storage.save(_name(dataset, part), File(packed))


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
