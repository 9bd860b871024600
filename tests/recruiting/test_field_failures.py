"""Failures reported by people who run online studies. Those of the browser are with the task page's tests."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from threading import Barrier

import pytest
from django.db import connection
from django.utils import timezone

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay
from studies.lifecycle.recruit import sync
from studies.models import Answer, Participant, Payment, Place, Sitting
from studies.rehearsal.participants import Refused, TaskClient
from tests import factories

pytestmark = pytest.mark.field_failure


def at_once(*jobs):
    start = Barrier(len(jobs))

    def run(job):
        try:
            start.wait()
            return job()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


@pytest.mark.parametrize("sends_links", [True, False])
def test_1_every_page_of_prolific_submissions_is_imported_once(prolific, sends_links):
    prolific.server.sends_links = sends_links
    prolific.launch(budget="160")
    prolific.server.tables["study"][prolific.recruitment.batches.get().remote_id]["total_available_places"] = 200
    workers = []
    for total in (0, 20, 21, 100, 101, 200):
        while len(workers) < total:
            workers.append(next(prolific.workers))
            prolific.accept(workers[-1])
        prolific.sync()
        assert sorted(Place.objects.values_list("worker_id", flat=True)) == workers
        assert prolific.recruitment.error == ""


def test_1_every_page_of_assignments_is_imported_once(mturk):
    mturk.launch(seats=1)
    (hit,) = mturk.server.tables["HIT"].values()
    mturk.server._add_slots(hit, 200)
    workers = []
    for total in (0, 20, 21, 100, 101, 200):
        while len(workers) < total:
            workers.append(next(mturk.workers))
            slot = mturk.server.tables["Assignment"][hit["slots"][len(workers)]]
            slot.update(WorkerId=workers[-1], AssignmentStatus="Submitted", SubmitTime=1, Answer="")
        mturk.sync()
        assert sorted(Place.objects.values_list("worker_id", flat=True)) == workers
        assert mturk.recruitment.error == ""


def test_2_approval_waits_until_the_marketplace_has_the_submission(market):
    market.launch()
    task = market.finish()
    for _ in range(3):
        market.sync()
        assert (market.payment(task).state, market.server.calls.count(market.APPROVE)) == ("owed", 0)
    market.hand_in(task)
    market.sync()
    market.sync()
    assert (market.payment(task).state, market.server.calls.count(market.APPROVE)) == ("confirmed", 1)


@pytest.mark.parametrize("ending", ["time_out", "give_back"])
def test_3_finished_work_in_an_ended_place_is_listed_for_compensation(market, ending):
    market.launch()
    task = market.finish()
    bonus = market.bonus(task)
    getattr(market, ending)(task)
    Sitting.objects.update(active_at=timezone.now() - timedelta(hours=1))  # MTurk reports neither ending.
    market.sync()
    bonus.refresh_from_db()
    assert (market.payment(task).state, bonus.state) == ("stranded", "owed")
    assert (market.approved(), market.bonuses(), recruiting.spending(market.study)["USD"].confirmed) == ([], [], 0)


def test_3_an_approval_that_a_time_out_overtakes_is_not_recorded_as_paid(prolific):
    prolific.launch()
    task = prolific.work()

    def time_out_first(name, perform):
        if name == prolific.APPROVE:
            prolific.time_out(task)
        return perform()

    prolific.server.meddle = time_out_first
    prolific.sync()
    assert prolific.payment(task).state == "stranded"


def test_4_coming_back_resumes_one_record_and_shows_the_code_again(world):
    world.launch()
    first = world.arrive()
    second_tab = TaskClient(world.http, first.link).arrive()
    factories.complete(first, stop_after=1)
    second_tab.consent()
    fresh_browser = TaskClient(world.http, first.link).arrive()
    for again in (second_tab, fresh_browser):
        assert (again.shown(), again.unanswered()) == (first.shown(), [1])
    hand_off = factories.complete(fresh_browser)
    assert hand_off["kind"] != "none"
    assert TaskClient(world.http, first.link).arrive().sitting["handOff"] == hand_off
    assert (Participant.objects.count(), Sitting.objects.count()) == (1, 1)


@pytest.mark.django_db(transaction=True)
def test_5_double_clicks_and_concurrent_jobs_pay_once(market):
    study = market.launch()
    task = market.work()
    at_once(lambda: sync(study), lambda: sync(study))

    def click():
        pay.give_bonus(market.recruitment, task.worker, Decimal("0.50"), "Thank you")

    at_once(click, click, lambda: sync(study))
    assert market.bonuses() == [(task.worker, Decimal("0.50"))]
    assert (market.server.calls.count(market.APPROVE), market.server.calls.count(market.BONUS)) == (1, 1)


def test_5_a_crash_after_sending_and_a_retry_a_day_later_pay_once(market, monkeypatch):
    market.launch()
    task = market.work()
    market.sync()
    move = Payment.move

    def crash_before_recording(payment, to, **changes):
        if to == "sent":
            raise SystemExit
        return move(payment, to, **changes)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Payment, "move", crash_before_recording)
        market.bonus(task)
    assert market.states() == {"confirmed": 1, "unknown": 1}
    market.server.skipped_seconds = 25 * 3600  # MTurk has forgotten the token.
    market.bonus(task)
    assert (market.bonuses(), market.states()) == ([(task.worker, Decimal("0.50"))], {"confirmed": 2})


@pytest.mark.parametrize("how", ["lose", "drop"])
def test_5_a_lost_prolific_pay_reply_is_unknown_and_never_resent(prolific, how):
    prolific.launch()
    task = prolific.work()
    prolific.server.bonuses_wait = True
    prolific.server.spoil(prolific.BONUS, how)
    bonus = prolific.bonus(task)
    for _ in range(3):
        prolific.sync()
        bonus.refresh_from_db()
        assert (bonus.get_state_display(), prolific.server.calls.count(prolific.BONUS)) == ("Outcome unknown", 1)
    prolific.server.land_bonuses()
    prolific.sync()
    bonus.refresh_from_db()
    assert (bonus.state, len(prolific.bonuses())) == (("confirmed", 1) if how == "lose" else ("unknown", 0))


def test_5_a_payment_is_on_one_list_only(world):
    world.launch()
    task = world.work()
    assert [world.times_paid(task) for _ in range(3)] == [1, 1, 1]


def test_6_of_two_workers_with_one_assignment_id_only_the_named_one_is_paid(mturk):
    mturk.launch(seats=1)
    first = mturk.arrive()
    factories.complete(first, stop_after=1)
    mturk.time_out(first)
    second = mturk.arrive().consent()
    mturk.finish(first)
    mturk.work(second, correct=False)
    mturk.sync()
    assert first.hand_off["fields"]["assignmentId"] == second.hand_off["fields"]["assignmentId"]
    assert mturk.approved() == [second.worker]
    assert [mturk.payment(task).state for task in (first, second)] == ["stranded", "confirmed"]
    sittings = Sitting.objects.order_by("pk")
    assert [sitting.flags for sitting in sittings] == [["unconfirmed"], []]
    choices = [list(one.answers.order_by("trial__position").values_list("choice", flat=True)) for one in sittings]
    assert [len(each) for each in choices] == [2, 2]
    assert all(mine != theirs for mine, theirs in zip(*choices, strict=True))


def test_6_a_borrowed_prolific_session_is_refused_or_if_unchecked_goes_unpaid(prolific):
    prolific.launch()
    link = prolific.accept("AOWNER")
    borrowed = link.replace("AOWNER", "AOTHER")
    prolific.server.spoil("submission", "fail")
    borrower = prolific.finish(TaskClient(prolific.http, borrowed).arrive())
    with pytest.raises(Refused, match="does not know this link"):
        TaskClient(prolific.http, borrowed).arrive()
    owner = prolific.work(TaskClient(prolific.http, link).arrive())
    prolific.sync()
    assert prolific.approved() == ["AOWNER"]
    assert [prolific.payment(task).state for task in (borrower, owner)] == ["stranded", "confirmed"]
    assert prolific.payment(borrower).sitting.flags == ["unconfirmed"]


def test_7_a_blocked_hand_off_is_offered_again(world):
    world.launch(seats=1)
    task = world.finish()
    world.sync()
    assert Answer.objects.count() == 2
    assert TaskClient(world.http, task.link).arrive().sitting["handOff"] == task.hand_off
    world.hand_in(task)
    assert world.times_paid(task) == 1


def test_7_after_a_failed_submit_the_same_work_can_be_handed_in_on_a_new_assignment(mturk):
    mturk.launch(seats=3)
    ahead, task = mturk.arrive(), mturk.finish()
    mturk.give_back(ahead)
    mturk.give_back(task)
    again = mturk.arrive(task.worker)
    again.hand_off = again.sitting["handOff"]
    assert again.hand_off["fields"]["assignmentId"] != task.hand_off["fields"]["assignmentId"]
    mturk.hand_in(again)
    assert (mturk.times_paid(task), mturk.states()) == (1, {"confirmed": 1})


def test_8_stored_answers_survive_completion_reentry_and_a_late_empty_save(world):
    world.launch()
    task = world.work()
    stored = list(Answer.objects.order_by("pk").values())
    world.sync()
    TaskClient(world.http, task.link).arrive().finish()
    for late in ([], [{"position": 0, "choice": "skip", "ms": 1}]):
        with suppress(Refused):
            task.post("answers", answers=late)
    assert len(stored) == 2
    assert list(Answer.objects.order_by("pk").values()) == stored


def test_8_entry_without_ids_creates_no_record(world):
    bare = TaskClient(world.http, recruiting.task_url(world.launch()))
    if world.route == "link":
        bare.arrive()
    else:
        with pytest.raises(Refused, match="does not say who you are"):
            bare.arrive()
    assert (Participant.objects.count(), Sitting.objects.count()) == (0, 0)


@pytest.mark.parametrize("how", ["throttle", "fail", "lose"])
def test_10_a_rerun_after_a_failed_publish_leaves_exactly_the_intended_postings(market, how):
    on_mturk = market.route == "mturk"
    market.server.spoil(market.CREATE, how, times=3 if how == "throttle" else 1, after=int(on_mturk))
    market.launch(seats=20)
    assert market.recruitment.error
    market.server.skipped_seconds = 25 * 3600
    market.sync()
    assert (sorted(market.postings()), market.recruitment.error) == ([2, 9, 9] if on_mturk else [20], "")
    assert market.accept("ANEWCOMER")


@pytest.mark.parametrize("stop", [launch.pause, launch.close])
def test_11_stopping_reads_back_fails_loudly_and_still_collects(market, stop):
    study = market.launch(seats=3)
    working = market.arrive().consent()
    pretence = market.server.errors["fail"]._replace(status=200, body="{}")
    market.server.meddle = lambda name, perform: pretence if name == market.HALT else perform()
    with pytest.raises(Refusal, match="is still recruiting"):
        stop(study)
    market.server.meddle = lambda name, perform: perform()
    stop(study)
    assert market.accept("ALATE") is None
    assert market.times_paid(market.work(working)) == 1


def test_11_a_closed_study_takes_nobody_new_but_pays_those_at_work(world):
    study = world.launch()
    working = world.arrive().consent()
    launch.close(study)
    if link := world.accept(next(world.workers)):
        with pytest.raises(Refused, match="has finished"):
            TaskClient(world.http, link).arrive()
    assert world.times_paid(world.work(working)) == 1


def test_12_a_bonus_stays_owed_until_the_submission_is_visible(market):
    market.launch()
    task = market.finish()
    bonus = market.bonus(task)
    market.sync()
    assert (bonus.state, market.server.calls.count(market.BONUS)) == ("owed", 0)
    market.hand_in(task)
    for _ in range(3):
        market.sync()
    assert (market.bonuses(), market.states()) == ([(task.worker, Decimal("0.50"))], {"confirmed": 2})


@pytest.mark.django_db(transaction=True)
def test_13_the_limit_per_person_holds_across_hits_and_concurrent_requests(mturk):
    mturk.launch(seats=10, study={"per_cell": 6, "block_size": 2, "blocks_per_person": 2})
    tabs = [mturk.arrive("AKEEN") for _ in range(3)]
    at_once(*(tab.consent for tab in tabs))
    assert Sitting.objects.count() == 1
    mturk.work(tabs[0])
    for tab in tabs:
        if tab.link.count(tabs[0].hand_off["fields"]["assignmentId"]) == 0:
            mturk.give_back(tab)
    mturk.work(mturk.arrive("AKEEN"))
    with pytest.raises(Refused, match="already taken part"):
        mturk.arrive("AKEEN")
    mturk.sync()
    assert mturk.accept("AKEEN") is None
    pairs = list(Answer.objects.values_list("trial__pair", flat=True))
    assert (len(pairs), len(set(pairs)), mturk.approved()) == (4, 4, ["AKEEN"] * 2)


def test_13_nobody_gets_a_second_go_at_a_pair(world):
    world.launch(seats=3, study={"blocks_per_person": 5})
    task = world.work()
    again = TaskClient(world.http, task.link).arrive()
    with suppress(Refused):
        again.consent()
    assert Sitting.objects.count() == 1


@pytest.mark.parametrize("route_fixture", ["mturk", "prolific"])
def test_13_participants_of_an_earlier_study_are_kept_out(request, route_fixture):
    market = request.getfixturevalue(route_fixture)
    market.launch(seats=1, study={"name": "The first run"})
    veteran = market.work().worker
    market.sync()
    market.launch(exclude_studies=["The first run"])
    assert market.accept(veteran) is None
    assert market.accept("ANEWCOMER")


def test_the_last_place_is_returned_and_retaken_and_its_first_holder_finishes_after_all(world):
    study = world.launch(seats=2)
    early, first = world.work(), world.arrive()
    factories.complete(first, stop_after=1)
    world.give_back(first)
    world.sync()
    newcomer = world.arrive().consent()
    world.finish(first)
    world.sync()
    on_market = world.route in ("mturk", "prolific")
    assert study.state == ("collecting" if on_market else "closed")

    assert (world.times_paid(world.work(newcomer)), world.times_paid(early)) == (1, 1)
    assert study.state == "closed"
    # MTurk never names someone who returned the assignment, so their sitting cannot count.
    states = ["won", "excluded", "won"] if world.route == "mturk" else ["won", "won", "surplus"]
    assert list(Sitting.objects.order_by("pk").values_list("state", flat=True)) == states
    assert Answer.objects.filter(sitting__state="won").count() == 4
    assert world.payment(first).state == ("stranded" if on_market else "confirmed")
    spending = recruiting.spending(study)["USD"]
    assert spending.committed <= spending.budget
    if on_market:
        assert world.postings() == [2]
