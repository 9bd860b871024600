"""The replication archive. It is for sharing, so pictured people and their files get pseudonyms."""

import io
import tomllib
import zipfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from studies.analysis.evidence import Evidence
from studies.reports.context import Context, stamp, stamped
from studies.reports.inputs import input_tables, report_command
from studies.reports.page import TEMPLATES
from studies.spreadsheets import stream_csv

ITEM_COLUMNS = {"file", "item", "item_a", "item_b", "left", "right", "chosen"}
PERSON_COLUMNS = {"person", "left_person", "right_person"}


def _pseudonyms(names: Iterable[str], prefix: str) -> dict[str, str]:
    """Numbered at random, with no seed that would let anyone undo it."""
    distinct = list(dict.fromkeys(names))
    numbers = np.random.default_rng().permutation(len(distinct)) + 1
    return {name: f"{prefix}{number:06}" for name, number in zip(distinct, numbers.tolist(), strict=True)}


def _dictionary(tables: dict[str, pd.DataFrame], evidence: Evidence) -> pd.DataFrame:
    meanings = tomllib.loads(TEMPLATES.get_template("report/dictionary.toml").render())
    rows = []
    for name, table in tables.items():
        known = meanings["any"] | meanings.get(name.removeprefix("results/"), {})
        for column in table:
            if name == "labels" and column == evidence.trait:
                meaning = meanings["yours"]["trait"]
            elif name == "labels" and column not in known:
                meaning = meanings["yours"]["group"]
            else:
                meaning = meanings["yours"]["about"] if column.startswith("about: ") else known[column]
            rows.append((f"{name}.csv", column, meaning))
    return pd.DataFrame(rows, columns=["file", "column", "meaning"])


def write_archive(
    evidence: Evidence, context: Context, results: dict[str, pd.DataFrame], page: str, path: Path
) -> None:
    # Columns that the analysis does not use may hold names or addresses.
    used = [
        column for column in evidence.groups if column in (evidence.group, evidence.audit and evidence.audit.column)
    ]
    data = input_tables(replace(evidence, groups=evidence.groups[used]))
    command = report_command(evidence, data, Path())
    if context.trials is not None:
        data["trials"] = context.trials.drop(columns=list(context.free_text))

    items = _pseudonyms(evidence.items.index.tolist(), "photo")
    people = _pseudonyms(evidence.items["person"].tolist(), "person")
    tables = {}
    for name, table in data.items():
        private = ({"file", "person"} if name == "labels" else ITEM_COLUMNS | PERSON_COLUMNS) & set(table)
        table = table.assign(**{c: table[c].map(people if c in PERSON_COLUMNS else items) for c in private})
        # The order of the original table would give the names away.
        if name == "labels":
            table = table.sort_values("file")
        elif "prediction" in table:
            table = table.assign(order=pd.factorize(table["model"])[0]).sort_values(["order", "item"], kind="stable")
            table = table.drop(columns="order")
        tables[name] = stamped(table, evidence)
    # The pairs' balance is on columns that the archive leaves out.
    tables |= {f"results/{name}": table for name, table in results.items() if name != "balance"}
    tables["dictionary"] = stamped(_dictionary(tables, evidence), evidence)

    readme = TEMPLATES.get_template("report/archive.txt")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(
            "README.txt", readme.render(title=context.title, stamp=stamp(evidence, context), command=command)
        )
        archive.writestr("results/report.html", page)
        for name, table in tables.items():
            with io.TextIOWrapper(archive.open(f"{name}.csv", "w"), "utf-8", newline="") as file:
                stream_csv(table, file)
