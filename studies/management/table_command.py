from dataclasses import fields
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from studies.datasets.columns import Columns
from studies.design.bins import PAPER_BINS
from studies.management.base import PairlabCommand

FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}


class TableCommand(PairlabCommand):
    """A command that passes a label table and its options to a function of the Python API, whose defaults apply."""

    def add_arguments(self, parser: CommandParser) -> None:
        self.djangos = {action.dest for action in parser._actions} | {"skip_checks", "stdout", "stderr"}
        parser.add_argument("table", type=Path, metavar="TABLE")
        parser.add_argument("--trait", help="the number known for each photo (bmi)")
        parser.add_argument("--group", help="the column behind the categories (gender or sex, if there), or none")
        parser.add_argument("--bins", help=f"LOW:HIGH:STEP, or edges such as 0,2,5,10 ({PAPER_BINS})")
        columns = parser.add_argument_group("the sheet, columns and units, where the table does not make them plain")
        for field in fields(Columns):
            kind = "NAME" if field.name == "sheet" else "UNIT" if "unit" in field.name else "COLUMN"
            columns.add_argument(f"--{field.name.replace('_', '-')}", metavar=kind)

    def add_pair_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--per-cell", type=int, metavar="PAIRS", help="in each category and bin (20)")
        add("--seed", type=int, help="another number draws other pairs (0)")
        add("--labels", help="pair only these groups, such as female,male (all)")
        add("--match", metavar="COLUMNS", help="hold these equal within each pair, such as expression")
        add("--file", help="item_a,item_b: your own pairs, in place of drawn ones", **FILE)

    def keywords(self, options: dict[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in options.items() if value is not None}
        return {name: given[name] for name in given.keys() - self.djangos - {"table"}} | {"say": self.stdout.write}
