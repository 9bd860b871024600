"""The rows that experiment software and crowd platforms export, joined into one sheet with each trial once."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from studies.datasets import limits
from studies.datasets.cells import each_distinct, labels
from studies.datasets.sheets import TABLE_SUFFIXES, EmptyFile, Tabular, its_columns, read_sheet
from studies.errors import Refusal
from studies.phrases import counted

ASSIGNMENT_COLUMNS = ("assignmentid", "assignment:assignment_id")
STATUS_COLUMNS = ("assignmentstatus", "assignment:status")
# What tells two showings of one pair to one person apart, in Toloka, jsPsych and PsychoPy.
TRIAL_COUNTER = re.compile(r"assignment:task_id|trial([ _]?(index|number|id))?|(.+\.)?thisn")
CLOCK = re.compile(r"time_elapsed|(.+\.)?rt")
# A rejection can be overturned, and an approval cannot.
FINALITY = {"rejected": 1, "approved": 2, "accepted": 2}
# Where software saves one session in several forms, the first of these is read.
SUFFIXES = [".csv", ".tsv", *sorted(TABLE_SUFFIXES - {".csv", ".tsv"}), ".json"]


def read_trials(
    source: Tabular, columns: Sequence[Sequence[str]], expected: Sequence[str], sheet: str, frame_name: str
) -> pd.DataFrame:
    """One file's rows, or those of every table under a folder, which are then indexed by file and row."""
    needed = [name for three in columns for name in three]

    def read(one: Tabular) -> pd.DataFrame:
        names = [*needed, *expected]
        return read_sheet(
            one, names, fits=set(needed).issubset, sheet=sheet, sheet_may_be_anothers=True, frame_name=frame_name
        )

    if isinstance(source, pd.DataFrame) or not (folder := Path(source)).is_dir():
        found = read(source)
        _require_columns(found, needed)
        return found
    paths = _sessions(folder)
    limits.check_size(folder.name, sum(path.stat().st_size for path in paths))
    sheets, rows = {}, 0
    for path in paths:
        try:
            found = sheets[path.relative_to(folder).as_posix()] = read(path)
        except EmptyFile:
            continue
        if (rows := rows + len(found)) > limits.MAX_ROWS:
            raise limits.too_many_rows(folder.name, limits.MAX_ROWS)
    if not sheets:
        raise Refusal(f"The folder {folder} holds no table.")
    # Someone who left during the instructions has a file without the photos' columns.
    photo_columns = {name for three in columns for name in three[:2]}
    with_trials = {file: found for file, found in sheets.items() if photo_columns & set(found)}
    for found in with_trials.values() or sheets.values():
        _require_columns(found, needed)
    distinct = _without_copies(with_trials)
    joined = pd.concat(distinct).fillna("")
    notes = [f"Answers were read from {counted(len(distinct), 'file')}."]
    if idle := len(paths) - len(with_trials):
        notes.append(f"Passed over, since they hold no trials: {counted(idle, 'file')}.")
    if copies := len(with_trials) - len(distinct):
        notes.append(f"Passed over, since they are copies of other files: {counted(copies, 'file')}.")
    semicolons = all(found.attrs["semicolons"] for found in distinct.values())
    joined.attrs = {"file": folder.name, "semicolons": semicolons, "notes": notes}
    return joined


def statuses(sheet: pd.DataFrame) -> pd.Series | None:
    """What the requester made of each row, on MTurk or Toloka."""
    found = [name for name in STATUS_COLUMNS if name in sheet]
    return each_distinct(sheet[found[0]], str.lower) if found else None


def repeats(sheet: pd.DataFrame, answer_columns: Collection[str], has_worker: bool) -> pd.Series:
    """The rows that are there again because two downloads were joined. Of each set, the most settled one stays."""
    counters = [name for name in sheet if TRIAL_COUNTER.fullmatch(name)]
    assignments = [name for name in ASSIGNMENT_COLUMNS if name in sheet]
    if not assignments:
        # Without a trial's number, two equal rows may be two honest answers.
        return sheet.duplicated() if counters and has_worker else pd.Series(False, sheet.index)
    key = sheet[list(dict.fromkeys([*assignments, *counters, *answer_columns]))]
    if (status := statuses(sheet)) is not None:
        key = key.loc[status.map(FINALITY).fillna(0).sort_values(ascending=False, kind="stable").index]
    return key.duplicated().reindex(sheet.index) & (labels(sheet[assignments[0]]) != "")


def given_once(cells: pd.Series, within: pd.Series | pd.Index) -> pd.Series:
    """Fill the gaps of each file or participant that has just one entry, as when jsPsych records it on one row."""
    stated = cells.mask(cells == "")
    if stated.notna().all():
        return cells
    groups = stated.groupby(within.to_numpy())
    return stated.fillna(groups.transform("first").where(groups.transform("nunique") == 1)).fillna("")


def _require_columns(rows: pd.DataFrame, wanted: Sequence[str]) -> None:
    if wanted[0] == "left" and "left" not in rows:
        for mark, kind in [(".", "an MTurk batch"), (":", "a Toloka pool")]:
            if found := [name for name in rows if re.match(f"(input|answer|output)[{mark}]", name)]:
                advice = f"Give --columns LEFT,RIGHT,CHOICE from among: {', '.join(found)}."
                raise Refusal(f"{rows.attrs['file']} is {kind}. {advice}")
    for name in wanted:
        if name not in rows:
            advice = "Name the columns of the two photos and the choice with --columns LEFT,RIGHT,CHOICE."
            raise Refusal(f"{rows.attrs['file']} has no column “{name}”. {its_columns(rows)} {advice}")


def _sessions(folder: Path) -> list[Path]:
    sessions: dict[Path, Path] = {}
    paths = [path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES and path.is_file()]
    for path in sorted(paths, key=lambda path: SUFFIXES.index(path.suffix.lower())):
        if not any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts):
            sessions.setdefault(path.with_suffix(""), path)
    return sorted(sessions.values())


def _without_copies(sheets: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Two people may give the same answers, but not to the millisecond."""
    files_by_content = defaultdict(list)
    for file, sheet in sheets.items():
        timed = any(CLOCK.fullmatch(name) for name in sheet)
        files_by_content[tuple(sheet.to_numpy().ravel()) if timed else file].append(file)
    return {files[0]: sheets[files[0]] for files in files_by_content.values()}
