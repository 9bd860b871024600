from pathlib import Path
from typing import Any

import pandas as pd
from django.core.management.base import CommandParser

from studies.design.bins import Bins
from studies.design.folds import FOLDS, assign_folds, with_labels
from studies.design.pairs import build_pairs
from studies.errors import Refusal
from studies.management.table_command import TableCommand
from studies.spreadsheets import write_csv


class Command(TableCommand):
    help = "Build balanced pairs from a label table."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--out", type=Path, required=True, metavar="FILE")
        parser.add_argument("--per-cell", type=int, default=20, help="pairs per category and bin (20)")
        parser.add_argument("--seed", type=int, default=0)
        parser.add_argument("--labels", default="", help="pair only these groups, such as female,male")
        parser.add_argument(
            "--folds",
            type=int,
            default=FOLDS,
            help=f"without a split, pairs stay inside one of {FOLDS} folds; 1 suits a model trained on other people",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        out, seed = options["out"], options["seed"]
        if seed < 0 or not 1 <= options["folds"] <= 100:
            raise Refusal("--seed cannot be negative, and --folds runs from 1 to 100.")
        if out.resolve() == options["table"].resolve():
            raise Refusal("--out names the table itself, which would be overwritten.")
        bins = Bins.parse(options["bins"])
        table, items = self.read_items(options)
        items["fold"] = assign_folds(items, seed=seed, folds=options["folds"])
        if table.minors.any():
            self.stdout.write(f"Left out {table.minors.sum():,} photos of people under 18.")
        pairs = build_pairs(with_labels(items[~table.minors], options["labels"]), bins, options["per_cell"], seed)

        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(pairs.drop(columns="fold") if table.has_split else pairs, out)
        uses = pd.concat([pairs["item_a"], pairs["item_b"]]).value_counts()
        self.stdout.write(
            f"Wrote {len(pairs):,} pairs to {out}. They show {len(uses):,} photos, none more than {uses.max()} times."
        )
