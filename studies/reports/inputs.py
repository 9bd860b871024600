"""Evidence as the files that `pairlab report` reads, and the command that reads them."""

import shlex
from pathlib import Path

import pandas as pd

from studies.analysis.evidence import Evidence

FLAGS = {
    "answers": "--answers",
    "predictions": "--predictions",
    "excluded_answers": "--excluded-answers",
    "audit_pairs": "--audit-pairs",
    "audit_predictions": "--audit-predictions",
    "audit_answers": "--audit-answers",
}
# A group column with one of these names would be read back in another role.
RESERVED = ["file", "person", "split", "is_training", "simulated", "drawn_faces"]


def _long(predictions: pd.DataFrame) -> pd.DataFrame:
    rows = predictions.rename_axis("item").stack().dropna().rename_axis(["item", "model"])
    table = rows.reset_index(name="prediction")[["item", "prediction", "model"]]
    return table.sort_values("model", key=predictions.columns.get_indexer, kind="stable")


def input_tables(evidence: Evidence) -> dict[str, pd.DataFrame]:
    items, audit = evidence.items, evidence.audit
    labels = {"file": items.index.to_series(), evidence.trait: items["value"]}
    if evidence.has_people:
        labels["person"] = items["person"]
    if (items["split"] != "").any():
        labels["split"] = items["split"]
    groups = evidence.groups.drop(columns=[*RESERVED, evidence.trait], errors="ignore")
    tables = {
        "labels": pd.DataFrame(labels).join(groups),
        "answers": evidence.answers,
        "predictions": _long(evidence.predictions),
        "excluded_answers": evidence.excluded,
        "audit_pairs": audit.pairs if audit else None,
        "audit_predictions": _long(audit.predictions) if audit and audit.predictions is not None else None,
        "audit_answers": audit.answers if audit else None,
    }
    return {name: table for name, table in tables.items() if table is not None}


def report_command(evidence: Evidence, tables: dict[str, pd.DataFrame], folder: Path) -> str:
    words = ["pairlab", "report", str(folder / "labels.csv")]
    for name, flag in FLAGS.items():
        if name in tables and (name != "predictions" or evidence.models):
            words += [flag, str(folder / f"{name}.csv")]
    settings = {
        "--trait": evidence.trait,
        "--group": evidence.group or "none",
        "--bins": ",".join(repr(edge).removesuffix(".0") for edge in evidence.bins.edges),
        "--margin": repr(evidence.margin).removesuffix(".0"),
        "--audit": evidence.audit.column if evidence.audit else "",
    }
    for flag, value in settings.items():
        if value:
            words += [f"{flag}={value}"] if value.startswith("-") else [flag, value]
    return shlex.join([*words, "--out", str(folder / "again")])
