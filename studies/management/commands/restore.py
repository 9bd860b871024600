from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from pairlab.launcher import migrate
from studies.management.base import PairlabCommand
from studies.operations.restore import restore


class Command(PairlabCommand):
    help = "Fill an empty installation, on SQLite or PostgreSQL, from a backup."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.zip")
        parser.add_argument(
            "--moved",
            action="store_true",
            help="the old site was stopped before this backup, and nobody was paid since",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        self.stdout.write("\n".join(restore(options["file"], moved=options["moved"])))
