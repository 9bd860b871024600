from typing import Any

from django.core.management.base import CommandParser

from pairlab.api.pairing import pairs
from studies.design.folds import FOLDS
from studies.management.table_command import FILE, TableCommand


class Command(TableCommand):
    help = "Build balanced pairs from a label table."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--out", required=True, **FILE)
        self.add_pair_arguments(parser)
        parser.add_argument(
            "--folds",
            type=int,
            help=f"without a split, pairs stay inside one of {FOLDS} folds; 1 suits a model trained on other people",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        built = pairs(options["table"], **self.keywords(options))
        uses = built[["item_a", "item_b"]].stack().value_counts()
        self.stdout.write(
            f"Wrote {len(built):,} pairs to {options['out']}. "
            f"They show {len(uses):,} photos, none more than {uses.max()} times."
        )
