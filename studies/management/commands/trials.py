from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from pairlab.launcher import migrate
from studies.errors import Refusal
from studies.management.base import PairlabCommand
from studies.management.money import find_study
from studies.models import Action, Study
from studies.outputs import writing
from studies.phrases import counted
from studies.scoring import endpoints


class Command(PairlabCommand):
    help = "Export a study's exact trials and pictures, for a model that is run elsewhere. With no study, list them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("study", nargs="?", metavar="STUDY", help="its number, or the folder given to `run --out`")
        parser.add_argument("--out", type=Path, metavar="DIR")
        parser.add_argument("--consent", metavar="TEXT", default="", help="what lets the photos go to that model")

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        if options["study"] is None:
            for each in Study.objects.exclude(state=Study.State.DRAFT).filter(pilot_blocks=0).order_by("pk"):
                self.stdout.write(f"{each.pk}: {each}")
            return
        study = find_study(options["study"])
        if not (options["out"] and options["consent"].strip()):
            raise Refusal('Give --out DIR, and --consent "WHAT IN THE DATASET\'S CONSENT COVERS THAT MODEL".')
        with writing(options["out"], "trials") as staging:
            count = endpoints.export_trials(study, staging, options["consent"])
        Action.log("export", study, "trials")
        self.stdout.write(f"Wrote {counted(count, 'trial')} to {options['out'] / 'trials.csv'}, with their pictures.")
