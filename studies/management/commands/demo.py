from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from studies import recruiting
from studies.datasets.importing import import_dataset
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.management.running import SiteCommand
from studies.models import Dataset, Pair, Study
from studies.rehearsal.faces import draw_dataset
from studies.rehearsal.rehearse import rehearse
from studies.scoring import control as scoring

TEST_PEOPLE = 419  # as in the paper
TRAINING_PEOPLE = 400
DATASET = "Drawn faces"


class Command(SiteCommand):
    help = "Rehearse the paper's study on drawn faces, then leave the site up."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--out", type=Path, metavar="DIR", help="for the report (demo/ in the data folder)")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        with self.site(options) as site:
            dataset = Dataset.objects.filter(name=DATASET, drawn=True, saved=True).first() or self.draw()
            rehearsal, _ = Study.objects.get_or_create(name="The paper's study", dataset=dataset, simulated=True)
            if not rehearsal.launched:
                recruiting.configure(rehearsal, {"route": "mturk", "reward": 1})
            prepare(rehearsal)
            scoring.start(rehearsal)
            self.say(f"Built {rehearsal.pairs.filter(kind=Pair.Kind.SCORED).count()} pairs.")
            with self.bar("Simulated sittings") as show:
                rehearse(rehearsal, show)
            self.report(rehearsal, options["out"] or settings.PAIRLAB_HOME / "demo")

            yours, _ = Study.objects.get_or_create(name="Try it yourself", dataset=dataset, simulated=False)
            prepare(yours)
            if not yours.launched:
                launch.launch(yours)
            self.say(f"\nAnswer a study yourself: {recruiting.task_url(yours)}\nAdmin: {site.admin_url}")
            self.say(self.new_login("demo"))
            self.stay_up(site)

    def draw(self) -> Dataset:
        self.say("Drawing faces.")
        with TemporaryDirectory() as folder, self.bar("Importing photos") as show:
            table = draw_dataset(Path(folder), TEST_PEOPLE + TRAINING_PEOPLE, test_people=TEST_PEOPLE)
            basis = "Drawn by Pairlab, with made-up values. They show nobody."
            return import_dataset(table, name=DATASET, basis=basis, drawn=True, progress=show)
