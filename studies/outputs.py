"""Write into a researcher's folder without replacing or deleting anything of theirs.

A hidden file in the folder holds the hash of each file that Pairlab wrote there. Any other file, and any that has been
edited since, is the researcher's.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypedDict

from studies.errors import Refusal
from studies.phrases import listed

RECORD = ".pairlab-files.json"
MOST_NAMED = 5


class Written(TypedDict):
    sha256: list[str]  # Two while the file is being replaced, so that a kill cannot disown it.
    batch: str


@contextmanager
def writing(out: Path, batch: str = "") -> Iterator[Path]:
    """Yield an empty folder, then move its files into `out`: all of them, or none if one is in the way.

    Files of an earlier `batch` of the same name go too, lest they be taken for part of this one.
    """
    out.mkdir(parents=True, exist_ok=True)
    # Outside `out`, where a kill would leave exports that no erasure knows of.
    with TemporaryDirectory(prefix="pairlab-") as scratch:
        staging = Path(scratch)
        yield staging
        paths = sorted(path for path in staging.rglob("*") if path.is_file())
        new = {path.relative_to(staging).as_posix(): _sha256(path) for path in paths}
        require_free(out, [name for name, digest in new.items() if _sha256(out / name) != digest])
        record = _ours(out)
        # A researcher's file that happens to be identical stays theirs.
        new = {name: digest for name, digest in new.items() if name in record or not (out / name).exists()}
        for name, digest in new.items():
            record[name] = Written(sha256=[_sha256(out / name), digest], batch=batch)
        _save(out, record)
        for name in new:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(staging / name, out / name)
        if batch:
            delete_written(out, batch, keep=new)


def require_free(out: Path, names: Iterable[str]) -> None:
    """Refuse if writing any of these files would replace one of the researcher's."""
    ours = _ours(out)
    if theirs := [name for name in names if name not in ours and os.path.lexists(out / name)]:
        more = [f"{len(theirs) - MOST_NAMED:,} more"] if len(theirs) > MOST_NAMED else []
        raise Refusal(
            f"The folder {out.resolve()} already holds {listed(theirs[:MOST_NAMED] + more)}, which Pairlab "
            "did not write or which you have changed since. Nothing was replaced. Move them, or write somewhere else."
        )


def delete_written(out: Path, batch: str | None = None, keep: Iterable[str] = ()) -> int:
    """Delete the files, of one batch or of all, that are still as Pairlab wrote them, and return how many."""
    record = _ours(out)
    going = {name for name, written in record.items() if batch in (None, written["batch"])} - set(keep)
    for name in going:
        (out / name).unlink()
    if going:
        _save(out, {name: written for name, written in record.items() if name not in going})
    return len(going)


def _ours(out: Path) -> dict[str, Written]:
    try:
        record: dict[str, Written] = json.loads((out / RECORD).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    inside = {name: written for name, written in record.items() if (out / name).resolve().is_relative_to(out.resolve())}
    return {name: written for name, written in inside.items() if _is_unchanged(out / name, written)}


def _is_unchanged(path: Path, written: Written) -> bool:
    return path.is_file() and _sha256(path) in written["sha256"]


def _save(out: Path, record: dict[str, Written]) -> None:
    unfinished = out / f"{RECORD}.{os.getpid()}"
    unfinished.write_text(json.dumps(record, indent=1), encoding="utf-8")
    unfinished.replace(out / RECORD)


def _sha256(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
