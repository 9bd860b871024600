from typing import Any

from studies.management.drafts import DraftCommand
from studies.workflows.prepare import prepare
from studies.workflows.register import register


class Command(DraftCommand):
    help = "Build a study's pairs, and write its preregistration."

    def handle(self, *args: Any, **options: Any) -> None:
        study = self.study(options)
        prepare(study)
        registration = register(study)
        path = options["out"] / str(registration)
        path.write_bytes(registration.text.encode())
        self.stdout.write(
            f"Wrote {path}\nSHA-256: {registration.sha256}\nDeposit it with a registry before you launch."
        )
