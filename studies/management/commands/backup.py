from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from studies.management.base import PairlabCommand
from studies.operations.backups import write_backup
from studies.operations.identity import site_id


class Command(PairlabCommand):
    help = "Copy the database and the photos to one file. Studies go on collecting meanwhile."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE.zip")

    def handle(self, *args: Any, **options: Any) -> None:
        write_backup(options["file"], site_id())
        self.stdout.write(
            f"Wrote {options['file']}. It holds photos and marketplace ids, unencrypted: keep it private.\n"
            "It does not hold the secret key, which unlocks marketplace credentials: keep that separately."
        )
