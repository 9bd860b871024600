"""No order of a researcher's and participants' actions breaks a rule.

Set PAIRLAB_SEQUENCES to play more sequences than the suite has time for.
"""

import os
import time
from collections import Counter
from contextlib import suppress
from tempfile import mkdtemp

from django.core.management import call_command
from django.db.models import Count, F, Q, Sum
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from studies import recruiting
from studies.lifecycle.register import adherence
from studies.models import Batch, Chunk, Contestant, Pair, Payment, Photo, Sitting, Study
from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.participants import Refused
from tests.lifecycle.lab import ROUTES, Lab

STUDY = st.sampled_from([0, 0, 1])  # The second waits, ready and preregistered, until it is launched.
NAME = st.sampled_from(["A0000000001", "A0000000002", "A0000000003"])
ROUTE = st.sampled_from(list(ROUTES))
PAIR_KIND = st.sampled_from(["scored", "catch", "practice"])
ANY = st.integers(0, 99)
STEPS = 20
WHY = ["--reason", "A test"]


class Researcher(RuleBasedStateMachine):
    def __init__(self, http, tmp_path, monkeypatch):
        super().__init__()
        call_command("flush", interactive=False, verbosity=0)
        folder = mkdtemp(dir=tmp_path)
        self.market = LocalMTurk(tmp_path / folder / "mturk.jsonl").__enter__()
        self.lab = Lab(http, self.market, folder, monkeypatch)
        self.newcomers = self.steps = 0

    def teardown(self):
        self.market.__exit__(None, None, None)

    @initialize(routes=st.tuples(ROUTE, ROUTE), first=NAME)
    def set_up(self, routes, first):
        self.lab.set_up(routes)
        self.launch(0)
        self.answer(0, first, careless=False)

    def visit(self, which, wanted):
        visits = [visit for visit in self.lab.history.visits if wanted(visit) and not visit.erased]
        return visits[which % len(visits)] if visits else None

    def photo(self, number, kind, which):
        pairs = list(self.lab.study(number).pairs.filter(kind=kind).order_by("pk"))
        return pairs and [pairs[which % len(pairs)].photo_a, pairs[which % len(pairs)].photo_b][which % 7 % 2]

    def foreseen(self, *command):
        """Run an amendment or an erasure, which must name beforehand any study that it sends back to draft."""
        ready = list(Study.objects.filter(state="ready"))
        said = self.lab.pairlab(*command)
        for study in ready:
            if Study.objects.get(pk=study.pk).state == "draft":
                assert f"“{study}” returns to draft" in said, "a study went back to draft unannounced"
        return said

    # Participants

    @rule(number=STUDY, name=NAME, careless=st.booleans())
    def answer(self, number, name, careless):
        if visit := self.lab.begin(self.lab.study(number), name):
            self.lab.finish(visit, careless=careless)

    @rule(number=STUDY, name=NAME)
    def leave_a_page_open(self, number, name):
        self.lab.begin(self.lab.study(number), name)

    @rule(which=ANY)
    def come_back(self, which):
        if visit := self.visit(which, lambda visit: True):
            for invited_again in (False, True):
                study = Study.objects.get(pk=visit.study)
                if again := self.lab.begin(study, visit.person[1], invited_again=invited_again):
                    self.lab.finish(again)

    @rule(number=STUDY, people=st.integers(1, 3))
    def answer_in_a_crowd(self, number, people):
        for _ in range(people):
            self.newcomers += 1
            self.answer(number, f"A1{self.newcomers:09}", careless=False)

    @rule(which=ANY)
    def withdraw(self, which):
        if visit := self.visit(which, lambda visit: not visit.withdrawn):
            visit.task.post("withdraw")
            visit.withdrawn, visit.answers = True, 0

    def use_pages_that_a_restore_forgot(self):
        known = {visit.task.sitting.get("token") for visit in self.lab.history.visits}
        known_people = {visit.task.link for visit in self.lab.history.visits}
        for page in self.lab.pages:
            if page.sitting.get("token") not in known and page.link not in known_people:
                with suppress(Refused, KeyError):
                    page.answer(0, "left")

    # The researcher

    @rule(number=STUDY)
    def launch(self, number):
        study = self.lab.study(number)
        if study.state == "draft":
            self.lab.press("pairs", study.pk, build="", **study.settings())
        self.lab.pairlab("recruit", study.pk, "launch")

    @rule(number=STUDY, in_admin=st.booleans())
    def pause(self, number, in_admin):
        study = self.lab.study(number)
        self.lab.history.pauses[study.pk] += study.state == "collecting"
        if in_admin:
            self.lab.press("pause", study.pk)
        else:
            self.lab.pairlab("recruit", study.pk, "pause")

    @rule(number=STUDY)
    def resume(self, number):
        self.lab.pairlab("recruit", self.lab.studies[number], "resume")

    @precondition(lambda self: self.steps > STEPS / 2)  # Little can happen to a closed study.
    @rule(number=STUDY)
    def close(self, number):
        study = self.lab.study(number)
        if study.launched and not study.closed_at and study.seats.filter(winner=None, retired=False).exists():
            self.lab.history.closed_short.add(study.pk)
        self.lab.pairlab("recruit", study.pk, "close")

    @rule(number=STUDY, price=st.sampled_from(["", "dearer "]))
    def change_reward(self, number, price):
        route = recruiting.current(self.lab.study(number)).route
        self.change_route(number, route if route == "mturk" else price + route)
        self.come_back(0)

    @rule(number=STUDY, route=ROUTE)
    def change_route(self, number, route):
        self.pause(number, in_admin=True)
        self.lab.pairlab("amend", self.lab.studies[number], "route", self.lab.route_file(route), *WHY)
        self.lab.pairlab("recruit", self.lab.studies[number], "launch")

    @rule(number=STUDY, amendment=st.sampled_from(["text", "answers", "budget"]), size=ANY)
    def amend_the_study(self, number, amendment, size):
        study = self.lab.study(number)
        given = {
            "text": ["contact", "--to", f"Room {size}"],
            "answers": [study.answers_per_pair + 1],
            "budget": [100 + size],
        }
        self.foreseen("amend", study.pk, amendment, *given[amendment], *WHY)

    @rule(number=STUDY, kind=PAIR_KIND, which=ANY, change=st.sampled_from(["by a year", "to 17", "to 80", "retire"]))
    def amend_a_photo(self, number, kind, which, change):
        if photo := self.photo(number, kind, which):
            age = {"by a year": photo.value + 1, "to 17": 17, "to 80": 80}.get(change)
            amendment = ["label", photo.item, age] if age else ["retire", photo.item]
            self.foreseen("amend", self.lab.studies[number], *amendment, *WHY)

    @rule(number=STUDY, kind=PAIR_KIND, which=ANY)
    def erase_someone_pictured(self, number, kind, which):
        if photo := self.photo(number, kind, which):
            assert self.foreseen("erase", self.lab.studies[number], "pictured", photo.person)
            self.lab.history.erased_people.add(photo.person)

    @rule(which=ANY, once_full=st.booleans())
    def erase_a_participant(self, which, once_full):
        if once_full:
            self.answer_in_a_crowd(0, 2)
            self.lab.settle()
        visit = self.visit(which, lambda visit: not visit.withdrawn)
        if visit and self.foreseen("erase", visit.study, "participant", visit.person[1]):
            # It reaches the same id in other studies, where a marketplace gave it.
            emptied = Sitting.objects.filter(state__in=["withdrawn", "erased"]).values_list("pk", flat=True)
            for other in self.lab.history.visits:
                if other.person[1] == visit.person[1] and other.row in emptied:
                    other.erased, other.answers = True, 0
                    self.lab.history.invitations.pop((other.study, other.person[1]), None)
            assert visit.erased, "an erasure left a participant's sitting"

    @rule(number=STUDY)
    def pilot_and_ask_for_scores(self, number):
        self.lab.press("new_pilot", self.lab.studies[number], blocks=1)
        for pilot in self.lab.study(number).pilots.all():
            self.lab.press("score", pilot.pk)

    @rule(number=STUDY, again=st.booleans())
    def stop_scoring(self, number, again):
        # A second study's model would otherwise keep the crops wanted.
        self.lab.press("score", self.lab.waiting_for_crops, cancel="")
        self.lab.press("score", self.lab.studies[number], cancel="")
        if again:
            self.lab.press("score", self.lab.studies[number])

    @rule(outage=st.booleans())
    def remove_the_account(self, outage):
        if outage:  # So that the study shows a notice.
            self.market.exchange = lambda request: None
            self.lab.settle()
            del self.market.exchange
        self.lab.pairlab("account", "lab", "--remove")

    @rule(number=STUDY, backing_up=st.booleans())
    def pay(self, number, backing_up):
        if backing_up:  # Between making a list and paying it.
            self.lab.pairlab("pay", self.lab.studies[number], "make-list")
            self.lab.back_up()
        self.lab.pay_lists(self.lab.study(number))

    @rule(number=STUDY, name=NAME)
    def lose_the_server_and_restore(self, number, name):
        if not self.lab.backup:
            self.pay(number, backing_up=True)
        self.leave_a_page_open(number, name)
        self.pay(number, backing_up=False)
        self.lab.restore()
        self.resume(number)
        self.leave_a_page_open(number, "A2000000000")
        self.use_pages_that_a_restore_forgot()
        self.pay(number, backing_up=False)

    @invariant()
    def every_rule_holds(self):
        self.steps += 1
        self.lab.settle()
        for check in RULES:
            check(self.lab)


def launched():
    return Study.objects.exclude(launched_at=None)


def finishers_are_owed_or_paid_once(lab):
    for visit in lab.history.visits:
        lines = Payment.objects.filter(sitting=visit.row).exclude(state__in=["cancelled", "rejected"])
        assert lines.count() == visit.finished, "someone who finished is not owed exactly once"
    for (study, name), times in lab.paid_from_lists.items():
        assert times <= lab.finished[study, name] or name.startswith(("erased", "invitation-")), (
            "someone was paid twice"
        )


def the_overview_says_what_is_owed_and_paid(lab):
    for study in launched():
        payments, page = Payment.objects.filter(recruitment__study=study), lab.overview(study).text
        for state in ("owed", "confirmed"):
            total = payments.filter(state=state).aggregate(total=Sum(F("amount") + F("fee"), default=0))["total"]
            assert not total or f"{total:.2f}" in page, f"the overview hides what is {state}"


def live_postings_can_be_stopped(lab):
    for hit in lab.market.tables["HIT"].values():
        batch = Batch.objects.filter(remote_id=hit["HITId"]).first()  # A restore forgets later ones, and says so.
        if batch and not batch.ended and hit["Expiration"] > time.time():
            assert batch.recruitment.account, "a live posting has no account to stop it with"
            assert batch.recruitment.study.state == "collecting", "a posting outlives a pause"


def sittings_get_the_checks_that_methods_state(lab):
    catches = Count("trials", filter=Q(trials__void=False) & ~Q(trials__catch_answer=""))
    for study in launched():
        dealt = set(study.seats.filter(retired=False).annotate(catches=catches).values_list("catches", flat=True))
        assert dealt <= {study.catch_trials}, "a seat has lost catch trials"
    careless = [visit.row for visit in lab.history.visits if visit.careless]
    assert not Sitting.objects.filter(pk__in=careless, state="won").exists(), "an all-wrong sitting counts"


def no_minor_or_erased_person_is_on_show(lab):
    minors = Photo.objects.filter(value__lt=18).values("person")
    shown = Pair.objects.exclude(kind="retired")
    assert not shown.filter(Q(photo_a__person__in=minors) | Q(photo_b__person__in=minors)), "a minor is on show"
    assert not Photo.objects.filter(person__in=lab.history.erased_people), "an erased person is still there"


def nobody_sits_too_often_or_for_another(lab):
    sat = Counter((visit.study, visit.person) for visit in lab.history.visits if not visit.erased)
    assert max(sat.values(), default=1) == 1, "someone sat twice"
    stored = dict(Sitting.objects.annotate(count=Count("answers")).values_list("pk", "count"))
    for visit in lab.history.visits:
        assert stored[visit.row] <= visit.answers, "a sitting holds answers that its participant did not give"


def the_record_claims_only_what_happened(lab):
    for study in launched():
        if study.pk not in lab.history.closed_short:
            assert "stopped early" not in " ".join(adherence(study)), (
                "a study that filled is said to have stopped early"
            )
        withdrew = sum(visit.withdrawn for visit in lab.history.visits if visit.study == study.pk)
        assert study.sittings.filter(state="withdrawn").count() == withdrew, "an erasure counts as a withdrawal"
        assert study.actions.filter(kind="pause").count() >= lab.history.pauses[study.pk], "a pause is not in the log"


def scoring_keeps_to_its_own_study(lab):
    assert not Contestant.objects.filter(study__pilot_blocks__gt=0).exclude(state="unscored"), "a pilot is scored"
    assert not Chunk.objects.filter(kind="crop", state="failed"), "a study has lost the crops that it shows"


RULES = [
    finishers_are_owed_or_paid_once,
    the_overview_says_what_is_owed_and_paid,
    live_postings_can_be_stopped,
    sittings_get_the_checks_that_methods_state,
    no_minor_or_erased_person_is_on_show,
    nobody_sits_too_often_or_for_another,
    the_record_claims_only_what_happened,
    scoring_keeps_to_its_own_study,
]
PLAY = settings(
    max_examples=int(os.environ.get("PAIRLAB_SEQUENCES", 6)),
    stateful_step_count=STEPS,
    phases=[Phase.generate],  # Shrinking would take many minutes.
    suppress_health_check=list(HealthCheck),
)


def test_no_order_of_actions_breaks_a_rule(transactional_db, django_db_blocker, http, tmp_path, monkeypatch):
    monkeypatch.setattr("pairlab.launcher.call_command", lambda *_, **__: None)  # The test database is migrated.
    with django_db_blocker.unblock():  # Django's test case would refuse the second database that a backup opens.
        run_state_machine_as_test(lambda: Researcher(http, tmp_path, monkeypatch), settings=PLAY)
