from collections.abc import Callable
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from studies import recruiting
from studies.config import study_file
from studies.datasets.text import decode
from studies.lifecycle import amend, amend_photos, launch, relabelling
from studies.lifecycle.deviations import listed_deviations
from studies.management.asking import ask_first
from studies.management.confirm import confirm
from studies.management.money import StudyCommand, amount
from studies.models import Study


class Command(StudyCommand):
    help = "Change a launched study. The report lists each change, with its reason."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        self.action("show", "list the amendments so far, and every version of the consent page")
        text = self.action("text", "correct what participants read")
        text.add_argument("name", choices=amend.TEXTS)
        wording = text.add_mutually_exclusive_group(required=True)
        wording.add_argument("--to", metavar="TEXT", help="the new wording")
        wording.add_argument("--file", type=Path, help="a text file that holds it")
        label = self.action("label", "correct a photo's label, in every study of the dataset")
        retire = self.action("retire", "take a photo out, for people and models alike")
        for action in (label, retire):
            action.add_argument("photo", help="as the label table names it")
            action.add_argument("--no-replace", action="store_true", help="add no pairs in place of those that go")
        label.add_argument("value")
        label.add_argument("--column", default="", help="a group column, if it is not the trait")
        answers = self.action("answers", "raise the answers wanted for each pair")
        answers.add_argument("count", type=int, help="the new number")
        budget = self.action("budget", "raise the budget")
        budget.add_argument("amount", type=amount, help="the new budget")
        route = self.action("route", "move a paused study to a study file's [recruiting]")
        route.add_argument("file", type=Path)
        for action in (text, label, retire, answers, budget, route):
            action.add_argument("--reason", required=True, help="the report prints this")
        for action in (text, label, retire, answers):
            action.add_argument("--yes", action="store_true", help="do not ask first, even if other studies change")
        for action in (label, retire, answers, budget):
            action.add_argument("--confirm", metavar="TOTAL", help="agree to the cost without being asked")

    def show(self) -> None:
        self.stdout.write("\n".join(listed_deviations(self.study)) or "There are no amendments.")
        for consent in self.study.consent_texts.all():
            self.stdout.write(f"\nConsent version {consent}, from {consent.at:%Y-%m-%d}:\n{consent.text}")

    def text(self) -> None:
        wording = decode(path.read_bytes()) if (path := self.options["file"]) else self.options["to"]
        self._apply(amend.correct_texts, **{self.options["name"]: wording})

    def label(self) -> None:
        given = {name: self.options[name] for name in ("photo", "value", "column")}
        self._apply(relabelling.correct_label, replace=not self.options["no_replace"], **given)

    def retire(self) -> None:
        self._apply(amend_photos.retire_photo, photo=self.options["photo"], replace=not self.options["no_replace"])

    def answers(self) -> None:
        self._apply(amend.add_answers, answers=self.options["count"])

    def budget(self) -> None:
        confirm(self.options["amount"], self.recruitment.currency, self.options["confirm"])
        amend.raise_budget(self.recruitment, budget=self.options["amount"], reason=self.options["reason"])
        self._tell()

    def route(self) -> None:
        table = study_file.load(self.options["file"]).recruiting
        amend.change_route(self.study, lambda: recruiting.configure(self.study, table), self.options["reason"])
        self._tell()

    def _apply(self, change: Callable[..., None], **given: Any) -> None:
        def make(confirmed: str) -> None:
            change(self.study, reason=self.options["reason"], confirmed=confirmed, **given)

        ask_first(make, self.stdout.write, yes=self.options["yes"], total=self.options.get("confirm"))
        self._tell("Done.")

    def _tell(self, outcome: str = "") -> None:
        self.study.refresh_from_db()
        self.stdout.write(outcome or str(self.study.amendments.last() or "Saved."))
        if self.study.state == Study.State.PAUSED:
            step = "launch" if launch.awaits_launch(self.study) else "resume"
            self.stdout.write(f"The study is paused. To recruit, run `pairlab recruit {self.study.pk} {step}`.")
