from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd
from django.core.management.base import CommandParser

from studies.datasets.table import Columns, Table, read_table
from studies.design.bins import PAPER_BINS
from studies.management.base import PairlabCommand

COLUMN_OPTIONS = [field.name for field in fields(Columns)]


class TableCommand(PairlabCommand):
    """A command that reads a label table, and needs no photos or database."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("table", type=Path, metavar="TABLE")
        parser.add_argument("--trait", default="bmi", help="the number known for each photo (bmi)")
        parser.add_argument("--group", help="the column behind the categories (gender, if there is one), or none")
        parser.add_argument(
            "--bins", default=PAPER_BINS, help=f"LOW:HIGH:STEP, or edges such as 0,2,5,10 ({PAPER_BINS})"
        )
        columns = parser.add_argument_group("columns and units, where the table does not make them plain")
        for name in COLUMN_OPTIONS:
            columns.add_argument(f"--{name.replace('_', '-')}", metavar="UNIT" if "unit" in name else "COLUMN")

    def read_items(self, options: dict[str, Any]) -> tuple[Table, pd.DataFrame]:
        """The table, and its rows with their group. Says how it was read and what was left out."""
        columns = {name: options[name] for name in COLUMN_OPTIONS if options[name]}
        table = read_table(options["table"], trait=options["trait"], **columns)
        items = table.rows.assign(group=table.group_labels(options["group"]))
        self.explain_reading(table.notes, table.left_out[["row", "reason"]].to_numpy().tolist())
        if 0 < (unlabelled := (items["group"] == "").sum()) < len(items):
            self.stdout.write(f"{unlabelled:,} rows have no group label, so they are in no category.")
        return table, items
