"""What the recruiting and payment commands share."""

from argparse import ArgumentParser, ArgumentTypeError
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from pairlab.launcher import migrate
from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import pay
from studies.lifecycle.run_folders import follow
from studies.management.base import PairlabCommand
from studies.models import Study
from studies.recruiting.lists import Table


def amount(text: str) -> Decimal:
    try:
        return Decimal(text)
    except InvalidOperation:
        raise ArgumentTypeError(f"write an amount like 0.50, not “{text}”") from None


def find_study(name: str) -> Study:
    study = follow(Path(name))
    if not study and name.isdecimal():
        study = Study.objects.filter(pk=int(name)).first()
    if not study:
        known = "".join(f"\n  {one.pk}  {one}" for one in Study.objects.order_by("pk"))
        raise Refusal(f"No study has the number or the --out folder “{name}”.{known}")
    return study


class StudyCommand(PairlabCommand):
    """`pairlab COMMAND STUDY ACTION`, where each action is a method."""

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("study", metavar="STUDY", help="its number, or the folder given to `run --out`")
        self._actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(self, name: str, help: str) -> ArgumentParser:
        return self._actions.add_parser(name, help=help, description=help)

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        self.study, self.options = find_study(options["study"]), options
        self.recruitment = recruiting.current(self.study)
        getattr(self, options["action"].replace("-", "_"))()

    def write_table(self, table: Table) -> None:
        self.stdout.write(pay.export(self.study, table), ending="")
