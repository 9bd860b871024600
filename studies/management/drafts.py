"""What the commands that come before a launch share with `run`."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from pairlab.launcher import migrate
from studies.config import study_file
from studies.lifecycle.runs import study_for
from studies.management.base import PairlabCommand
from studies.models import Study


class DraftCommand(PairlabCommand):
    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="STUDY.toml")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder that `run` will use")

    def study(self, options: dict[str, Any]) -> Study:
        path, out = options["file"], options["out"]
        file = study_file.load(path)
        migrate()
        return study_for(file, path.parent, out, simulated=False, progress=lambda *_: None, say=self.stdout.write)
