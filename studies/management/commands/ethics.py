from itertools import chain, count
from typing import Any

from studies.management.drafts import DraftCommand
from studies.reports.ethics import ethics_pack


class Command(DraftCommand):
    help = "Write a study's ethics pack, to edit and print."

    def handle(self, *args: Any, **options: Any) -> None:
        pack = ethics_pack(self.study(options))
        # An earlier pack may have been edited.
        names = chain(["ethics.html"], (f"ethics-{number}.html" for number in count(2)))
        paths = (options["out"] / name for name in names)
        path = next(path for path in paths if not path.exists())
        path.write_text(pack, encoding="utf-8")
        self.stdout.write(f"Wrote {path}. The passages marked in yellow are yours to supply.")
