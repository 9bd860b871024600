"""Files that a researcher supplies, kept in the store so that workers on any machine can read them."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.core.files import File
from django.core.files.storage import default_storage

from studies.errors import Refusal
from studies.models import ModelFile

MAX_BYTES = {"weights": 4 * 2**30, "predictions": 250 * 2**20, "answers": 250 * 2**20, "fitted": 64 * 2**20}


def describe(role: str, name: str, folder: Path) -> ModelFile:
    """An unsaved row for the file `name`, which is relative to `folder`."""
    path = locate(name, folder)
    if not path.is_file():
        raise Refusal(f"There is no {role} file “{name}” (looked for {path}).")
    if path.stat().st_size > MAX_BYTES[role]:
        raise Refusal(f"{path.name} is larger than the limit of {MAX_BYTES[role] >> 20:,} MB for {role}.")
    with path.open("rb") as source:
        return ModelFile(role=role, name=name, digest=hashlib.file_digest(source, "sha256").hexdigest())


def locate(name: str, folder: Path) -> Path:
    return folder / Path(name).expanduser()


def store(file: ModelFile, folder: Path) -> None:
    path = locate(file.name, folder)
    name = file.stored_name
    if not default_storage.exists(name) or default_storage.size(name) != path.stat().st_size:
        with path.open("rb") as source:
            default_storage.save(name, File(source))


@contextmanager
def local_copy(file: ModelFile) -> Iterator[Path]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, Path(file.stored_name).name)
        with default_storage.open(file.stored_name) as source, path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
        yield path


def read(name: str) -> bytes:
    with default_storage.open(name) as stored:
        return stored.read()
