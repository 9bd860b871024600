from typing import Any

from django.core.management.base import CommandParser

from studies.design.bins import Bins
from studies.design.folds import assign_folds, with_labels
from studies.design.planning import sitting_minutes
from studies.errors import Refusal
from studies.management.table_command import TableCommand
from studies.reports.plan import make_plan

UNSCORED_TRIALS = 7  # a study's usual practice and catch trials
LIMITS = {
    "per_cell": (1, 100_000),
    "answers_per_pair": (1, 100),
    "block_size": (1, 500),
    "blocks_per_person": (1, 1000),
    "seed": (0, 2**31),
    "margin": (0.1, 50),
    "hourly_pay": (0, 100_000),
    "fee": (0, 200),
}


class Command(TableCommand):
    help = "Forecast a design's precision, power and cost on a label table, and look for a cheaper one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--labels", default="", help="the groups to pair, such as female,male (all)")
        add("--per-cell", type=int, default=20, metavar="PAIRS", help="in each category and bin (20)")
        add("--answers-per-pair", type=int, default=3, metavar="N", help="(3)")
        add("--block-size", type=int, default=30, metavar="PAIRS", help="in one sitting (30)")
        add("--blocks-per-person", type=int, default=1, metavar="N", help="(1)")
        add("--seed", type=int, default=0)
        add("--margin", type=float, default=5, metavar="POINTS", help="for equivalence (5)")
        add("--precision", type=float, metavar="POINTS", help="wanted ± in a bin (what the design above gives)")
        add("--overall", action="store_true", help="aim for precision over all pairs, not in each bin")
        add("--hourly-pay", type=float, default=12, metavar="AMOUNT", help="in any currency (12)")
        add("--fee", type=float, default=100 / 3, metavar="PERCENT", help="of pay (33.3, Prolific's academic rate)")

    def handle(self, *args: Any, **options: Any) -> None:
        for name, (low, high) in LIMITS.items():
            if not low <= options[name] <= high:
                raise Refusal(f"--{name.replace('_', '-')} should be from {low:,} to {high:,}.")
        bins = Bins.parse(options["bins"])
        table, items = self.read_items(options)
        items = items.assign(fold=assign_folds(items, seed=options["seed"]))[~table.minors]
        minutes = sitting_minutes(options["block_size"] + UNSCORED_TRIALS)
        each = options["hourly_pay"] * minutes / 60 * (1 + options["fee"] / 100)
        settings = ["per_cell", "answers_per_pair", "block_size", "blocks_per_person", "seed", "margin"]
        plan = make_plan(
            with_labels(items, options["labels"]),
            bins,
            price=lambda sittings: f"{sittings * each:,.2f}",
            **{name: options[name] for name in [*settings, "precision", "overall"]},
        )
        self.stdout.write(plan.as_text())
        self.stdout.write(
            f"A sitting is {minutes} minutes, at {options['hourly_pay']:g} an hour plus {options['fee']:.3g}% in fees."
        )
