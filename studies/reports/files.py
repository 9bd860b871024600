"""Evidence from the files and options given to `pairlab report`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from studies.analysis.evidence import HUMANS, AuditEvidence, Evidence
from studies.analysis.regression import held_out
from studies.datasets.answers import SIDES, is_marked, read_answers, read_pairs
from studies.datasets.predictions import Names, read_predictions
from studies.datasets.sheets import header_name
from studies.datasets.table import Table
from studies.design.bins import Bins
from studies.design.matched import MIN_PEOPLE, matched_pairs
from studies.errors import Refusal
from studies.phrases import counted
from studies.reports.context import Context, trait_name


def _split(text: str) -> list[str]:
    return [header_name(word) for word in text.split(",")]


def _check(options: dict[str, Any]) -> None:
    words = _split(options["choices"])
    for wrong, message in [
        (not 0 < options["margin"] <= 50, "--margin is in points: above 0 and at most 50."),
        (not 2 <= options["audit_size"] <= 100_000, "--audit-size should be from 2 to 100,000."),
        (options["seed"] < 0, "--seed should be 0 or more."),
        (
            len(words) < 2 or len(set(words)) < len(words),
            "--choices needs a word for left and another for right.",
        ),
        (
            any(len(_split(three)) != 3 for three in options["columns"] or []),
            "--columns takes three names: the left item's column, the right item's, and the choice's.",
        ),
        (
            not options["audit"] and any(options[f"audit_{name}"] for name in ("pairs", "predictions", "answers")),
            "Name the column to audit with --audit.",
        ),
        (options["audit_answers"] and not options["audit_pairs"], "--audit-answers needs --audit-pairs."),
        (
            options["audit"]
            and not any(options[name] for name in ("predictions", "audit_predictions", "audit_answers")),
            "An audit needs --predictions or --audit-answers.",
        ),
    ]:
        if wrong:
            raise Refusal(message)


def _column(table: Table, name: str | None) -> str:
    labels = table.group_labels(name)
    return str(labels.name or "")


def _number_workers(tables: list[pd.DataFrame | None]) -> list[Any]:
    """Marketplace ids go no further than this."""
    ids = dict.fromkeys(worker for table in tables if table is not None for worker in table["worker"].unique())
    numbers = {worker: f"w{number:04}" for number, worker in enumerate(ids, 1)}
    return [None if table is None else table.assign(worker=table["worker"].map(numbers)) for table in tables]


def _audit(options: dict[str, Any], evidence: Evidence, column: str, names: Names, notes: list[str]) -> AuditEvidence:
    if not column:
        raise Refusal("--audit needs a group column of the table.")
    path = options["audit_predictions"]
    crossed = read_predictions(path, names)[0] if path else None
    if options["audit_pairs"]:
        return AuditEvidence(column, read_pairs(options["audit_pairs"], names), crossed)
    usable = held_out(evidence.items, evidence.predictions) if crossed is None else crossed.dropna()
    items = evidence.items.assign(group=evidence.groups[column], fold=evidence.items.index.isin(usable.index) - 1)
    people = items[items["fold"] == 0].groupby("group")["person"].nunique().reindex(items["group"].unique())
    if (items["fold"] < 0).any() and not (people.drop("", errors="ignore") >= MIN_PEOPLE).all():
        notes.append(
            f"Some audited group has fewer than {MIN_PEOPLE} people with held-out predictions. Predictions "
            "cross-fitted over all rows (--audit-predictions) would make the audit more telling."
        )
    pairs = matched_pairs(items.reset_index(), options["audit_size"], options["seed"])
    return AuditEvidence(column, pairs, crossed, wanted=options["audit_size"])


def gather(table: Table, options: dict[str, Any]) -> tuple[Evidence, Context]:
    _check(options)
    bins, notes = Bins.parse(options["bins"]), []
    names = Names(table.file, table.rows["item"].tolist() + table.left_out["item"].tolist())
    if len(table.left_out):
        notes.append(f"Left out of the label table for want of a usable value: {counted(len(table.left_out), 'row')}.")

    columns = [_split(three) for three in options["columns"] or []] or [list(SIDES)]
    main = read_answers(options["answers"], names, columns, _split(options["choices"]))

    def further(path: Path | None) -> pd.DataFrame | None:
        if not path:
            return None
        more = read_answers(path, names)
        if len(more.kept) and len(main.kept) and more.simulated != main.simulated:
            raise Refusal(f"Only one of {options['answers'].name} and {path.name} is simulated, and they never pool.")
        return more.kept

    removed = [rows for rows in (main.rejected, further(options["excluded_answers"])) if rows is not None]
    answers, excluded, audit_answers = _number_workers(
        [main.kept, pd.concat(removed) if removed else None, further(options["audit_answers"])]
    )
    flow = {"Participants": answers["worker"].nunique(), "Answers read": len(answers)}
    if excluded is not None:
        flow = {"Answers excluded, or rejected on MTurk": len(excluded)} | flow
        if len(excluded):
            notes.append(
                f"Excluded, or rejected on MTurk, and not in the main figure: {counted(len(excluded), 'answer')}."
            )

    items = table.rows.set_index("item")
    predictions = pd.DataFrame(index=items.index)
    if options["predictions"]:
        predictions, strangers = read_predictions(options["predictions"], names)
        if HUMANS in predictions.columns.str.lower():
            raise Refusal(f"{options['predictions'].name}: a model cannot be called “{HUMANS}”.")
        if strangers:
            notes.append(f"Ignored, since the table does not list the item: {counted(strangers, 'prediction')}.")
    if primary := options["primary"]:
        if primary not in predictions:
            raise Refusal(f"There is no model “{primary}”. The models are: {', '.join(predictions) or 'none'}.")
        predictions = predictions[[primary, *predictions.columns.drop(primary)]]

    groups = table.groups.copy()
    groups.attrs["file"] = table.file
    evidence = Evidence(
        items=items,
        groups=table.groups.set_axis(items.index),
        answers=answers,
        predictions=predictions,
        bins=bins,
        trait=header_name(options["trait"]),
        group=_column(table, options["group"]),
        margin=options["margin"],
        excluded=excluded,
        has_people=table.has_people,
        simulated=main.simulated or (answers.empty and is_marked(groups, "simulated")),
        drawn=main.drawn or is_marked(groups, "drawn_faces"),
    )
    if options["audit"]:
        audit = _audit(options, evidence, _column(table, options["audit"]), names, notes)
        evidence = replace(evidence, audit=replace(audit, answers=audit_answers))
    title = f"Which has the higher {trait_name(evidence)}?"
    return evidence, Context(title, notes=notes, flow=flow)
