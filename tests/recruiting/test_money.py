"""The rules about money, on every route that they apply to."""

import logging
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import amend, creating, launch, pay, recruit
from studies.models import Account, Action, Batch, Recruitment, Sitting, Study
from studies.models.sealing import seal
from studies.recruiting import lists
from studies.recruiting.accounts import AccountForm
from studies.rehearsal.participants import Refused
from tests import factories
from tests.participation import checks
from tests.recruiting.worlds import MTURK_KEY, MTURK_SECRET, REASON, TINY, TOKEN, LinkWorld

FEES = {
    "mturk": "0.12",
    "prolific": "0.20",
    "link": "0",
    "invitations": "0",
    "connect": "0.15",
    "prolific-link": "0.20",
}


def exclude(task):
    checks.exclude(Sitting.objects.get(pk=task.sitting["id"]), "too_fast")


def test_the_quote_shows_people_time_pay_fees_and_total(world):
    quote = launch.quote(world.ready(seats=10))
    if world.route == "sona":
        assert quote.rows()[1:] == [("Participants", "10"), ("Minutes each", "2"), ("Total", "Free")]
        return
    fee = Decimal(FEES[world.route])
    assert [text for _, text in quote.rows()[1:]] == [
        "10", "2", "0.60 USD", "18.00 USD", "6.00 USD",
        f"{10 * fee:.2f} USD", f"{6 + 10 * fee:.2f} USD", f"{12 * (world.reward + fee):.2f} USD",
    ]  # fmt: skip


def test_a_whole_study_is_paid_once_each_and_closes_itself(world):
    study = world.launch(seats=3)
    tasks = [world.work() for _ in range(3)]
    recruit.sweep()
    assert Study.objects.get().state == "closed"
    assert [world.times_paid(task) for task in tasks] == [1, 1, 1]
    spending = recruiting.spending(study)["USD"]
    total = 3 * (world.reward + Decimal(FEES.get(world.route, 0)))
    assert (spending.confirmed, spending.committed, spending.owed, spending.sent) == (total, total, 0, 0)
    assert world.recruitment.settled_at


def test_nothing_is_posted_without_a_confirmation_of_these_very_terms(market):
    study = market.ready()
    earlier = launch.quote(study).token
    market.configure(reward="0.70")
    for token in ("", "yes", earlier):
        with pytest.raises(Refusal, match="not been confirmed"):
            launch.launch(study, token)
    market.sync()
    recruit.sweep()
    assert (study.state, market.postings(), Batch.objects.count()) == ("ready", [], 0)


def test_a_second_click_on_launch_changes_nothing(market):
    token = launch.quote(market.ready()).token
    launch.launch(market.study, token)
    with pytest.raises(Refusal, match="already launched"):
        launch.launch(market.study, token)
    assert (market.postings(), Action.objects.filter(kind="launch").count()) == ([2], 1)


@pytest.mark.parametrize(
    ("world", "currency", "least"),
    [
        ("prolific", "USD", "0.27"),
        ("prolific", "GBP", "0.20"),
        ("prolific-link", "GBP", "0.20"),
        ("connect", "USD", "0.25"),
    ],
    indirect=["world"],
)
def test_pay_below_the_minimum_is_refused_even_with_a_low_estimate_of_time(world, currency, least):
    if world.route == "prolific":
        world.server.currency = currency
    study = world.ready(currency=currency, reward=Decimal(least) - Decimal("0.01"), minutes=1)
    with pytest.raises(Refusal, match=f"below .* minimum .* Pay at least {least} {currency}"):
        launch.quote(study)
    world.configure(currency=currency, reward=least)
    assert launch.quote(study).reward == Decimal(least)


@pytest.mark.parametrize("world", ["mturk", "prolific", "connect", "sona", "prolific-link"], indirect=True)
def test_launch_first_checks_for_a_public_https_address(world, settings):
    study = world.ready()
    for address in ("", "http://lab.example.org", "https://localhost", "https://192.168.1.4", "https://lab.local"):
        settings.PAIRLAB_PUBLIC_URL = address
        with pytest.raises(Refusal, match="public HTTPS address"):
            launch.launch(study, "anything")
    assert not getattr(getattr(world, "server", None), "calls", [])


def test_a_budget_or_a_balance_below_the_total_is_refused(market):
    study = market.ready(budget="1.00")
    with pytest.raises(Refusal, match=r"over its budget of 1.00 USD"):
        launch.quote(study)
    market.configure()
    market.server.funds = 100
    market.server.tables["Account"]["own"] = {"balance": "1.00"}
    with pytest.raises(Refusal, match=r"account has 1.00 USD"):
        launch.quote(study)


def test_a_dataset_with_no_basis_cannot_launch(http):
    with pytest.raises(Refusal, match="consent or licence basis"):
        factories.launched_study(factories.make_dataset(12, pictures=None, basis=""), **TINY)


def test_replacements_stop_at_the_budget_and_go_on_once_it_is_raised(market):
    study = market.launch(seats=1)  # Its budget has one spare place.
    for _ in range(2):
        exclude(market.work())
        market.sync()
    assert (sum(market.postings()), len(market.approved())) == (2, 2)  # Flags never withhold pay.
    assert "no paid place for 1 of the study's seats" in market.recruitment.error
    with pytest.raises(Refusal, match=r"budget has 0.00 USD left"):
        pay.give_bonus(market.recruitment, market.approved()[0], Decimal("0.01"), "Thanks")
    amend.raise_budget(market.recruitment, budget=Decimal(3), reason="Short")
    assert market.times_paid(market.work()) == 1
    assert (study.state, sum(market.postings()), market.recruitment.error) == ("closed", 3, "")


def test_a_paid_link_reserves_at_consent_and_lists_a_late_finisher_that_it_cannot_pay(http):
    world = LinkWorld("connect", http)
    study = world.launch(seats=2, budget="1.50")
    slow = world.arrive().consent()
    exclude(world.work())
    with pytest.raises(Refused, match="paid places are taken"):
        world.arrive().consent()
    Sitting.objects.filter(pk=slow.sitting["id"]).update(consented_at=timezone.now() - timedelta(hours=1))
    world.work()
    world.work(slow)
    world.sync()
    assert (world.states(), recruiting.spending(study)["USD"].committed) == (
        {"owed": 2, "stranded": 1},
        Decimal("1.50"),
    )
    with pytest.raises(Refusal, match="Raise the budget"):
        pay.decide(world.payment(slow), "compensate")
    amend.raise_budget(world.recruitment, budget=Decimal("2.25"), reason="Short")
    pay.decide(world.payment(slow), "compensate")
    assert world.times_paid(slow) == 1


def test_work_can_be_rejected_only_with_a_reason_and_before_its_approval(market):
    market.launch(seats=3, review_hours=24)
    rejected, approved = market.work(), market.work()
    market.sync()
    assert (market.approved(), market.states()) == ([], {"owed": 2})
    with pytest.raises(Refusal, match="Give the participant a reason"):
        pay.decide(market.payment(rejected), "reject", reason=" " if market.route == "mturk" else "Too short.")
    pay.decide(market.payment(rejected), "reject", reason=REASON)
    Sitting.objects.update(finished_at=F("finished_at") - timedelta(hours=24))
    market.sync()
    assert (market.approved(), market.with_status("rejected")) == ([approved.worker], [rejected.worker])
    assert market.states() == {"confirmed": 1, "rejected": 1}
    with pytest.raises(Refusal, match="Cannot reject this reward: the ledger has it as “confirmed”"):
        pay.decide(market.payment(approved), "reject", reason=REASON)


def test_a_submission_with_no_finished_sitting_waits_for_the_researcher(market):
    market.launch(seats=1)
    market.hand_in_nothing(market.accept("AEMPTY"))
    market.sync()
    assert (market.approved(), market.states(), sum(market.postings())) == ([], {"held": 1}, 2)
    pay.decide(lists.payments_of(market.study).get(), "approve")
    assert (market.approved(), market.states()) == (["AEMPTY"], {"confirmed": 1})


def test_someone_who_hands_in_first_and_finishes_afterwards_is_paid_once(market):
    market.launch()
    task = market.arrive().consent()
    market.hand_in_nothing(task.link)
    market.sync()
    assert (market.times_paid(market.finish(task)), market.states()) == (1, {"confirmed": 1})


def test_a_declined_payment_stays_owed_with_the_reason_and_holds_up_no_other(market):
    market.launch(seats=3)
    unlucky, lucky = market.work(), market.work()
    market.server.spoil(market.APPROVE, "decline")
    market.sync()
    assert (market.payment(unlucky).state, market.approved()) == ("owed", [lucky.worker])
    assert "Not enough funds" in market.payment(unlucky).note
    assert (market.times_paid(unlucky), market.recruitment.error) == (1, "")


def test_two_bonuses_of_one_amount_are_told_apart(market):
    market.launch(budget="10")
    task = market.work()
    market.bonus(task, reason="For the first")
    market.server.spoil(market.BONUS, "drop")
    second = market.bonus(task, reason="For the second")
    assert (second.state, len(market.bonuses())) == ("unknown", 1)
    if market.route == "prolific":
        pay.decide(second, "send_again")
    market.sync()
    market.sync()
    assert (len(market.bonuses()), market.states()) == (2, {"confirmed": 3})


@pytest.mark.parametrize("amount", ["0", "-1", "0.005", "1000.01", "NaN", "Infinity"])
def test_an_impossible_bonus_is_refused(mturk, amount):
    mturk.launch(budget="5000")
    with pytest.raises(Refusal, match=r"A bonus is from 0.01"):
        mturk.bonus(mturk.work(), amount)


def test_the_sweep_pays_a_late_bonus_and_then_leaves_the_marketplace_alone(market):
    market.launch(seats=1)
    task = market.work()
    market.sync()
    market.server.spoil(market.BONUS, "throttle", times=3)
    market.bonus(task, "0.10")
    for _ in range(3):
        Recruitment.objects.update(sync_at=None)
        market.server.calls.clear()
        recruit.sweep()
    assert (market.bonuses(), market.server.calls) == ([(task.worker, Decimal("0.10"))], [])


def test_a_posting_halted_on_the_marketplace_is_not_restarted_unasked(market):
    study = market.launch()
    for record in [*market.server.tables["HIT"].values(), *market.server.tables["study"].values()]:
        record.update({"Expiration": 0} if market.route == "mturk" else {"status": "PAUSED"})
    market.sync()
    assert (market.accept("AONE"), "is not recruiting" in market.recruitment.error) == (None, True)
    launch.pause(study)
    launch.resume(study)
    assert market.accept("AONE")


def test_extra_places_come_out_of_the_budget_and_are_released_at_the_end(market):
    study = market.launch(seats=8, budget="9.00")
    launch.add_places(study, 3)
    assert market.postings() == ([9, 2] if market.route == "mturk" else [11])
    with pytest.raises(Refusal, match="Raise the budget"):
        launch.add_places(study, 2)
    launch.close(study)
    assert recruiting.spending(study)["USD"].committed == 0


def test_an_unreachable_service_is_explained_and_the_study_moves_to_another_route(market, closed_port):
    Account.objects.update(endpoint=closed_port)
    with pytest.raises(Refusal, match=f"cannot be reached at {closed_port}.*another route"):
        launch.quote(market.ready(seats=2))
    Account.objects.update(endpoint=market.server.url)
    market.configure()
    launch.launch(study := market.study, launch.quote(study).token)
    handed_in = market.work()

    Account.objects.update(endpoint=closed_port)
    with pytest.raises(Refusal, match=r"paused here, but .* may still be recruiting.*cannot be reached"):
        launch.pause(study)
    link = LinkWorld("connect", market.http)
    link.study = study
    link.configure()
    with pytest.raises(Refusal, match="new route"):
        launch.resume(study)
    quote = launch.quote(study)
    # MTurk has not been able to confirm the first sitting, so its seat is still open.
    assert (quote.participants, "has already committed" in quote.notes[-1]) == (1 + (market.route == "mturk"), True)
    launch.launch(study, quote.token)
    assert link.times_paid(link.work()) == 1
    assert handed_in.arrive().sitting["handOff"] == handed_in.hand_off

    Account.objects.update(endpoint=market.server.url)
    assert (market.times_paid(handed_in), market.accept("ALATE"), study.state) == (1, None, "closed")


def test_a_route_cannot_change_while_it_collects(market):
    market.launch()
    with pytest.raises(Refusal, match="only while it is paused"):
        market.configure(reward="5")


def test_a_simulated_study_never_gets_an_account_or_a_real_host(market):
    study = market.ready(study={"simulated": True}, account=market.route)
    assert (market.recruitment.account, market.recruitment.endpoint) == (None, "")
    Recruitment.objects.update(account=market.account)
    with pytest.raises(Refusal, match="only from a stand-in"):
        launch.launch(study)
    with pytest.raises(Refusal, match="only on this machine"):
        recruiting.use_stand_in(study, "https://marketplace.invalid")
    assert market.server.calls == []


def test_credentials_show_in_no_log_error_row_or_export(market, caplog):
    caplog.set_level(logging.INFO)
    study = market.launch()
    market.times_paid(market.work())
    secrets = [TOKEN, MTURK_SECRET, MTURK_KEY, "a-revoked-token"]
    if market.route == "prolific":  # Its stand-in quotes a bad token back.
        Account.objects.update(sealed=seal("", secrets[-1]))
        market.sync()
        assert "did not accept the account's credentials" in market.recruitment.error
    written = [
        caplog.text, creating.dump(study), lists.ledger_table(study, lists.payments_of(study)).as_csv(),
        *(str(list(model.objects.values())) for model in (Account, Recruitment, Action)),
    ]  # fmt: skip
    assert [secret for secret in secrets if secret in "".join(written)] == []


def test_a_changed_secret_key_asks_for_the_credentials_again(market, settings):
    study = market.ready()
    settings.SECRET_KEY = "another-key"
    with pytest.raises(Refusal, match=r"enter the credentials of .* again"):
        launch.quote(study)
    entered = {**vars(market.account), "key_id": MTURK_KEY, "secret": TOKEN}
    form = AccountForm(market.account.team, entered)
    assert (form.is_valid(), form.save(), launch.quote(study).participants) == (True, market.account, 2)


EVENTS = ["arrive", "arrive", "finish", "finish", "hand_in", "hand_in", "time_out", "exclude", "bonus", "fault", "sync"]


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(EVENTS), st.integers(0, 5)), min_size=25, max_size=40))
def test_no_order_of_events_overspends_or_pays_twice(market, events):
    market.server.tables.clear()
    market.server.spoil("", "lose")
    with transaction.atomic():
        study, tasks = market.launch(seats=3), []
        for event, pick in events:
            ready = [task for task in tasks if task.holds or event in ("finish", "exclude", "bonus")]
            task = ready[pick % len(ready)] if ready else None
            finished = hasattr(task, "hand_off")
            if event == "arrive" and (link := market.accept(worker := next(market.workers))):
                tasks.append(market.enter(worker, link).consent())
                tasks[-1].holds = True
            elif event == "finish" and task and not finished:
                market.finish(task)
            elif (event == "hand_in" and finished) or (event == "time_out" and task):
                getattr(market, event)(task)
                task.holds = False
            elif event == "exclude" and finished:
                exclude(task)
            elif event == "bonus" and finished:
                with suppress(Refusal):  # There may be no budget left.
                    market.bonus(task, "0.05")
            elif event == "fault":
                market.server.spoil([market.CREATE, market.APPROVE, market.BONUS][pick % 3], "lose")
            elif event == "sync":
                market.sync()
            spending = recruiting.spending(study)["USD"]
            assert sum(market.postings()) * market.recruitment.place_cost <= spending.budget >= spending.committed
        for _ in range(3):
            market.sync()
        confirmed = lists.payments_of(study).filter(state="confirmed")
        assert market.approved() == sorted(confirmed.filter(kind="reward").values_list("worker_id", flat=True))
        assert sorted(market.bonuses()) == sorted(confirmed.filter(kind="bonus").values_list("worker_id", "amount"))
        assert market.with_status("submitted") == market.with_status("awaiting review") == []
        transaction.set_rollback(True)
