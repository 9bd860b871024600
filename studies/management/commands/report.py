from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from studies.analysis.results import analyse
from studies.management.table_command import TableCommand
from studies.reports import wording
from studies.reports.context import stamp
from studies.reports.files import gather
from studies.reports.writing import write_results

FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}


class Command(TableCommand):
    help = "Compare people with models, from a label table and files of answers and predictions."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--answers", required=True, help="worker,left,right,chosen; or an MTurk batch", **FILE)
        add("--predictions", help="item,prediction and optionally model", **FILE)
        add("--out", type=Path, required=True, metavar="DIR")
        add("--margin", type=float, default=5, metavar="POINTS", help="for equivalence (5)")
        add("--primary", metavar="MODEL", help="the primary model (the first in the file)")
        add("--excluded-answers", help="to give the results without exclusions too", **FILE)

        add = parser.add_argument_group("answers in other columns, such as an MTurk batch").add_argument
        add("--columns", action="append", metavar="LEFT,RIGHT,CHOICE", help="once for each pair in a row")
        add("--choices", default="left,right", metavar="LEFT,RIGHT[,NONE]", help="words for the sides")

        add = parser.add_argument_group("bias audit").add_argument
        add("--audit", metavar="COLUMN", help="the group column to audit")
        add("--audit-size", type=int, default=2000, metavar="PAIRS", help="for each group (2000)")
        add("--seed", type=int, default=0, help="for matching the pairs (0)")
        add("--audit-pairs", help="item_a,item_b: pairs that are already matched", **FILE)
        add("--audit-predictions", help="cross-fitted over all rows", **FILE)
        add("--audit-answers", help="people's answers to --audit-pairs", **FILE)

    def handle(self, *args: Any, **options: Any) -> None:
        evidence, context = gather(self.read_items(options)[0], options)
        results = analyse(evidence)
        write_results(results, context, options["out"])
        findings = [line for finding in wording.findings(results) for line in finding]
        lines = [stamp(evidence, context).upper(), *findings, *wording.notes(results, context)]
        self.stdout.write("\n".join([*filter(None, lines), f"Wrote {options['out'] / 'report.html'}"]))
