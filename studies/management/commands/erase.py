from datetime import date

from django.core.management.base import CommandParser

from studies.erasure import erase
from studies.management.asking import ask_first
from studies.management.money import StudyCommand
from studies.models import Dataset, Erasure, Study


class Command(StudyCommand):
    help = "Erase a participant or a pictured person, now or on a date, or set a retention date for all."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        self.action("status", "carry out what is due, and list the erasures")
        self.action("cancel", "call off an erasure that is not yet due").add_argument("number", type=int)
        whom = {
            "participant": "their id, completion code, return code or invitation",
            "pictured": "their id in the label table, or the name of any photo of them",
        }
        for name, known_by in whom.items():
            action = self.action(name, f"erase someone, by {known_by}")
            who = action.add_mutually_exclusive_group(required=True)
            who.add_argument("who", nargs="?", metavar="WHO")
            who.add_argument("--all", action="store_true", help="everyone, on the retention date given by --on")
            action.add_argument("--on", type=date.fromisoformat, metavar="YYYY-MM-DD", help="by default, now")
            action.add_argument("--yes", action="store_true", help="do not ask first")

    def participant(self) -> None:
        self._request(self.study)

    def pictured(self) -> None:
        self._request(self.study.dataset)

    def cancel(self) -> None:
        of_study = self.study.erasures.filter(pk=self.options["number"]).exists()
        erase.cancel(self.study if of_study else self.study.dataset, self.options["number"])
        self.status()

    def status(self) -> None:
        erase.run_due(wait=True)
        for erasure in erase.requests_of(self.study) | erase.requests_of(self.study.dataset):
            self._describe(erasure)

    def _request(self, subject: Study | Dataset) -> None:
        def request(confirmed: str) -> Erasure:
            return erase.request(subject, self.options["who"], self.options["on"], confirmed=confirmed)

        erasure = ask_first(request, self.stdout.write, yes=self.options["yes"], final=True)
        erase.run_due(wait=True)
        erasure.refresh_from_db()
        self._describe(erasure)
        self.stdout.write(erase.BEYOND_REACH)

    def _describe(self, erasure: Erasure) -> None:
        self.stdout.write("\n  ".join([f"{erasure.pk}. {erasure}: {erasure.standing}", *erasure.notes]))
