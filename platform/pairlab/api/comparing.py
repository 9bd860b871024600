from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Unpack

import pandas as pd

from pairlab.api.options import WARN, Edges, Say, TableOptions, Words, check_ranges, joined, read_labels
from studies.analysis.evidence import REFUSAL_SCORES, Evidence
from studies.analysis.results import Results, analyse
from studies.datasets.answers import is_marked
from studies.datasets.cells import header_name
from studies.datasets.sheets import Tabular
from studies.design.bins import PAPER_BINS, Bins
from studies.errors import Refusal
from studies.outputs import writing
from studies.phrases import counted
from studies.reports import findings, wording
from studies.reports.context import Context, exported, stamp, stamped, trait_name
from studies.reports.data_tables import data_tables
from studies.reports.files import Reading
from studies.reports.writing import whole_page, write_results


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """What `compare` found. It prints as its summary, and a notebook shows the whole report."""

    results: Results
    context: Context

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table, under the name of its file in tables/."""
        evidence = self.results.evidence
        return {name: stamped(table, evidence) for name, table in data_tables(self.results, self.context).items()}

    @property
    def accuracy(self) -> pd.DataFrame:
        return self.tables["accuracy_by_bin"]

    @property
    def contrasts(self) -> pd.DataFrame:
        return self.tables["contrasts"]

    @property
    def perceived_scale(self) -> pd.DataFrame:
        """Each photo's score. It names the photos, so keep it private."""
        return stamped(exported(self.results.perception.scale, self.results.evidence), self.results.evidence)

    def write(self, out: Path | str) -> None:
        """Write report.html and every export to a folder. No file that Pairlab did not write is replaced."""
        with writing(Path(out), "report from files") as staging:
            write_results(self.results, self.context, staging)

    def __repr__(self) -> str:
        results, context = self.results, self.context
        main = findings.main_finding(results)
        lines = [stamp(results.evidence, context).upper(), main.headline, main.grounds]
        lines += [f"{other.headline} {other.grounds}" for other in findings.other_findings(results)]
        return "\n".join(filter(None, [*lines, *wording.cautions(results, context), *wording.notes(results, context)]))

    def _repr_html_(self) -> str:
        # In a frame, so that the report's styles stay out of the notebook.
        page, style = escape(whole_page(self.results, self.context)), "width: 100%; height: 50rem; border: 0"
        return f'<iframe title="Pairlab report" style="{style}" srcdoc="{page}"></iframe>'


def _names(words: Words) -> list[str]:
    return [header_name(word) for word in (words.split(",") if isinstance(words, str) else words)]


def _each_pairs_columns(columns: Words | Sequence[Words]) -> list[list[str]]:
    """“a,b,c” and ["a", "b", "c"] both name one pair's columns. A list of those names several pairs'."""
    given = [columns] if isinstance(columns, str) else list(columns)
    if len(given) == 3 and all(isinstance(name, str) and "," not in name for name in given):
        given = [joined(map(str, given))]
    threes = [_names(three) for three in given]
    if any(len(three) != 3 for three in threes):
        raise Refusal("--columns takes three names: the left item's column, the right item's, and the choice's.")
    return threes


def compare(
    labels: Tabular,
    answers: Tabular,
    predictions: Tabular | None = None,
    *,
    model_answers: Tabular | None = None,
    trait: str = "bmi",
    group: str | None = None,
    bins: Edges = PAPER_BINS,
    margin: float = 5,
    primary: str = "",
    primary_contrast: str = "",
    condition: Words = (),
    participants_by: str = "",
    refusals: str = "half",
    excluded_answers: Tabular | None = None,
    worker: str = "",
    columns: Words | Sequence[Words] = (),
    choices: Words = "left,right",
    audit: str = "",
    audit_size: int = 2000,
    seed: int = 0,
    audit_pairs: Tabular | None = None,
    audit_predictions: Tabular | None = None,
    audit_answers: Tabular | None = None,
    out: Path | str | None = None,
    say: Say = WARN,
    **table_options: Unpack[TableOptions],
) -> Comparison:
    """Compare people with models. Each table is a DataFrame or a path; the keywords are `pairlab report`'s options.

    `say` is given each remark on how the labels were read. Anything that cannot be done raises `pairlab.Refusal`.
    """
    check_ranges(audit_size=(audit_size, 2, 100_000), seed=(seed, 0, 2**63))
    words, threes, edges = _names(choices), _each_pairs_columns(columns), Bins.parse(joined(bins))
    faults = {
        "--margin is in points: above 0 and at most 50.": not 0 < margin <= 50,
        "--choices needs a word for left and another for right.": len(words) < 2 or len(set(words)) < len(words),
        f"--refusals should be one of: {', '.join(REFUSAL_SCORES)}.": refusals not in REFUSAL_SCORES,
        "Name the column to audit with --audit.": not audit
        and any(given is not None for given in (audit_pairs, audit_predictions, audit_answers)),
        "--audit-answers needs --audit-pairs.": audit_answers is not None and audit_pairs is None,
        "An audit needs --predictions, or --audit-pairs with --audit-answers or --model-answers.": audit
        and all(given is None for given in (predictions, audit_predictions, audit_pairs)),
    }
    for message, applies in faults.items():
        if applies:
            raise Refusal(message)

    table = read_labels(labels, trait, group, table_options, say)
    reading = Reading(table, table_options.get("sheet") or "", worker, participants_by)
    main = reading.main_answers(answers, threes, words, [condition] if isinstance(condition, str) else list(condition))
    kept, removed = reading.people(main.kept), reading.removed(excluded_answers)
    predicted, items = reading.predictions(predictions), table.rows.set_index("item")
    marks = table.groups.copy()
    marks.attrs["file"] = table.file
    evidence = Evidence(
        items=items,
        groups=table.groups.set_axis(items.index),
        answers=kept,
        bins=edges,
        predictions=predicted,
        model_answers=reading.model_answers(model_answers, predicted["model"]),
        conditions=reading.condition_names,
        trait=header_name(trait),
        group=reading.group_column(group),
        margin=margin,
        primary_model=primary,
        primary_contrast=primary_contrast,
        refusals=refusals,
        participants_by=participants_by,
        excluded=removed,
        has_people=table.has_people,
        simulated=main.simulated or (kept.empty and is_marked(marks, "simulated")),
        drawn=main.drawn or is_marked(marks, "drawn_faces"),
    )
    if primary and primary not in evidence.models:
        raise Refusal(f"There is no model “{primary}”. The models are: {', '.join(evidence.models) or 'none'}.")
    if audit:
        matched = reading.audit(
            evidence, audit, size=audit_size, seed=seed, pairs=audit_pairs, predictions=audit_predictions,
            answers=audit_answers,
        )  # fmt: skip
        evidence = replace(evidence, audit=matched)

    flow = {"Participants": kept["worker"].nunique(), "Answers read": len(kept)}
    if removed is not None:
        flow = {"Answers excluded, or rejected on the marketplace": len(removed)} | flow
        if len(removed):
            count = counted(len(removed), "answer")
            reading.notes.append(f"Excluded, or rejected on the marketplace, and not in the main figure: {count}.")
    context = Context(f"Which has the higher {trait_name(evidence)}?", notes=reading.notes, flow=flow)
    comparison = Comparison(analyse(evidence), context)
    if out is not None:
        comparison.write(out)
    return comparison
