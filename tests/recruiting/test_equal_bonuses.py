"""A marketplace lists bonuses by amount alone, so one must never be taken for another."""

from decimal import Decimal

import pytest

from studies import recruiting
from studies.lifecycle import pay
from studies.models import Payment

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def task(market):
    market.launch(budget="10")
    return market.work()


def without_funds(market):
    market.server.spoil(market.BONUS, "decline", times=99)


def with_funds(market):
    market.server.spoil(market.BONUS, "decline", times=0)


def settled(market):
    """How many bonuses the marketplace has paid, and the states of those in the ledger."""
    for _ in range(3):
        market.sync()
    return len(market.bonuses()), [bonus.state for bonus in Payment.objects.filter(kind="bonus").order_by("pk")]


def decide_those(state, act):
    if payments := list(Payment.objects.filter(state=state)):
        pay.decide_all(payments, act)


def test_two_that_were_held_are_both_sent_once_approved(market, task):
    market.bonus_on_its_site(task)
    market.bonus(task, reason="For your note"), market.bonus(task, reason="For your patience")
    assert settled(market) == (1, ["held", "held"])
    decide_those("held", "approve")
    assert settled(market) == (3, ["confirmed", "confirmed"])


def test_one_that_was_paid_on_the_marketplaces_site_is_marked_as_paid_and_counts(market, task):
    market.bonus_on_its_site(task)
    held = market.bonus(task)
    before = recruiting.spending(market.study)["USD"].committed
    pay.decide(held, "mark_paid")
    assert recruiting.spending(market.study)["USD"].committed - before == Decimal("0.50") + held.fee
    market.bonus(task, reason="Another")
    assert settled(market) == (2, ["confirmed", "confirmed"])


def test_an_approved_one_is_held_again_if_it_is_then_paid_there(market, task):
    market.bonus_on_its_site(task)
    without_funds(market)
    pay.decide(market.bonus(task), "approve")
    market.bonus_on_its_site(task)
    with_funds(market)
    assert settled(market) == (2, ["held"])


def test_one_that_prolific_lists_late_does_not_confirm_the_next(prolific):
    prolific.launch(budget="10")
    task, prolific.server.bonuses_wait = prolific.work(), True
    pay.decide(prolific.bonus(task, reason="For your note"), "mark_paid")
    prolific.server.spoil(prolific.BONUS, "drop")
    prolific.bonus(task, reason="For your patience")
    prolific.server.land_bonuses()
    assert settled(prolific) == (1, ["confirmed", "unknown"])


@pytest.mark.parametrize("paid_meanwhile", [False, True])
def test_two_that_were_owed_at_a_backup_are_each_paid_once(market, task, back_up, paid_meanwhile):
    without_funds(market)
    market.bonus(task, reason="For your note"), market.bonus(task, reason="For your patience")
    go_back = back_up()
    with_funds(market)
    if paid_meanwhile:
        settled(market)
    go_back()
    market.sync()
    decide_those("unknown", "send_again")
    assert settled(market) == (2, ["held" if paid_meanwhile else "confirmed"] * 2)
    decide_those("held", "mark_paid")
    assert settled(market) == (2, ["confirmed", "confirmed"])


def test_a_restore_does_not_take_a_bonus_paid_there_for_one_that_was_approved_beside_it(market, task, back_up):
    market.bonus_on_its_site(task)
    without_funds(market)
    pay.decide(market.bonus(task), "approve")
    back_up()()
    with_funds(market)
    market.sync()
    decide_those("unknown", "send_again")
    assert settled(market) == (2, ["confirmed"])
