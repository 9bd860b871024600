"""A backup is a ZIP of a manifest, the database as a SQLite file, and the store's files."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import DEFAULT_DB_ALIAS, connection, transaction
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from studies.errors import Refusal
from studies.models import Dataset
from studies.operations.copying import copy_tables, snapshot_database

MANIFEST, DATABASE, FILES = "pairlab.json", "database.sqlite3", "files/"
# Training starts again without its checkpoints, and a classifier's weights must not outlive its benchmark.
NOT_BACKED_UP = {"checkpoints"}


class Manifest(BaseModel):
    made_at: str
    site: str
    migrations: list[tuple[str, str]]


def write_backup(path: Path, site_id: str) -> None:
    """The file appears only once it is whole. Files follow the database, so that none that it names is missed."""
    if path.exists():
        raise Refusal(f"{path} exists already. Choose a new name, so that no backup is lost.")
    loader = MigrationLoader(connection)
    migrations = _migrations(loader)
    if migrations - set(loader.applied_migrations):
        raise Refusal("This data folder has no up-to-date database. Check PAIRLAB_HOME, or run `pairlab migrate`.")
    made_at = timezone.now().isoformat(timespec="seconds")
    manifest = Manifest(made_at=made_at, site=site_id, migrations=sorted(migrations))
    with TemporaryDirectory(dir=path.parent) as folder:
        snapshot, unfinished = Path(folder, DATABASE), Path(folder, "backup.zip")
        _snapshot(snapshot)
        unfinished.touch(mode=0o600)
        with ZipFile(unfinished, "w") as archive:
            archive.writestr(MANIFEST, manifest.model_dump_json())
            archive.write(snapshot, DATABASE, ZIP_DEFLATED, compresslevel=1)
            for name in _stored_files():
                # A file may have been deleted since it was listed.
                with (
                    suppress(FileNotFoundError),
                    default_storage.open(name) as stored,
                    archive.open(FILES + name, "w", force_zip64=True) as entry,
                ):
                    shutil.copyfileobj(stored, entry)
        unfinished.replace(path)


@contextmanager
def restoring(path: Path) -> Iterator[Manifest]:
    """Make the backup's rows this site's. Nobody sees them until the caller has adjusted them."""
    if Dataset.objects.exists():
        raise Refusal("This installation already has datasets. Restore into an empty data folder or database.")
    try:
        with ZipFile(path) as archive, TemporaryDirectory(dir=settings.PAIRLAB_HOME) as folder:
            if not {MANIFEST, DATABASE} <= set(archive.namelist()):
                raise BadZipFile("it holds no database")
            manifest = Manifest.model_validate_json(archive.read(MANIFEST))
            if set(manifest.migrations) - _migrations(MigrationLoader(None)):
                raise Refusal(f"{path.name} comes from a later release of Pairlab. Upgrade, and restore it then.")
            with snapshot_database(Path(archive.extract(DATABASE, folder))) as alias:
                for name in archive.namelist():
                    if name.startswith(FILES):
                        with archive.open(name) as entry:
                            default_storage.save(name.removeprefix(FILES), File(entry))
                with transaction.atomic():
                    copy_tables(alias, DEFAULT_DB_ALIAS)
                    yield manifest
    except ValidationError as error:
        raise Refusal(f"{path.name} is not a whole Pairlab backup: its manifest cannot be read.") from error
    except BadZipFile as error:
        raise Refusal(f"{path.name} is not a whole Pairlab backup: {error}.") from error


def _migrations(loader: MigrationLoader) -> set[tuple[str, str]]:
    return {key for key in loader.disk_migrations if key[0] == "studies"}


def _snapshot(path: Path) -> None:
    if connection.vendor != "sqlite":
        with snapshot_database(path) as alias:
            return copy_tables(DEFAULT_DB_ALIAS, alias)
    connection.ensure_connection()
    with closing(sqlite3.connect(path)) as copy:
        connection.connection.backup(copy)
        copy.executescript("PRAGMA secure_delete=ON; DELETE FROM django_session; PRAGMA journal_mode=DELETE")


def _stored_files(folder: str = "") -> Iterator[str]:
    with suppress(FileNotFoundError):
        folders, files = default_storage.listdir(folder)
        yield from (folder + name for name in files)
        for name in set(folders) - NOT_BACKED_UP:
            yield from _stored_files(f"{folder}{name}/")
