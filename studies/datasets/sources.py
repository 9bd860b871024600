"""Find the photo that each row names, in a folder or a ZIP. Archives are read in place, never unpacked."""

import os
import re
import unicodedata
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import pandas as pd

from studies.errors import Refusal

MAX_FILES = 1_000_000
MAX_FILE_BYTES = 400 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**30
PHOTO_SUFFIX = re.compile(r"\.(jpe?g|jfif|png|bmp|webp|tiff?|heic|gif)$", re.IGNORECASE)


class Source:
    """Files under a folder, or in an archive, by their relative names."""

    def __init__(self, path: Path, archive: zipfile.ZipFile | None) -> None:
        self.path, self.archive = path, archive

    def names(self) -> list[str]:
        if self.archive:
            found = [member.filename for member in self.archive.infolist() if not member.is_dir()]
        else:
            found = []
            for folder, subfolders, files in os.walk(self.path):
                subfolders[:] = [name for name in subfolders if not name.startswith(".")]
                prefix = Path(folder).relative_to(self.path).as_posix()
                found += [f"{prefix}/{file}".removeprefix("./") for file in files]
        return sorted(name for name in found if not re.search(r"(^|[/\\])(\._|~\$|__MACOSX[/\\])", name))

    def read(self, name: str) -> bytes:
        try:
            with self.archive.open(name) if self.archive else (self.path / name).open("rb") as file:
                size = self.archive.getinfo(name).file_size if self.archive else os.fstat(file.fileno()).st_size
                if size > MAX_FILE_BYTES:
                    raise Refusal(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
                return file.read(size)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
            raise Refusal(f"cannot be read ({error})") from error

    def locate(self, items: pd.Series) -> tuple[dict[int, str], dict[int, str]]:
        """By row: the file that an item names, and the reason where there is no one such file."""
        as_typed = {row: item.replace("\\", "/") for row, item in items.items()}
        found = {row: name for row, name in as_typed.items() if self._holds(name)}
        if len(found) == len(items):
            return found, {}
        files = defaultdict(list)
        for name in filter(PHOTO_SUFFIX.search, self.names()):
            for ending in _endings(name):
                files[ending].append(name)
        listed = Counter(ending for name in as_typed.values() for ending in _endings(name))
        reasons = {}
        for row in as_typed.keys() - found.keys():
            name = as_typed[row]
            # Part of a path will do only if it is this row's alone: a/1.jpg must not be given b/1.jpg.
            endings = [ending for at, ending in enumerate(_endings(name)) if at == 0 or listed[ending] == 1]
            matches = next((files[ending] for ending in endings if ending in files), [])
            for spelling in (_folded, str):
                base = spelling(PurePosixPath(name).name)
                alike = [match for match in matches[:100] if base in _base_names(spelling(match))]
                matches = alike or matches
            if len(matches) == 1:
                found[row] = matches[0]
            elif matches:
                reasons[row] = f"the photo “{items[row]}” could be {matches[0]} or {matches[1]}"
            else:
                reasons[row] = f"the photo “{items[row]}” was not found"
        return found, reasons

    def _holds(self, name: str) -> bool:
        return name in self.archive.NameToInfo if self.archive else os.path.isfile(self.path / name)  # noqa: PTH113


@contextmanager
def open_source(place: Path | IO[bytes]) -> Iterator[Source]:
    path = place if isinstance(place, Path) else Path(place.name)
    if place is path and path.is_dir():
        yield Source(path, None)
        return
    with ExitStack() as stack:
        try:
            archive = stack.enter_context(zipfile.ZipFile(place))
        except (OSError, zipfile.BadZipFile, UnicodeDecodeError) as error:
            raise Refusal(f"{path.name} is neither a folder nor a whole ZIP archive.") from error
        members = archive.infolist()
        if len(members) > MAX_FILES:
            raise Refusal(f"{path.name} holds more than the limit of {MAX_FILES:,} files.")
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise Refusal(f"{path.name} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB.")
        if any(member.flag_bits & 0x1 for member in members):
            raise Refusal(f"{path.name} has a password. Pack it again without one.")
        for member in members:
            # macOS writes UTF-8 names without the flag that says so.
            if not member.flag_bits & 0x800 and not member.filename.isascii():
                name = member.filename.encode("cp437", "replace").decode(errors="replace")
                if "\ufffd" not in name:
                    member.filename = name
                    archive.NameToInfo[name] = member
        yield Source(path, archive)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _base_names(name: str) -> tuple[str, str]:
    base = re.split(r"[/\\]", name)[-1]
    return base, PHOTO_SUFFIX.sub("", base)


def _endings(name: str) -> list[tuple[str, ...]]:
    """A path's endings, longest first, without what programs alter: case, suffix and leading zeros."""
    *folders, stem = re.split(r"[/\\]+", PHOTO_SUFFIX.sub("", _folded(name)))
    parts = (*(folder for folder in folders if folder != "."), stem.lstrip("0") if stem.isdigit() else stem)
    return [parts[at:] for at in range(len(parts))]
