"""Paths as a file writes them."""

from pathlib import Path


def path_in(folder: Path, text: str) -> Path | None:
    return folder / Path(text.replace("\\", "/")).expanduser() if text else None
