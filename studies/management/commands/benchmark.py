from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from studies.classifiers import benchmarks, from_file, labels
from studies.config import benchmark_file
from studies.management.running import SiteCommand
from studies.models import Benchmark
from studies.outputs import writing
from studies.reports import benchmark as report
from studies.scoring import checkpoints


class Command(SiteCommand):
    help = "Train and test networks on a dataset's categorical column, and keep totals only. Run it again to resume."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="BENCHMARK.toml")
        parser.add_argument("--out", type=Path, required=True, metavar="DIR")
        super().add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        benchmarks.require_enabled()
        path, out = options["file"], options["out"]
        file = benchmark_file.load(path)
        out.mkdir(parents=True, exist_ok=True)
        with self.site(options):
            with self.bar("Importing photos") as show:
                benchmark = from_file.benchmark_for(file, path.parent, show)
            for dataset in labels.datasets_of(benchmark):
                self.explain_reading([], list(dataset.left_out.values_list("row", "reason")))
            benchmarks.start(benchmark)
            try:
                self.wait_for("Training", lambda: benchmarks.status(benchmark))
            finally:
                checkpoints.forget_ended()  # The workers end with this command, perhaps before they have.
                self.write(benchmark, out)

    def write(self, benchmark: Benchmark, out: Path) -> None:
        """Report on the models that have been tested, even if another has failed."""
        benchmark.refresh_from_db()
        if not (tested := list(benchmark.classifiers.filter(totals__isnull=False))):
            return
        with writing(out, "benchmark") as staging:
            for name, content in report.files(benchmark).items():
                (staging / name).write_bytes(content)
        for reason, count in benchmark.counts["left_out"].items():
            self.say(f"Photos left out because {reason.lower()}: {count:,}.")
        for row in report.summary(tested).to_dict("records"):
            self.say(f"{row['model']}: {row['accuracy']:.2%} of {row['test_photos']:,} photos ({row['description']})")
        self.say(f"Report{' (drawn faces)' * benchmark.drawn}: {out.resolve() / report.PAGE}")
