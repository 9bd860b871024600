from typing import Any

from django.core.management.base import CommandParser

from pairlab.logs import PRIVATE
from studies.errors import Refusal
from studies.management.base import PairlabCommand
from studies.operations.doctor import SERVICES, Check, study_checks


class Command(PairlabCommand):
    help = "Name whatever would break a launch."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--only", choices=SERVICES, help="one check, as a container's health check runs it")

    def handle(self, *args: Any, **options: Any) -> None:
        only = options["only"]
        failed = self.run({only: SERVICES[only]} if only else SERVICES)
        if not only and "database" not in failed:
            failed += self.run(study_checks())
        if failed:
            raise Refusal(f"Fix before launching: {', '.join(failed)}.")

    def run(self, checks: dict[str, Check]) -> list[str]:
        failed = []
        for name, check in checks.items():
            try:
                self.stdout.write(f"ok    {name}: {check()}")
            except Exception as error:  # Each service's client has errors of its own.
                cause = PRIVATE.sub("[private]", " ".join(str(error).split()))
                self.stdout.write(f"FAULT {name}: {cause}")
                failed.append(name)
        return failed
