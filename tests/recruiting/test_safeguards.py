"""What keeps a study from spending on nothing, or from losing track of what it spends."""

import re
from decimal import Decimal

import pytest
from django.core.files.storage import default_storage
from django.db.models import CharField
from django.db.models.functions import Cast
from hypothesis import given
from hypothesis import strategies as st

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay, recruit
from studies.models import Account, Action, Payment, Recruitment, Role, Team, picture_name
from studies.operations import doctor
from studies.recruiting.accounts import AccountForm, remove_account
from studies.recruiting.quotes import make_quote
from studies.rehearsal.participants import Refused
from studies.rehearsal.stand_in import Reply
from tests import factories
from tests.recruiting.test_admin import member
from tests.recruiting.worlds import PROJECT, TINY, TOKEN, LinkWorld


def overview(study):
    return member(Role.VIEWER).get(f"/admin/studies/{study.pk}/").text


def logged(study):
    return list(study.actions.order_by("pk").values_list("kind", flat=True))


def test_a_study_whose_photos_do_not_load_pauses_before_any_sweep_and_says_why(http):
    world = LinkWorld("link", http)
    study = world.launch(seats=20)
    for _ in range(5):
        world.see_nothing()
    with pytest.raises(Refused, match="paused"):
        world.arrive().consent()
    study.refresh_from_db()
    (reason,) = recruiting.troubles(study)
    assert "5 of its latest 5 sittings" in reason and "4 of its 4 photo files are not in the store" in reason
    assert "5 of its latest 5 sittings" in overview(study) and logged(study) == ["launch", "pause"]
    with pytest.raises(Refusal, match="5 of its latest 5 sittings"):
        doctor.study(study)
    world.sync()
    assert world.states() == {"owed": 5}

    launch.resume(study)
    world.work()
    for failures in range(1, 11):
        world.see_nothing()
        study.refresh_from_db()
        assert study.state == ("paused" if failures == 10 else "collecting")


def test_a_marketplace_is_halted_when_its_places_keep_coming_back_empty(market):
    study = market.launch(seats=8, budget="20")
    for _ in range(5):
        market.hand_in_nothing(market.accept(next(market.workers)))
    market.sync()
    assert (study.state, sum(market.postings()), market.accept("ANEXT")) == ("paused", 8, None)
    assert "handed in with no finished sitting (5)" in recruiting.troubles(study)[0]


@pytest.mark.parametrize(("reward", "failing"), [(0, "see_nothing"), (1, "script")])
def test_one_visitor_whose_failures_cost_nothing_cannot_shut_a_study(http, reward, failing):
    world = LinkWorld("link", http)
    world.dataset = factories.make_dataset(12)
    study = world.launch(seats=8, reward=reward)
    for _ in range(6):
        getattr(world, failing)()
    world.sync()
    assert (study.state, study.sittings.filter(state="excluded").count()) == ("collecting", 6)
    study.sittings.update(address_hash=Cast("pk", CharField()))
    world.sync()
    assert study.state == "paused"


def test_finishing_and_withdrawing_again_and_again_does_not_drain_the_budget(http):
    world = LinkWorld("link", http)
    world.dataset = factories.make_dataset(12)
    study = world.launch(seats=8)
    for _ in range(5):
        world.work().post("withdraw")
    world.sync()
    assert "was withdrawn once finished (5)" in recruiting.troubles(study)[0]


def test_the_doctor_notices_a_missing_photo_file():
    study = factories.launched_study(factories.make_dataset(12), **TINY)
    assert doctor.study(study) == "collecting"
    default_storage.delete(name := picture_name(study.dataset_id, study.pairs.first().photo_a.digest))
    with pytest.raises(Refusal, match=f"1 of its 4 photo files are not in the store, such as {name}"):
        doctor.study(study)


def test_people_who_withdraw_hold_no_paid_place(http):
    world = LinkWorld("link", http)
    world.launch(seats=2)
    for _ in range(5):
        world.arrive().consent().post("withdraw")
    assert world.times_paid(world.work()) == 1


def test_each_move_is_logged_once_whoever_makes_it(http):
    world = LinkWorld("connect", http)
    study = world.launch(seats=1, budget="5")
    for move in (launch.pause, launch.pause, launch.resume):
        move(study)
    task = world.work()
    recruit.sweep()
    assert world.bonus(task) == world.bonus(task)
    assert logged(study) == ["launch", "pause", "resume", "close", "payment"]


def test_an_account_stays_while_its_study_needs_it_and_one_added_again_takes_over(prolific):
    study = prolific.launch()
    task = prolific.work()
    Recruitment.objects.update(error="Any notice")
    with pytest.raises(Refusal, match="still recruits or pays"):
        remove_account(prolific.account)
    Account.objects.all().delete()  # As the released version allowed.
    entered = {"marketplace": "prolific", "secret": TOKEN, "project": PROJECT, "endpoint": prolific.server.url}
    form = AccountForm(Team.of_command_line(), entered | {"name": "again"})
    assert form.is_valid()
    account = form.save()
    launch.close(study)
    assert (prolific.approved(), prolific.accept("ANEXT")) == ([task.worker], None)
    remove_account(account)
    assert Action.objects.filter(kind="credentials").last().detail == "Removed again (Prolific)"


def test_the_overview_shows_an_earlier_routes_debts_and_errors(prolific, closed_port):
    study = prolific.launch()
    prolific.work()
    Account.objects.update(endpoint=closed_port)
    with pytest.raises(Refusal, match="may still be recruiting"):
        launch.pause(study)
    recruiting.configure(study, {"reward": 1})
    launch.launch(study, launch.quote(study).token)
    page = overview(study)
    assert "<dt>Owed</dt><dd>0.80</dd>" in page and "Prolific, an earlier route: Prolific cannot be reached" in page


def test_a_closed_study_has_nobody_answering_now(http):
    world = LinkWorld("link", http)
    study = world.launch()
    world.arrive().consent()
    assert "answering now" in overview(study)
    launch.close(study)
    assert "answering now" not in (page := overview(study)) and re.search("Left unfinished</td><td[^>]*>1<", page)


def test_the_quote_and_the_overview_know_conditions(http):
    world = LinkWorld("link", http)
    conditions = [{"name": "long"}, {"name": "brief", "exposure_ms": 500}]
    quote = launch.quote(world.ready(seats=3, study={"conditions": conditions}))
    assert (quote.participants, quote.total, quote.rows()[2][1]) == (6, Decimal("3.60"), "long, brief")
    launch.launch(world.study, quote.token)
    assert "<dt>brief</dt><dd>0 of 3</dd>" in overview(world.study)


def test_nothing_is_spent_while_a_model_has_failed(http):
    world = LinkWorld("link", http)
    study = world.ready()
    study.contestants.create(name="mine", recipe="default", error="Its weights could not be downloaded.")
    with pytest.raises(Refusal, match=r"Nothing is spent .* could not be downloaded"):
        launch.launch(study, "anything")
    world.configure(reward=0)
    assert "could not be downloaded" in launch.quote(study).notes[0]


@pytest.mark.parametrize(
    ("reward", "timed", "said"), [("0.60", True, ""), ("0.60", False, "If it takes the 5"), ("0.59", True, "This pays")]
)
def test_fair_pay_is_judged_on_the_time_that_a_pilot_measured(http, reward, timed, said):
    world = LinkWorld("link", http)
    world.ready(reward=reward, minutes=3)
    notes = make_quote(world.recruitment, 2, task_minutes=5, timed=timed).notes
    assert [note[: len(said)] for note in notes if "recommendation" in note] == ([said] if said else [])


def test_a_reply_of_the_wrong_shape_is_an_error_and_not_a_crash(market):
    market.launch()
    market.server.meddle = lambda name, perform: Reply(200, '{"status": 7, "HIT": {}}', "application/json")
    market.sync()
    assert "is missing, or not as documented" in market.recruitment.error


def test_asking_for_a_route_or_the_command_lines_team_stores_nothing(django_assert_num_queries):
    study = factories.draft_study(factories.make_dataset(2, pictures=None))
    with django_assert_num_queries(2):
        assert (recruiting.current(study).route, Team.of_command_line().name) == ("link", "My lab")
    assert not Recruitment.objects.exists()


def test_a_payment_moves_only_by_its_table(http):
    world = LinkWorld("link", http)
    world.launch()
    world.work()
    world.sync()
    with pytest.raises(TypeError, match="only through move"):
        Payment.objects.update(state="confirmed")

    @given(st.lists(st.sampled_from(Payment.State.values), max_size=6))
    def check(moves):
        payment = world.recruitment.payments.create(worker_id="w", amount=1, fee=0)
        for to in moves:
            before, stale = payment.state, Payment.objects.get(pk=payment.pk)
            assert payment.move(to, note=to) == (to == before or before in Payment.REACHED_FROM[to])
            assert payment.state == before or not stale.move("cancelled")
            stale.save()
            assert Payment.objects.get(pk=payment.pk).state == payment.state

    check()
    confirmed = world.recruitment.payments.first()
    pay.decide(confirmed, "mark_paid")
    assert [to for to in Payment.State.values if to != "sent" and confirmed.move(to)] == []


def test_a_photo_that_may_no_longer_be_shown_stops_a_launch_and_a_resume():
    dataset = factories.make_dataset(12)
    ready, paused = factories.ready_study(dataset, **TINY), factories.launched_study(dataset, **TINY)
    launch.pause(paused)
    dataset.photos.filter(pk=ready.pairs.first().photo_b_id).update(pairable=False)
    for check, study in ((launch.launch, ready), (launch.resume, paused), (doctor.study, paused)):
        with pytest.raises(Refusal, match="may not be shown"):
            check(study)
