from itertools import count
from typing import Any

from studies.management.drafts import DraftCommand
from studies.reports.ethics import ethics_pack


class Command(DraftCommand):
    help = "Write a study's ethics pack, to edit and print."

    def handle(self, *args: Any, **options: Any) -> None:
        pack = ethics_pack(self.study(options))
        # An earlier pack may have been edited.
        paths = (options["out"] / f"ethics{f'-{number}' * (number > 1)}.html" for number in count(1))
        path = next(path for path in paths if not path.exists())
        path.write_text(pack, encoding="utf-8")
        self.stdout.write(f"Wrote {path}. The passages marked in yellow are yours to supply.")
