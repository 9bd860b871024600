"""Users' files of people's answers, models' answers and pairs, checked against their label table."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from studies.datasets import trials
from studies.datasets.cells import MISSING, each_distinct, flags, header_name, labels, numbers, one_spelling
from studies.datasets.faults import refusal
from studies.datasets.names import PHOTO_SUFFIX, Names
from studies.datasets.predictions import model_names
from studies.datasets.sheets import Tabular, its_columns, read_sheet, require
from studies.errors import Refusal
from studies.phrases import counted, listed

WORKER_COLUMNS = ("worker", "workerid", "worker id", "worker_id", "assignment:worker_id")
# These are taken only with a word, since an experiment may use them for something else.
PARTICIPANT_COLUMNS = ("prolific_pid", "participant", "participant_id", "subject", "subject_id", "run_id")
TIME_COLUMNS = ("response_ms", "response ms", "response (ms)")
SIDES = ("left", "right", "chosen")
NO_ANSWER = MISSING | {"{}", "none", "[]"}  # MTurk writes {} for a field left empty, and PsychoPy None.
QUOTED = re.compile(r"""(?<=["'])[^"'<>]+(?=\\?["'])|(?<=src=)[^"'\s<>]+""")


@dataclass(frozen=True)
class Answers:
    kept: pd.DataFrame  # worker, left, right, chosen, condition; response_ms and excluded_by if the file has them
    rejected: pd.DataFrame | None  # By the requester, on MTurk or Toloka.
    simulated: bool
    drawn: bool
    notes: list[str]  # How they were read. None names a participant.


def is_marked(sheet: pd.DataFrame, column: str) -> bool:
    """Whether the rows are marked as simulated, or as drawn. A mixture is refused."""
    marked = flags(sheet, column)
    if marked.any() and not marked.all():
        row = (marked != marked.iloc[0]).idxmax()
        raise refusal(sheet, row, f"its “{column}” differs from the rows above. Simulated and real data never pool.")
    return bool(marked.any())


def read_answers(
    source: Tabular,
    names: Names,
    columns: Sequence[Sequence[str]] = (SIDES,),
    words: Sequence[str] = SIDES[:2],
    *,
    worker: str = "",
    keep: Sequence[str] = (),
    sheet: str = "",
) -> Answers:
    """Read a file, a folder of files or a frame. `columns` has the left, right and choice column of each pair in a row.

    A choice is an item, or one of `words`: for left, for right, and then any for no answer. `keep` names columns
    about the participants, which come back as labels.
    """
    columns = [[header_name(name) for name in three] for three in columns]
    words, worker = [_word(word) for word in words], header_name(worker)
    answer_columns = [name for three in columns for name in three]
    rows = trials.read_trials(source, columns, [worker, *WORKER_COLUMNS], sheet, "the answers")
    notes = list(rows.attrs["notes"])
    worker = _worker_column(rows, worker, notes)
    about = _about_rows(rows, worker, [header_name(name) for name in keep])

    again = trials.repeats(rows, [*answer_columns, *filter(None, [worker])], has_worker=bool(worker))
    if again.any():
        notes.append(f"Counted once, since two downloads were joined: {counted(again.sum(), 'repeated row')}.")
        rows = rows[~again]
    answers = pd.concat([_choices(rows, three, names, words) for three in columns])
    is_trial = rows.index.isin(answers.index)
    if len(rows) and not is_trial.any():
        raise Refusal(f"{rows.attrs['file']} has no row with two photos under “{'” and “'.join(columns[0][:2])}”.")
    if not is_trial.all():
        notes.append(f"Passed over, since they show no pair of photos: {counted((~is_trial).sum(), 'row')}.")
        rows = rows[is_trial]
    about = about.loc[rows.index]
    if (nameless := about["worker"] == "").any():
        raise refusal(rows, nameless.idxmax(), "it names no worker, and the intervals need to know who answered.")
    about["condition"] = _conditions(rows, about["condition"])
    if (milliseconds := _response_times(rows, columns[0][2])) is not None:
        about["response_ms"] = milliseconds

    about = about.loc[answers.index].reset_index(drop=True)
    joined = pd.concat([about.pop("worker"), answers.reset_index(drop=True), about], axis=1)
    rejected = None
    if (status := trials.statuses(rows)) is not None:
        refused = (status.loc[answers.index] == "rejected").to_numpy()
        joined, rejected = joined[~refused], joined[refused]
    return Answers(joined, rejected, is_marked(rows, "simulated"), is_marked(rows, "drawn_faces"), notes)


def read_model_answers(
    source: Tabular, names: Names, *, conditions: Sequence[str] = (), sheet: str = ""
) -> pd.DataFrame:
    """Gives `model, condition, left, right, chosen, unreadable`, by row. An empty `chosen` is a refusal.

    A choice is an item, left or right, or A or B. Given the known `conditions`, any other is refused.
    """
    rows = trials.read_trials(source, [SIDES], ["model", "condition"], sheet, "the model's answers")
    if rows.empty:
        raise Refusal(f"{rows.attrs['file']} has column names but no rows.")
    for side in SIDES[:2]:
        names.required(rows, side)
    by_letter = rows["chosen"].str.lower().map({"a": "left", "b": "right"})
    names_neither = (rows["chosen"] != rows["left"]) & (rows["chosen"] != rows["right"])
    rows["chosen"] = rows["chosen"].mask(by_letter.notna() & names_neither, by_letter)
    answers = _choices(rows, SIDES, names, SIDES[:2], advice="Write the item, left or right, or nothing for a refusal.")
    stated = rows["condition"] if "condition" in rows else pd.Series("", rows.index, dtype=str)
    answers.insert(0, "condition", one_spelling(stated, conditions))
    answers.insert(0, "model", model_names(rows))
    if conditions and (unknown := ~answers["condition"].isin(["", *conditions])).any():
        known = listed([f"“{name}”" for name in conditions if name]) or "none"
        cause = f"there is no condition “{stated[unknown.idxmax()]}”. The conditions are: {known}."
        raise refusal(rows, unknown.idxmax(), cause)
    answers = answers.assign(unreadable=flags(rows, "unreadable")).drop_duplicates()
    if (again := answers.duplicated(["model", "condition", "left", "right"])).any():
        model = answers["model"][again.idxmax()]
        raise refusal(rows, again.idxmax(), f"“{model}” already has another answer to this pair, in this order.")
    return answers


def read_pairs(source: Tabular, names: Names, *, sheet: str = "") -> pd.DataFrame:
    """Gives `item_a, item_b`, by row, and `category` and `condition` where the file has them."""
    sides = {"item_a": ("item_a", "left"), "item_b": ("item_b", "right")}
    rows = read_sheet(
        source,
        [*sides, *SIDES[:2]],
        fits=lambda columns: all(any(name in columns for name in side) for side in sides.values()),
        sheet=sheet,
        sheet_may_be_anothers=True,
        frame_name="the pairs",
    )
    pairs = pd.DataFrame({side: names.required(rows, require(rows, *columns)) for side, columns in sides.items()})
    if (itself := pairs["item_a"] == pairs["item_b"]).any():
        raise refusal(rows, itself.idxmax(), f"“{pairs['item_a'][itself.idxmax()]}” is paired with itself.")
    unordered = pd.Series(map(frozenset, pairs.to_numpy()), pairs.index, dtype=object)
    if (again := unordered.duplicated()).any():
        first = (unordered == unordered[again.idxmax()]).idxmax()
        raise refusal(rows, again.idxmax(), f"this pair is already listed in row {first}.")
    if "category" in rows:
        pairs["category"] = labels(rows["category"])
    if "condition" in rows:
        pairs["condition"] = one_spelling(rows["condition"])
    return pairs


def _worker_column(rows: pd.DataFrame, named: str, notes: list[str]) -> str:
    """Empty where each of a folder's files is one participant."""
    if named:
        return require(rows, named)
    for name in (*WORKER_COLUMNS, *PARTICIPANT_COLUMNS):
        if name in rows and (name in WORKER_COLUMNS or (labels(rows[name]) != "").any()):
            if name in PARTICIPANT_COLUMNS:
                notes.append(f"Participants are told apart by the column “{name}”.")
            return name
    if rows.index.nlevels > 1:
        notes.append("Each file is taken as one participant.")
        return ""
    advice = "Name the one that tells participants apart with --worker."
    raise Refusal(f"{rows.attrs['file']} has no column “worker”. {its_columns(rows)} {advice}")


def _about_rows(rows: pd.DataFrame, worker_column: str, keep: Sequence[str]) -> pd.DataFrame:
    """Who gave each row, and what else is known of it. A row that is no trial may say who they are."""
    worker = rows[worker_column] if worker_column else pd.Series("", rows.index, dtype=str)
    if rows.index.nlevels > 1:
        files = rows.index.get_level_values(0)
        worker = trials.given_once(worker, files)
        worker = worker.mask((worker == "").groupby(files).transform("all"), files.to_series(rows.index))
    about = pd.DataFrame({"worker": each_distinct(worker, str.casefold)})
    about["condition"] = trials.given_once(rows["condition"], about["worker"]) if "condition" in rows else ""
    if "excluded_by" in rows:
        about["excluded_by"] = rows["excluded_by"]
    for name in keep:
        if name not in about and name not in SIDES:
            about[name] = trials.given_once(labels(rows[require(rows, name)]), about["worker"])
    return about


def _response_times(rows: pd.DataFrame, choice_column: str) -> pd.Series | None:
    if timed := [name for name in TIME_COLUMNS if name in rows]:
        return numbers(rows, timed[0], rows[timed[0]].str.removesuffix("ms").str.rstrip())
    if "rt" in rows and "trial_type" in rows:  # jsPsych
        return pd.to_numeric(rows["rt"], errors="coerce")
    if choice_column.endswith(".keys") and (seconds := choice_column.removesuffix("keys") + "rt") in rows:  # PsychoPy
        return pd.to_numeric(rows[seconds].str.strip("[]"), errors="coerce") * 1000
    return None


def _conditions(rows: pd.DataFrame, stated: pd.Series) -> pd.Series:
    if (blank := stated == "").all():
        return stated
    if blank.any():
        raise refusal(rows, blank.idxmax(), "it names no condition, though other rows do.")
    return one_spelling(stated)


def _photos_in(cell: str) -> list[str]:
    """The photos that a piece of HTML or a list names."""
    found = [html.unescape(text).removesuffix("\\") for text in QUOTED.findall(cell)]
    return [name for name in found if PHOTO_SUFFIX.search(name.partition("?")[0])]


def _shown(rows: pd.DataFrame, columns: Sequence[str], side: int) -> pd.Series:
    """The name of the photo on one side, or nothing. One column may hold both, as jsPsych's `stimulus` does."""

    def one_of_two(cell: str) -> str:
        photos = _photos_in(cell)
        return photos[side] if len(photos) == 2 else ""

    def alone(cell: str) -> str:
        if cell.startswith("<") and len(photos := _photos_in(cell)) == 1:
            return photos[0]
        return "" if cell.lower() in NO_ANSWER | {"undefined"} else cell

    return each_distinct(rows[columns[side]], one_of_two if columns[0] == columns[1] else alone)


def _word(cell: str) -> str:
    """PsychoPy may write the key f as ['f'], and pandas the button 1 as 1.0."""
    return header_name(re.sub(r"^\[u?'([^']*)'\]$|^(\d+)\.0$", r"\1\2", cell))


def _choices(
    rows: pd.DataFrame,
    columns: Sequence[str],
    names: Names,
    words: Sequence[str],
    advice: str = "If the column holds words for the sides, give them with --choices.",
) -> pd.DataFrame:
    """Gives `left, right, chosen` for the rows that show a pair."""
    on_left, on_right = _shown(rows, columns, 0), _shown(rows, columns, 1)
    is_trial = (on_left != "") | (on_right != "")
    left = names.required(rows, columns[0], on_left[is_trial])
    right = names.required(rows, columns[1], on_right[is_trial])
    cells = rows[columns[2]][is_trial]
    word = each_distinct(cells, _word)
    by_word = left.where(word == words[0], right.where(word == words[1]))
    # The key 1 is a side and not the photo 001.jpg, unless an item has exactly that name.
    named = names.of(cells).mask(word.isin(words) & ~cells.isin(names.items))
    chosen = named.where((named == left) | (named == right))
    if (torn := chosen.notna() & by_word.notna() & (chosen != by_word)).any():
        row = torn.idxmax()
        raise refusal(rows, row, f"the choice “{cells[row]}” names one item and also means the other's side.")
    chosen = chosen.fillna(by_word)
    if (odd := chosen.isna() & ~word.isin([*NO_ANSWER, *words[2:]])).any():
        row = odd.idxmax()
        raise refusal(rows, row, f"the choice “{cells[row]}” is neither “{left[row]}” nor “{right[row]}”. {advice}")
    return pd.DataFrame({"left": left, "right": right, "chosen": chosen.fillna("")})
