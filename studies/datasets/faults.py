"""Refusals that a reader gives for the content of a file."""

from collections.abc import Hashable

import pandas as pd

from studies.errors import Refusal

FAULTS_LISTED = 50


class NeedsOption(Refusal):
    """A refusal that an option settles. The admin has a field for it, and so gives other advice."""

    def __init__(self, cause: str, advice: str, on_the_page: str = "Choose below, and read it again.") -> None:
        super().__init__(f"{cause} {advice}")
        self.cause, self.on_the_page = cause, on_the_page


def refusal(sheet: pd.DataFrame, row: Hashable, cause: str) -> Refusal:
    """A sheet joined from several files is indexed by file and row."""
    file, number = row if isinstance(row, tuple) else (sheet.attrs["file"], row)
    return Refusal(f"{file}, row {number}: {cause}")


def list_faults(file: str, faults: dict[int, str], most: int = FAULTS_LISTED) -> str:
    lines = [f"{file}, row {row}: {faults[row]}." for row in sorted(faults)[:most]]
    if len(faults) > most:
        lines.append(f"{len(faults) - most:,} more rows have a fault.")
    return "\n".join(lines)
