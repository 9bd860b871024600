"""Users' files of answers and matched pairs, checked against their label table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from studies.datasets.predictions import Names
from studies.datasets.sheets import MISSING, header_name, numbers, read_sheet, refusal, require
from studies.errors import Refusal

WORKER_COLUMNS = ("worker", "workerid", "worker id", "worker_id")
TIME_COLUMNS = ("response_ms", "response ms", "response (ms)")
SIDES = ("left", "right", "chosen")
YES, NO = {"true", "1", "1.0", "yes", "wahr", "vrai"}, {"false", "0", "0.0", "no", "falsch", "faux", ""}
NO_ANSWER = MISSING | {"{}"}  # MTurk writes {} for a field left empty


def _each_distinct(cells: pd.Series, change: Callable[[str], str]) -> pd.Series:
    codes, distinct = pd.factorize(cells)
    return pd.Series(distinct.map(change)[codes], cells.index, dtype=str)


def is_marked(sheet: pd.DataFrame, column: str) -> bool:
    """Whether the rows are marked as simulated, or as drawn. A mixture is refused."""
    if column not in sheet:
        return False
    words = _each_distinct(sheet[column], str.lower)
    if (odd := ~words.isin(YES | NO)).any():
        raise refusal(sheet, odd.idxmax(), f"“{column}” should be true or false, not “{words[odd.idxmax()]}”.")
    marked = words.isin(YES)
    if marked.any() and not marked.all():
        row = (marked != marked.iloc[0]).idxmax()
        raise refusal(sheet, row, f"its “{column}” differs from the rows above. Simulated and real data never pool.")
    return bool(marked.any())


@dataclass(frozen=True)
class Answers:
    kept: pd.DataFrame
    rejected: pd.DataFrame | None  # by the requester, in an MTurk batch
    simulated: bool
    drawn: bool


def _choices(sheet: pd.DataFrame, columns: Sequence[str], names: Names, words: Sequence[str]) -> pd.DataFrame:
    left, right = names.required(sheet, columns[0]), names.required(sheet, columns[1])
    cells = sheet[require(sheet, columns[2])]
    word = _each_distinct(cells, header_name)
    named = names.of(cells)
    chosen = named.where((named == left) | (named == right))
    by_word = left.where(word == words[0], right.where(word == words[1]))
    if (torn := chosen.notna() & by_word.notna() & (chosen != by_word)).any():
        row = torn.idxmax()
        raise refusal(sheet, row, f"the choice “{cells[row]}” names one item and also means the other's side.")
    chosen = chosen.fillna(by_word)
    if (odd := chosen.isna() & ~word.isin([*NO_ANSWER, *words[2:]])).any():
        row = odd.idxmax()
        cause = f"the choice “{cells[row]}” is neither “{left[row]}” nor “{right[row]}”."
        raise refusal(sheet, row, f"{cause} If the column holds words for the sides, give them with --choices.")
    return pd.DataFrame({"left": left, "right": right, "chosen": chosen.fillna("")})


def read_answers(
    path: Path, names: Names, columns: Sequence[Sequence[str]] = (SIDES,), words: Sequence[str] = SIDES[:2]
) -> Answers:
    """`columns` has the left, right and choice column of each pair that a row holds.

    A choice is an item, or one of `words`: for left, for right, and then any for no answer.
    """
    sheet = read_sheet(path, [*WORKER_COLUMNS, *(name for three in columns for name in three)])
    if "assignmentid" in sheet and columns[0][0] == "left" and "left" not in sheet:
        found = ", ".join(name for name in sheet if name.startswith(("input.", "answer.")))
        raise Refusal(f"{path.name} is an MTurk batch. Give --columns LEFT,RIGHT,CHOICE from among: {found}.")
    worker = sheet[require(sheet, *WORKER_COLUMNS)]
    if (worker == "").any():
        raise refusal(
            sheet, (worker == "").idxmax(), "it names no worker, and the intervals need to know who answered."
        )
    answers = pd.concat([_choices(sheet, three, names, words) for three in columns])
    answers.insert(0, "worker", _each_distinct(worker, str.casefold))
    if timed := [column for column in TIME_COLUMNS if column in sheet]:
        answers["response_ms"] = numbers(sheet, timed[0])
    rejected = None
    if "assignmentstatus" in sheet:
        refused = answers.index.isin(sheet.index[sheet["assignmentstatus"].str.lower() == "rejected"])
        answers, rejected = answers[~refused], answers[refused]
    return Answers(answers, rejected, is_marked(sheet, "simulated"), is_marked(sheet, "drawn_faces"))


def read_pairs(path: Path, names: Names) -> pd.DataFrame:
    sheet = read_sheet(path, ["item_a", "item_b"])
    pairs = pd.DataFrame({column: names.required(sheet, column) for column in ("item_a", "item_b")})
    if (again := pairs.apply(frozenset, axis=1).duplicated()).any():
        raise refusal(sheet, again.idxmax(), "this pair is already listed.")
    return pairs
