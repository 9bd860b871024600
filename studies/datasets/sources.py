"""The files in a folder or a ZIP. Archives are read in place, never unpacked."""

import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from studies.datasets.names import PHOTO_SUFFIX
from studies.errors import Refusal

MAX_FILES = 1_000_000
MAX_FILE_BYTES = 400 * 2**20
MAX_UNPACKED_BYTES = 200 * 2**30
READ_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}
OTHER_METHODS = {9: "Deflate64, as Windows does for large files", 93: "Zstandard", 95: "XZ", 98: "PPMd"}


class Source:
    """Files under a folder, or in an archive, by their relative names."""

    def __init__(self, path: Path, archive: zipfile.ZipFile | None, has_local_names: bool = False) -> None:
        self.path, self.archive = path, archive
        self.has_local_names = has_local_names  # In an encoding that the archive does not state.

    def photos(self) -> list[str]:
        return list(filter(PHOTO_SUFFIX.search, self.names()))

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

    def size(self, name: str) -> int:
        """Nothing, for a file that cannot be read."""
        try:
            return self.archive.getinfo(name).file_size if self.archive else (self.path / name).stat().st_size
        except OSError:
            return 0

    def read(self, name: str) -> bytes:
        try:
            with self.archive.open(name) if self.archive else (self.path / name).open("rb") as file:
                if (size := self.size(name)) > MAX_FILE_BYTES:
                    raise Refusal(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
                return file.read(size)
        except (OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError) as error:
            raise Refusal(f"cannot be read ({error})") from error

    def holds(self, name: str) -> bool:
        return name in self.archive.NameToInfo if self.archive else os.path.isfile(self.path / name)  # noqa: PTH113


@contextmanager
def open_source(place: Path | IO[bytes], called: str = "") -> Iterator[Source]:
    path = place if isinstance(place, Path) else Path(called)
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
        if methods := {member.compress_type for member in members} - READ_METHODS:
            method = OTHER_METHODS.get(min(methods), f"method {min(methods)}")
            advice = "Unpack it, or pack it again with ordinary Deflate."
            raise Refusal(f"{path.name} is compressed with {method}, which Pairlab does not read. {advice}")
        has_local_names = False
        for member in members:
            # macOS writes UTF-8 names without the flag that says so.
            if not member.flag_bits & 0x800 and not member.filename.isascii():
                name = member.filename.encode("cp437", "replace").decode(errors="replace")
                if "\ufffd" not in name:
                    member.filename = name
                    archive.NameToInfo[name] = member
                else:
                    has_local_names = True
        yield Source(path, archive, has_local_names)
