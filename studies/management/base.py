from argparse import SUPPRESS
from collections.abc import Sequence
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from studies.errors import Refusal
from studies.phrases import reading_remarks

DJANGO_OPTIONS = {"version", "verbosity", "settings", "pythonpath", "traceback", "no_color", "force_color"}


class PairlabCommand(BaseCommand):
    """A command whose refusals end in a message and a non-zero exit, not a traceback."""

    requires_system_checks: list[str] = []

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        parser = super().create_parser(prog_name, subcommand, **kwargs)
        for action in parser._actions:
            if action.dest in DJANGO_OPTIONS:
                action.help = SUPPRESS
        return parser

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            return super().execute(*args, **options)
        except (Refusal, OSError) as error:
            raise CommandError(error) from error

    def explain_reading(self, notes: Sequence[str], left_out: Sequence[Sequence[object]]) -> None:
        for line in reading_remarks(notes, left_out):
            self.stdout.write(line)
