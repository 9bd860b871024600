"""Evidence as the files that `pairlab report` reads, and the command that reads them."""

import shlex
from pathlib import Path

import pandas as pd

from studies.analysis.evidence import Evidence
from studies.reports.context import exported

FILES = [
    "answers",
    "predictions",
    "model_answers",
    "excluded_answers",
    "audit_pairs",
    "audit_predictions",
    "audit_answers",
]
# A group column with one of these names would be read back in another role.
RESERVED = ["file", "person", "split", "is_training", "simulated", "drawn_faces"]


def input_tables(evidence: Evidence) -> dict[str, pd.DataFrame]:
    items, audit = evidence.items, evidence.audit
    labels = {"file": items.index.to_series(), evidence.trait: items["value"]}
    if evidence.has_people:
        labels["person"] = items["person"]
    if (items["split"] != "").any():
        labels["split"] = items["split"]
    groups = evidence.groups.drop(columns=[*RESERVED, evidence.trait], errors="ignore")
    tables = {
        "answers": evidence.answers,
        "predictions": evidence.predictions,
        "model_answers": evidence.model_answers if evidence.answering_models else None,
        "excluded_answers": evidence.excluded,
        "audit_pairs": audit and audit.pairs,
        "audit_predictions": audit and audit.predictions,
        "audit_answers": audit and audit.answers,
    }
    given = {name: exported(table, evidence) for name, table in tables.items() if table is not None}
    return {"labels": pd.DataFrame(labels).join(groups), **given}


def report_command(evidence: Evidence, tables: dict[str, pd.DataFrame], folder: Path) -> str:
    words = ["pairlab", "report", str(folder / "labels.csv")]
    for name in FILES:
        if name in tables and (name != "predictions" or len(evidence.predictions)):
            words += [f"--{name.replace('_', '-')}", str(folder / f"{name}.csv")]
    settings = [
        ("--trait", evidence.trait),
        ("--person", "" if evidence.has_people else "none"),
        ("--group", evidence.group or "none"),
        ("--bins", ",".join(repr(edge).removesuffix(".0") for edge in evidence.bins.edges)),
        ("--margin", repr(evidence.margin).removesuffix(".0")),
        *(("--condition", name) for name in evidence.conditions if len(evidence.conditions) > 1),
        ("--primary", evidence.models[0] if len(evidence.models) > 1 else ""),
        ("--primary-contrast", evidence.primary_contrast),
        ("--refusals", evidence.refusals if evidence.answering_models else ""),
        ("--participants-by", "participant_group" if evidence.participants_by else ""),
        ("--audit", evidence.audit.column if evidence.audit else ""),
    ]
    for flag, value in settings:
        if value:
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return shlex.join([*words, "--out", str(folder / "again")])
