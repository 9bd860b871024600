from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from studies.analysis.results import analyse
from studies.design.bins import PAPER_BINS
from studies.management.base import PairlabCommand
from studies.reports import wording
from studies.reports.context import stamp
from studies.reports.files import gather
from studies.reports.writing import write_results


class Command(PairlabCommand):
    help = "Compare people with models, from a label table and files of answers and predictions."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add = parser.add_argument
        add("table", type=Path, metavar="TABLE", help="the label table")
        add(
            "--answers",
            type=Path,
            required=True,
            metavar="FILE",
            help="worker,left,right,chosen; or an MTurk batch",
        )
        add("--predictions", type=Path, metavar="FILE", help="item,prediction and optionally model")
        add("--out", type=Path, required=True, metavar="DIR")
        add("--trait", default="bmi", help="the table's column of true values (default: bmi)")
        add(
            "--group",
            metavar="COLUMN",
            help="makes the categories (default: gender, if there is one); none pools all",
        )
        add("--bins", default=PAPER_BINS, help=f"LOW:HIGH:STEP or a list of edges (default: {PAPER_BINS})")
        add(
            "--person",
            default="",
            metavar="COLUMN",
            help="says who is pictured (default: person); or consecutive-rows",
        )
        add("--margin", type=float, default=5, metavar="POINTS", help="for equivalence (default: 5)")
        add("--primary", metavar="MODEL", help="the primary model (default: the first in the file)")
        add("--excluded-answers", type=Path, metavar="FILE", help="to report without the exclusions too")

        add = parser.add_argument_group("answers in other columns, such as an MTurk batch").add_argument
        add(
            "--columns",
            action="append",
            metavar="LEFT,RIGHT,CHOICE",
            help="repeat it if a row holds several pairs",
        )
        add(
            "--choices",
            default="left,right",
            metavar="LEFT,RIGHT[,NONE…]",
            help="the words in the choice column",
        )

        add = parser.add_argument_group("bias audit").add_argument
        add("--audit", metavar="COLUMN", help="the group column to audit")
        add("--audit-size", type=int, default=2000, metavar="PAIRS", help="for each group (default: 2000)")
        add("--seed", type=int, default=0, help="for matching the pairs (default: 0)")
        add("--audit-pairs", type=Path, metavar="FILE", help="item_a,item_b: pairs that are already matched")
        add("--audit-predictions", type=Path, metavar="FILE", help="cross-fitted over all rows")
        add("--audit-answers", type=Path, metavar="FILE", help="people's answers to --audit-pairs")

    def handle(self, *args: Any, **options: Any) -> None:
        evidence, context, remarks = gather(options)
        results = analyse(evidence)
        write_results(results, context, options["out"])
        lines = [stamp(evidence, context).upper(), *remarks]
        lines += [line for finding in wording.findings(results) for line in finding]
        lines += [*wording.notes(results, context), f"Wrote {options['out'] / 'report.html'}"]
        self.stdout.write("\n".join(filter(None, lines)))
