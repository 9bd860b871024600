from typing import Any

from studies.lifecycle.prepare import prepare
from studies.lifecycle.register import register
from studies.management.drafts import DraftCommand
from studies.outputs import writing


class Command(DraftCommand):
    help = "Build a study's pairs, and write its preregistration."

    def handle(self, *args: Any, **options: Any) -> None:
        study = self.study(options)
        prepare(study)
        registration = register(study)
        path = options["out"] / str(registration)
        with writing(options["out"]) as staging:
            (staging / path.name).write_bytes(registration.text.encode())
        self.stdout.write(
            f"Wrote {path}\nSHA-256: {registration.sha256}\nDeposit it with a registry before you launch."
        )
