from decimal import Decimal

import pytest

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay
from studies.models import Payment
from studies.recruiting import lists
from studies.rehearsal.participants import Refused
from tests import factories
from tests.recruiting.worlds import TINY, LinkWorld

PROLIFIC_ID = f"a{10:023}"
SONA = "https://school.sona-systems.com/webstudy_credit.aspx?experiment_id=7&credit_token=abc"


def listed(world):
    return [lists.list_table(world.recruitment, n).as_csv() for n in pay.make_lists(world.recruitment)]


def test_a_free_open_link_needs_no_confirmation_address_or_ledger(http, settings, django_assert_num_queries):
    settings.PAIRLAB_PUBLIC_URL = ""
    world = LinkWorld("link", http)
    launch.launch(world.ready(seats=1, reward=0))
    recruitment = world.recruitment
    with django_assert_num_queries(0):
        assert recruiting.identify(recruitment, {}).anonymous
        recruiting.admit(recruitment)
    assert world.work().hand_off["kind"] == "none"
    world.sync()
    assert (world.study.state, Payment.objects.count()) == ("closed", 0)


@pytest.mark.parametrize(
    ("route", "hand_off", "upload"),
    [
        ("prolific-link", "https://app.prolific.com/submissions/complete?cc=C0DE", f"{PROLIFIC_ID}\r\n"),
        (
            "connect",
            "https://connect.cloudresearch.com/participant/project/C0DE/complete",
            f"Participant or Assignment,Message\r\nC{10:031},\r\n",
        ),
        ("sona", f"{SONA}&survey_code=10", "survey_code\r\n10\r\n"),
    ],
)
def test_each_preset_hands_off_and_lists_in_its_platforms_way(http, route, hand_off, upload):
    world = LinkWorld(route, http)
    world.launch()
    assert world.work().hand_off["url"] == hand_off
    assert listed(world) == [upload]


def test_bonuses_go_on_a_list_of_their_own_and_a_paid_list_is_only_a_record(http):
    world = LinkWorld("prolific-link", http)
    world.launch()
    world.bonus(world.work(), "0.10")
    assert listed(world) == [f"{PROLIFIC_ID}\r\n", f"{PROLIFIC_ID},0.10\r\n"]
    assert recruiting.spending(world.study)["USD"].sent == Decimal("0.93")
    pay.mark_list_paid(world.recruitment, 1)
    record = lists.list_table(world.recruitment, 1)
    assert (record.name, record.rows[0][2:5]) == ("record-of-list-1.csv", (PROLIFIC_ID, "reward", "confirmed"))
    with pytest.raises(Refusal, match="Nothing is owed"):
        pay.make_lists(world.recruitment)


def test_a_rejected_reward_is_on_no_list(http):
    world = LinkWorld("connect", http)
    world.launch()
    rejected, kept = world.work(), world.work()
    world.sync()
    pay.decide(world.payment(rejected), "reject", reason="Told us that a script answered.")
    assert (world.times_paid(rejected), world.times_paid(kept)) == (0, 1)


def test_any_panel_works_through_an_id_parameter_and_earlier_participants_are_known(http):
    world = LinkWorld("link", http)
    panel = {"id_parameter": "rid", "redirect_url": "https://panel.example.org/done?rid={id}"}
    url = recruiting.task_url(world.launch(study={"name": "Earlier"}, **panel))
    assert world.work(world.enter("", f"{url}?rid=a@b")).hand_off["url"] == "https://panel.example.org/done?rid=a%40b"
    with pytest.raises(Refused, match="does not say who you are"):
        world.enter("", f"{url}?rid==1%2B1")
    url = recruiting.task_url(world.launch(exclude_studies="Earlier", **panel))
    with pytest.raises(Refused, match="related study"):
        world.enter("", f"{url}?rid=a@b")


def test_an_invitation_admits_one_participant_and_its_label_stays_text(http):
    world = LinkWorld("invitations", http)
    world.launch(seats=3)
    for _ in range(2):
        lists.invite(world.recruitment, ["=1+1", " Row  two ", ""])
    task = world.work(world.arrive("=1+1"))
    assert world.arrive("=1+1").sitting["state"] == "finished"
    with pytest.raises(Refused, match="invitation is not valid"):
        world.enter("", task.link + "0")
    assert [(row[0], row[3]) for row in lists.invitation_table(world.recruitment)[1]] == [
        ("=1+1", "finished"), ("Row two", "unused"),
    ]  # fmt: skip
    assert listed(world)[0].endswith(",0.60,USD,reward,,'=1+1\r\n")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"route": "turk"}, "no route “turk”"),
        ({"route": "link", "countries": "US"}, "no “countries” on the link route"),
        ({"reward": 0.125}, "reward: .*2 decimal places"),
        ({"reward": "0,90"}, "reward: It should be a valid decimal"),
        ({"reward": -1}, "reward: "),
        ({"currency": "£"}, "three-letter code"),
        ({"redirect_url": "javascript:alert(1)"}, "starts with https://"),
        ({"redirect_url": "https://{id}.example.org/"}, "starts with https://"),
        ({"route": "connect"}, "completion_code: Copy this from CloudResearch Connect"),
        ({"route": "connect", "redirect_url": "https://notcloudresearch.com/x"}, "takes people back at"),
        ({"route": "connect", "redirect_url": "https://cloudresearch.com@example.org/"}, "starts with https://"),
        ({"route": "sona", "redirect_url": "https://school.sona-systems.com/"}, "credit_token"),
        ({"route": "prolific", "reward": 1}, "must name one of the team's prolific accounts"),
        ({"exclude_studies": ["Nothing"]}, "no other study called “Nothing”"),
        ({"rewrad": 1}, "Did you mean “reward”"),
        ({"minutes": True}, "minutes should be a whole number"),
        ({"completion_code": ["A", "B"]}, "completion_code should be"),
    ],
)
def test_bad_settings_are_refused_by_name(options, complaint):
    study = factories.draft_study(factories.make_dataset(2, pictures=None), **TINY)
    with pytest.raises(Refusal, match=complaint):
        recruiting.configure(study, options)


def test_settings_survive_a_trip_through_a_study_file(world):
    study = world.ready(minutes=7)
    options = recruiting.options_of(world.recruitment)
    assert (options["minutes"], options.get("route", "link")) == (7, world.route)
    assert recruiting.options_of(recruiting.configure(study, options)) == options
    assert study.recruitments.count() == 1


def test_an_unknown_payment_on_a_link_is_settled_by_the_researcher(http):
    world = LinkWorld("connect", http)
    world.launch()
    paid, unpaid = world.work(), world.work()
    world.sync()
    Payment.objects.move("unknown")  # As a restored backup leaves them.
    pay.decide(world.payment(paid), "mark_paid")
    pay.decide(world.payment(unpaid), "send_again")
    assert (world.times_paid(paid), world.times_paid(unpaid), world.states()) == (0, 1, {"confirmed": 2})
