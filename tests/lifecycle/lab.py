"""A lab with studies on one dataset, as its researcher and its participants meet it: through commands and pages."""

import csv
import io
import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import httpx
from django.core.management import CommandError, call_command
from django.db.models import F

from studies import recruiting, tasks
from studies.models import Role, Study, Team
from studies.rehearsal.participants import Refused, TaskClient
from tests.admin.conftest import member, url, work
from tests.factories import complete, make_dataset, ready_study

# One block of three pairs, with two seats.
DESIGN = {"bins": "0.5,30", "group": "none", "per_cell": 3, "answers_per_pair": 2, "practice_trials": 1}
CHECKS = {"catch_trials": 4, "catch_kind": "faces"}
ROUTES = {
    "mturk": 'route = "mturk"\nreward = 0.85',
    "link": 'id_parameter = "id"\nreward = 1.13',
    "dearer link": 'id_parameter = "id"\nreward = 2.71',
    "invitations": 'route = "invitations"\nreward = 3.17',
    "dearer invitations": 'route = "invitations"\nreward = 4.19',
}


@dataclass
class Visit:
    """One sitting, as the participant knows it."""

    study: int
    person: tuple[str, str]  # How the route knows them, and their name.
    task: TaskClient = field(repr=False)
    row: int
    answers: int = 0
    careless: bool = False
    finished: bool = False
    withdrawn: bool = False
    erased: bool = False

    def __deepcopy__(self, memo):
        return Visit(**vars(self))


@dataclass
class History:
    """What has happened as far as the site can know. A restore takes it back."""

    visits: list[Visit] = field(default_factory=list)
    invitations: dict[tuple[int, str], str] = field(default_factory=dict)
    erased_people: set[str] = field(default_factory=set)
    closed_short: set[int] = field(default_factory=set)
    pauses: Counter = field(default_factory=Counter)


class Lab:
    def __init__(self, http, market, folder, monkeypatch):
        self.http, self.market, self.folder, self.monkeypatch = http, market, Path(folder), monkeypatch
        self.web = httpx.Client(trust_env=False, verify=False)
        self.history, self.backup, self.pages = History(), None, []
        self.finished, self.paid_from_lists = Counter(), Counter()  # These outlast a restore, as money does.

    def set_up(self, routes):
        self.typing("MADEUPKEYID\na-made-up-secret\n")
        self.pairlab("account", "lab", "--marketplace", "mturk", "--endpoint", self.market.url)
        dataset = make_dataset(20, pictures=None, trait="age", measurement="measured")
        dataset.photos.filter(value__lt=19).update(value=F("value") + 10)
        self.owner = member(Team.of_command_line(), Role.OWNER)
        self.studies = []
        for seed, route in enumerate(routes):
            study = ready_study(dataset, name=f"Study {seed}", seed=seed, **DESIGN, **CHECKS)
            self.studies.append(study.pk)
            self.pairlab("recruit", study.pk, "route", self.route_file(route))
            self.press("preregister", study.pk)
        self.waiting_for_crops = ready_study(
            dataset, name="Grey", conditions=[{"name": "grey", "grey": True}], **DESIGN, **CHECKS
        ).pk

    def study(self, number):
        return Study.objects.get(pk=self.studies[number])

    def typing(self, text):
        self.monkeypatch.setattr("sys.stdin", io.StringIO(text))

    def route_file(self, route):
        (path := self.folder / "route.toml").write_text(f"[recruiting]\n{ROUTES[route]}\n")
        return path

    def pairlab(self, *arguments):
        """Run a command, adding any confirmation that it asks for. Return what it printed, or None if it refused."""
        arguments, said = list(map(str, arguments)), io.StringIO()
        while True:
            try:
                call_command(*arguments, stdout=said, stderr=said)
                return said.getvalue()
            except CommandError as refusal:
                asked = re.search(r"again with (--yes|--confirm [\d.]+)", str(refusal))
                if not asked or asked[1].split()[0] in arguments:
                    return None
                arguments += asked[1].split()

    def press(self, page, study, **sent):
        self.owner.post(url(page, study), sent)
        work()

    def overview(self, study):
        return self.owner.get(url("study", study))

    def settle(self):
        """Let the sweep run, without waiting for anything that it has put off."""
        for study in Study.objects.exclude(launched_at=None):
            study.recruitments.update(sync_at=None)
        tasks.run_sweep()
        work()

    def begin(self, study, name, *, invited_again=False):
        """Someone follows the study's route and consents. Return their visit, unless they were turned away."""
        route = recruiting.current(study).route
        person = ("invited" if route == "invitations" else "id", name)
        if not (link := self.link_for(study, route, name, invited_again)):
            return None
        try:
            task = TaskClient(self.http, link).arrive()
            if task.entry:
                task.consent()
        except Refused as refusal:
            assert "not valid" not in str(refusal), "an invitation that was sent has stopped working"
            task = None
        if not task or task.sitting.get("state") != "started":
            if route == "mturk":
                self.web.post(f"{self.market.url}/worker/return", data=dict(httpx.URL(link).params))
            return None
        visit = next((one for one in self.history.visits if one.row == task.sitting["id"]), None)
        if not visit:
            self.history.visits.append(visit := Visit(study.pk, person, task, task.sitting["id"]))
        visit.task = task
        self.pages.append(task)
        return visit

    def link_for(self, study, route, name, invited_again):
        if route == "mturk":
            # A worker picks the HIT, which the stand-in would otherwise do for them.
            link = self.web.post(f"{self.market.url}/worker/accept", data={"workerId": name}).json().get("taskUrl")
            return link if link and study.key in link else None
        if route != "invitations":
            return f"{recruiting.task_url(study)}?id={name}"
        if invited_again or (study.pk, name) not in self.history.invitations:
            rows = csv.DictReader(io.StringIO(self.pairlab("recruit", study.pk, "invite", name) or ""))
            self.history.invitations[study.pk, name] = next((row["link"] for row in rows if row["label"] == name), None)
        return self.history.invitations[study.pk, name]

    def finish(self, visit, *, careless=False):
        task = visit.task
        try:
            answers = len(task.unanswered())
            hand_off = complete(task, correct=not careless)
        except Refused:
            return
        visit.finished, visit.careless, visit.answers = True, careless, answers
        self.finished[visit.study, visit.person[1]] += 1
        if hand_off["kind"] == "form":
            self.web.post(hand_off["url"], data=hand_off["fields"])

    def pay_lists(self, study):
        """Pay every list that the site offers as unpaid, as a trusting researcher would."""
        self.pairlab("pay", study.pk, "make-list")
        for number in sorted(set(recruiting.current(study).payments.values_list("list_number", flat=True)) - {None}):
            if not recruiting.current(study).payments.filter(list_number=number, state="sent").exists():
                continue
            for row in csv.DictReader(io.StringIO(self.pairlab("pay", study.pk, "list", number) or "")):
                self.paid_from_lists[study.pk, row.get("label") or row["participant"]] += 1
            self.pairlab("pay", study.pk, "list", number, "--paid")

    def back_up(self):
        (path := self.folder / "backup.zip").unlink(missing_ok=True)
        assert self.pairlab("backup", path)
        self.backup = deepcopy(self.history)

    def restore(self):
        call_command("flush", interactive=False, verbosity=0)
        assert self.pairlab("restore", self.folder / "backup.zip")
        self.history = deepcopy(self.backup)
        self.owner.force_login(self.owner.user)
