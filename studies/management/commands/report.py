from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from pairlab.api.comparing import compare
from studies.analysis.contrasts import Kind
from studies.management.table_command import FILE, TableCommand


class Command(TableCommand):
    help = "Compare people with models, from a label table and files of answers and predictions."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--answers", required=True, help="worker,left,right,chosen; a tool's export; or a folder of them", **FILE)
        add("--predictions", help="item,prediction and optionally model", **FILE)
        add("--model-answers", help="model,left,right,chosen, from models that answer pairs", **FILE)
        add("--excluded-answers", help="to give the results without exclusions too", **FILE)
        add("--out", type=Path, required=True, metavar="DIR")

        add = parser.add_argument_group("the analysis, to be chosen before any result is seen").add_argument
        add("--margin", type=float, metavar="POINTS", help="for equivalence (5)")
        add("--primary", metavar="MODEL", help="the primary model (the first in the file)")
        add("--primary-contrast", metavar="KIND[:NAMES]", help=f"{', '.join(Kind)} or none (the first that applies)")
        add("--condition", action="append", metavar="NAME", help="put this one first; repeat to order them all")
        add("--participants-by", metavar="COLUMN", help="compare groups of participants, by a column of the answers")
        add("--refusals", metavar="RULE", help="a model's refusal counts as half, wrong or left-out (half)")

        add = parser.add_argument_group("answers in other columns, as jsPsych or MTurk write them").add_argument
        add("--worker", metavar="COLUMN", help="the column that tells participants apart")
        add("--columns", action="append", metavar="LEFT,RIGHT,CHOICE", help="once for each pair in a row")
        add("--choices", metavar="LEFT,RIGHT[,NONE]", help="words for the sides (left,right)")

        add = parser.add_argument_group("bias audit").add_argument
        add("--audit", metavar="COLUMN", help="the group column to audit")
        add("--audit-size", type=int, metavar="PAIRS", help="for each group (2000)")
        add("--seed", type=int, help="for matching the pairs (0)")
        add("--audit-pairs", help="item_a,item_b: pairs that are already matched", **FILE)
        add("--audit-predictions", help="cross-fitted over all rows", **FILE)
        add("--audit-answers", help="people's answers to --audit-pairs", **FILE)

    def handle(self, *args: Any, **options: Any) -> None:
        comparison = compare(options["table"], **self.keywords(options))
        self.stdout.write(f"{comparison}\nWrote {options['out'] / 'report.html'}")
