"""Evidence from the files or frames that are given to `pairlab report`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from studies.analysis.evidence import HUMANS, AuditEvidence, Evidence
from studies.analysis.frames import MODEL_ANSWERS, PREDICTIONS
from studies.datasets.answers import SIDES, Answers, read_answers, read_model_answers, read_pairs
from studies.datasets.cells import header_name, one_spelling
from studies.datasets.names import Names
from studies.datasets.predictions import read_predictions
from studies.datasets.sheets import Tabular
from studies.datasets.table import Table
from studies.design.matched import MIN_PEOPLE, matched_pairs
from studies.errors import Refusal
from studies.phrases import counted, listed

MAX_CONDITIONS = 12
MAX_MODELS = 20


def _quoted(names: Sequence[str]) -> str:
    return listed([f"“{name}”" for name in names[:MAX_CONDITIONS]])


@dataclass
class Reading:
    """Reads a report's inputs against its label table, people's answers first, and keeps notes for its reader."""

    table: Table
    sheet: str = ""
    worker: str = ""
    participants_by: str = ""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        table = self.table
        self.names = Names(table.file, table.rows["item"].tolist() + table.left_out["item"].tolist())
        self.conditions: tuple[str, ...] = ("",)
        self.keep = [header_name(self.participants_by)] if self.participants_by else []
        if set(self.keep) & {"worker", "condition", *SIDES}:
            raise Refusal(
                f"“{self.participants_by}” cannot group participants. Conditions are compared without asking."
            )
        self.workers: dict[str, str] = {}
        if len(table.left_out):
            self.notes.append(f"Left out of the label table as unusable: {counted(len(table.left_out), 'row')}.")

    def main_answers(
        self, source: Tabular, columns: Sequence[Sequence[str]], choices: Sequence[str], first: Sequence[str]
    ) -> Answers:
        """These settle the conditions: those named `first`, then the rest as the answers bring them up."""
        self.main = read_answers(
            source, self.names, columns or [SIDES], choices, worker=self.worker, keep=self.keep, sheet=self.sheet
        )
        self.notes += self.main.notes
        found = list(one_spelling(pd.Series(self.main.kept["condition"].unique(), dtype=str), first))
        if first and "" in found:
            raise Refusal("The answers have no `condition` column, so --condition cannot apply.")
        self.conditions = tuple(dict.fromkeys([*first, *found])) or ("",)
        if len(self.conditions) > MAX_CONDITIONS:
            raise Refusal(
                f"The answers name {len(self.conditions):,} conditions, and {MAX_CONDITIONS} at most can be compared. "
                "If their `condition` column means something else, rename it."
            )
        self.notes += [f"No answer is in the condition “{name}”." for name in first if name not in found]
        return self.main

    def _further_answers(self, source: Tabular, what: str, keep: Sequence[str] = ()) -> pd.DataFrame:
        more = read_answers(source, self.names, worker=self.worker, keep=keep, sheet=self.sheet)
        if len(more.kept) and len(self.main.kept) and more.simulated != self.main.simulated:
            raise Refusal(f"Only one of the answers and the {what} is simulated, and they never pool.")
        return more.kept

    def removed(self, source: Tabular | None) -> pd.DataFrame | None:
        """The answers that a marketplace's export marks as rejected, and those of the `source`."""
        parts = [] if self.main.rejected is None else [self.main.rejected]
        if source is not None:
            parts.append(self._further_answers(source, "excluded answers", self.keep))
        return self.people(pd.concat(parts, ignore_index=True)) if parts else None

    def people(self, answers: pd.DataFrame) -> pd.DataFrame:
        """As the analysis takes them. Marketplace ids go no further than this."""
        # As categories, a million names are looked up and written once for each photo.
        answers = answers.astype(dict.fromkeys(["worker", *SIDES], "category"))
        for worker in answers["worker"].unique():
            self.workers.setdefault(worker, f"w{len(self.workers) + 1:04}")
        condition = one_spelling(answers["condition"], self.conditions)
        if len(others := condition[~condition.isin(self.conditions)]):
            stated = (
                f"the condition “{others.iloc[0]}”, which the main answers lack" if others.iloc[0] else "no condition"
            )
            raise Refusal(f"Some of the excluded, rejected or audit answers name {stated}. Name each with --condition.")
        answers = answers.rename(columns=dict.fromkeys(self.keep, "participant_group"))
        return answers.assign(worker=answers["worker"].map(self.workers), condition=self._named(condition))

    def _named(self, condition: pd.Series) -> pd.Series | str:
        """A lone condition needs no name."""
        return condition if len(self.conditions) > 1 else ""

    @property
    def condition_names(self) -> tuple[str, ...]:
        return self.conditions if len(self.conditions) > 1 else ("",)

    def _in_our_conditions(self, rows: pd.DataFrame, what: str, source: Tabular) -> pd.DataFrame:
        file = f"The {what}" if isinstance(source, pd.DataFrame) else Path(source).name
        models, condition = rows["model"].unique(), one_spelling(rows["condition"], self.conditions)
        if HUMANS in map(str.lower, models):
            raise Refusal(f"{file}: a model cannot be called “{HUMANS}”.")
        if len(models) > MAX_MODELS:
            raise Refusal(f"The {what} name {len(models):,} models, and {MAX_MODELS} at most can be compared.")
        stated = [name for name in condition.unique() if name]
        if self.conditions == ("",):
            if len(stated) > 1:
                raise Refusal(f"The {what} are for the conditions {_quoted(stated)}, but people’s answers name none.")
            return rows.assign(condition="")
        ours = condition.isin(["", *self.conditions])
        if lost := [model for model in models if model not in set(rows["model"][ours])]:
            raise Refusal(
                f"The {what} of {_quoted(lost)} are for none of the answers’ conditions: {_quoted(self.conditions)}."
            )
        if strange := [name for name in stated if name not in self.conditions]:
            self.notes.append(f"The {what} for {_quoted(strange)} were ignored, since no person answered there.")
        return rows.assign(condition=self._named(condition))[ours]

    def predictions(self, source: Tabular | None) -> pd.DataFrame:
        if source is None:
            return PREDICTIONS.empty()
        given = read_predictions(source, self.names, sheet=self.sheet)
        self.notes += given.notes
        if given.strangers:
            self.notes.append(
                f"Ignored, since the table does not list the item: {counted(given.strangers, 'prediction')}."
            )
        return self._in_our_conditions(given.rows, "predictions", source)

    def model_answers(self, source: Tabular | None, predicting: pd.Series) -> pd.DataFrame:
        if source is None:
            return MODEL_ANSWERS.empty()
        rows = self._in_our_conditions(
            read_model_answers(source, self.names, sheet=self.sheet), "model answers", source
        )
        if both := sorted(set(rows["model"]) & set(predicting)):
            raise Refusal(
                f"Both the predictions and the model answers have {_quoted(both)}. Name them apart in a `model` column."
            )
        return rows

    def group_column(self, name: str | None) -> str:
        return str(self.table.group_labels(name).name or "")

    def audit(
        self, evidence: Evidence, name: str, *, size: int, seed: int, pairs: Tabular | None,
        predictions: Tabular | None, answers: Tabular | None,
    ) -> AuditEvidence:  # fmt: skip
        if not (column := self.group_column(name)):
            raise Refusal("--audit needs a group column of the table.")
        crossed = None if predictions is None else self.predictions(predictions)
        if pairs is not None:
            given = None if answers is None else self.people(self._further_answers(answers, "audit answers"))
            return AuditEvidence(column, read_pairs(pairs, self.names, sheet=self.sheet), crossed, given)
        predicted = pd.concat([evidence.predicted(each, crossed) for each in evidence.conditions], axis=1)
        usable = predicted.notna().all(axis=1)
        if crossed is None:
            usable &= evidence.items["split"] != "train"
        items = evidence.items.assign(group=evidence.groups[column], fold=usable.astype(int) - 1)
        people = items[usable].groupby("group")["person"].nunique().reindex(items["group"].unique())
        if not usable.all() and not (people.drop("", errors="ignore") >= MIN_PEOPLE).all():
            self.notes.append(
                f"Some audited group has fewer than {MIN_PEOPLE} people with held-out predictions. Predictions "
                "cross-fitted over all rows (--audit-predictions) would make the audit more telling."
            )
        return AuditEvidence(column, matched_pairs(items.reset_index(), size, seed), crossed, wanted=size)
