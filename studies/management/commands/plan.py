from typing import Any

from django.core.management.base import CommandParser

from pairlab.api.planning import plan
from studies.analysis.contrasts import Kind
from studies.management.table_command import TableCommand


class Command(TableCommand):
    help = "Forecast a design's precision, power and cost on a label table, and look for a cheaper one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        self.add_pair_arguments(parser)
        add = parser.add_argument
        add("--answers-per-pair", type=int, metavar="N", help="in each condition (3)")
        add("--block-size", type=int, metavar="PAIRS", help="in one sitting (30)")
        add("--blocks-per-person", type=int, metavar="N", help="(1)")
        add("--conditions", type=int, metavar="N", help="(1)")
        add("--primary-contrast", metavar="KIND", help=f"the one to plan for: {', '.join(Kind)} (the first)")
        add("--margin", type=float, metavar="POINTS", help="for equivalence (5)")
        add("--precision", type=float, metavar="POINTS", help="wanted ± in a bin (what the design above gives)")
        add("--overall", action="store_true", help="aim for precision over all pairs, not in each bin")
        add("--hourly-pay", type=float, metavar="AMOUNT", help="in any currency (12)")
        add("--fee", type=float, metavar="PERCENT", help="of pay (33.3, Prolific's academic rate)")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(plan(options["table"], **self.keywords(options)).attrs["text"])
