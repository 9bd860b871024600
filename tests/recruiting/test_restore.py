"""A restored ledger knows nothing of what was paid after its backup."""

from decimal import Decimal

import pytest

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay, stopping
from studies.recruiting import lists
from tests.recruiting.worlds import LinkWorld

pytestmark = pytest.mark.django_db(transaction=True)


def test_nothing_paid_after_the_backup_is_paid_again_unawares(http, prolific, back_up):
    world = LinkWorld("invitations", http)
    study = world.launch(seats=6)
    listed = world.work()
    pay.make_lists(study)
    owed = world.work()
    world.sync()
    unrecorded, under_way, later = world.work(), world.arrive().consent(), world.accept("later")

    prolific.launch(seats=3, budget="10")
    thanked, stranded = prolific.work(), prolific.finish()
    prolific.time_out(stranded)
    prolific.sync()

    go_back = back_up()
    world.work(under_way), world.work(world.enter("later", later))
    for number in [1, *pay.make_lists(study)]:
        pay.mark_list_paid(world.recruitment, number)
    prolific.bonus(thanked)
    pay.decide(prolific.payment(stranded), "compensate")
    assert (world.states(), len(prolific.bonuses())) == ({"confirmed": 5}, 2)

    assert "2 payments as unknown" in go_back()[-1]
    study.refresh_from_db()
    assert (study.state, "a backup was restored" in recruiting.troubles(study)[0]) == ("paused", True)
    launch.resume(study)
    for link in (under_way.link, later):
        world.work(world.enter("", link))
    with pytest.raises(Refusal, match="Nothing is owed"):
        pay.make_lists(study)
    assert (world.states(), lists.list_table(world.recruitment, 1).name) == ({"unknown": 5}, "record-of-list-1.csv")
    pay.mark_list_paid(world.recruitment, 1)
    pay.decide_all([world.payment(owed), world.payment(unrecorded)], "send_again")
    assert (world.payment(listed).state, pay.make_lists(study)) == ("confirmed", [101])

    again = prolific.bonus(thanked)
    pay.decide(prolific.payment(stranded), "compensate")
    assert (again.state, prolific.payment(stranded).state, len(prolific.bonuses())) == ("held", "held", 2)
    pay.decide(again, "approve")
    assert sorted(prolific.bonuses()).count((thanked.worker, Decimal("0.50"))) == 2


def test_a_move_to_another_machine_doubts_nothing(http, back_up):
    world = LinkWorld("link", http)
    study = world.launch(seats=3)
    first = world.work()
    world.sync()
    go_back = back_up()
    lost = world.work()
    go_back(moved=True)
    newcomer = world.work()
    world.sync()
    assert (study.state, world.states()) == ("collecting", {"owed": 2})
    assert len({task.hand_off["code"] for task in (first, lost, newcomer)}) == 3


def test_a_backup_of_a_stopped_site_does_not_resume_and_buy_its_answers_again(prolific, back_up):
    study = prolific.launch(seats=2)
    stopping.pause_for_stop()
    go_back = back_up()
    stopping.resume_after_stop()
    prolific.work(), prolific.work()
    prolific.sync()

    assert any("Check what it spent" in note for note in go_back())
    assert stopping.resume_after_stop() == []
    prolific.sync()
    assert (study.state, prolific.postings()) == ("paused", [2])
