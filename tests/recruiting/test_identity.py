"""Who counts as a participant, and whose pay waits."""

from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay
from studies.lifecycle.reconcile import reconcile
from studies.models import Role, Sitting, Study
from studies.recruiting import lists
from studies.rehearsal.participants import Refused
from tests.recruiting.test_admin import at, member, send
from tests.recruiting.worlds import REASON, LinkWorld


def states(study):
    return list(study.sittings.order_by("pk").values_list("state", flat=True))


def made_up(mturk, link):
    worker = next(mturk.workers)
    return mturk.finish(mturk.enter(worker, link.replace("AREAL", worker).replace("assignmentId=", "assignmentId=X")))


def test_on_mturk_only_confirmed_sittings_count(mturk):
    study = mturk.launch(seats=2)
    link = mturk.accept("AREAL")
    made_up(mturk, link), made_up(mturk, link)
    mturk.sync()
    assert (study.state, states(study)) == ("collecting", ["pending", "pending"])
    mturk.work(mturk.enter("AREAL", link))
    mturk.sync()
    Sitting.objects.update(active_at=timezone.now() - timedelta(hours=1))
    mturk.sync()
    assert (states(study), mturk.approved()) == (["excluded", "excluded", "won"], ["AREAL"])
    assert recruiting.identity_sentence(study).startswith("A sitting counted only once Mechanical Turk had confirmed")
    assert recruiting.identity_cautions(study) == []


def test_a_study_launched_under_the_earlier_rules_keeps_them_and_its_report_says_so(mturk):
    study = mturk.launch(seats=2)
    Study.objects.update(earlier_rules=True)
    made_up(mturk, mturk.accept("AREAL"))
    Sitting.objects.update(active_at=timezone.now() - timedelta(hours=1))
    mturk.sync()
    assert (states(study), "whether or not" in recruiting.identity_sentence(study)) == (["won"], True)
    assert recruiting.identity_cautions(study) == [
        "The main figure has 1 sitting whose id Mechanical Turk has not confirmed."
    ]


@pytest.mark.parametrize(("route", "worker"), [("prolific-link", "x00"), ("connect", "x00"), ("sona", "01234")])
def test_an_id_must_have_its_platforms_form(http, route, worker):
    world = LinkWorld(route, http)
    world.launch()
    with pytest.raises(Refused, match="does not say who you are"):
        world.arrive(worker)
    Study.objects.update(earlier_rules=True)
    assert world.arrive(worker).entry


def test_reconciling_excludes_made_up_ids_and_a_newer_export_brings_people_back(http, tmp_path):
    world, export = LinkWorld("prolific-link", http), tmp_path / "export.csv"
    study = world.launch(seats=5)
    waiting, approved, returned, late, invented = (world.work() for _ in range(5))
    world.sync()
    assert (study.state, "5 sittings whose id" in recruiting.identity_cautions(study)[0]) == ("closed", True)
    assert "were not checked" in recruiting.identity_sentence(study)

    def check(*rows, **options):
        export.write_text("Submission id,Participant id,Status\n" + "".join(f"s,{row}\n" for row in rows))
        return reconcile(world.recruitment, export, **options)

    with pytest.raises(Refusal, match="lists none of the ids"):
        check("of-another-study,APPROVED")
    told = check(
        f"{waiting.worker},RETURNED", f"{waiting.worker.upper()},AWAITING REVIEW",
        f"{approved.worker},APPROVED", f"{returned.worker},TIMED-OUT",
    )  # fmt: skip
    study.refresh_from_db()
    assert ("lists 3 of 5" in told, study.state) == (True, "paused")
    assert states(study) == ["won", "won", "won", "excluded", "excluded"]
    tasks = waiting, approved, returned, late, invented
    assert [world.payment(task).state for task in tasks] == ["owed", "confirmed", "stranded", "held", "held"]

    check(f"{late.worker},AWAITING REVIEW")
    assert states(study) == ["won", "won", "won", "won", "excluded"]
    assert [world.times_paid(task) for task in tasks] == [1, 0, 0, 1, 0]
    assert recruiting.identity_cautions(study) == []
    assert "missing from Prolific's own export were excluded" in recruiting.identity_sentence(study)


def test_an_export_is_checked_and_held_pay_decided_together_in_the_admin(http):
    world, owner = LinkWorld("connect", http), member(Role.OWNER)
    study = world.launch(seats=4)
    real, *invented = (world.work() for _ in range(3))
    pay.make_lists(study)
    assert "3 sittings count on the word of the link" in owner.get(f"/admin/studies/{study.pk}/").text
    url, content = at("reconcile", study, world.recruitment.pk), f"Who;Status\n{real.worker};Pending\n".encode()
    assert "has no column" in send(owner, url, export=SimpleUploadedFile("e.csv", content))
    assert "lists 1 of 3" in send(owner, url, export=SimpleUploadedFile("e.csv", content), column="WHO")
    assert [row[0] for row in lists.list_table(world.recruitment, 1).rows] == [real.worker]
    url = at("decide", study, world.payment(invented[0]).pk, "reject")
    assert "has changed since" in send(owner, url, reason="Not in the export", all=3)
    send(owner, url, reason="Not in the export", all=2)
    assert world.states() == {"sent": 1, "rejected": 2}


def test_pay_for_an_impossible_sitting_waits_while_careless_work_is_paid(world):
    study = world.launch(seats=4, **{"budget": "9"} if world.reward else {})
    careless = world.work(ms=1)
    kept, dropped = world.script(), world.script()
    assert (states(study), world.times_paid(careless)) == (["excluded"] * 3, 1)
    if world.reward:
        assert [(world.times_paid(task), world.payment(task).state) for task in (kept, dropped)] == [(0, "held")] * 2
        pay.decide(world.payment(kept), "approve")
        pay.decide(world.payment(dropped), "reject", reason=REASON)
        assert (world.times_paid(kept), world.times_paid(dropped)) == (1, 0)
        assert world.states() == {"confirmed": 2, "rejected": 1}


def test_handing_in_first_or_withdrawing_does_not_release_held_pay(market):
    market.launch(seats=3)
    task = market.arrive().consent()
    market.hand_in_nothing(task.link)
    market.sync()
    market.script(task, hand_in=False).post("withdraw")
    assert (market.times_paid(task), market.states()) == (0, {"held": 1})


def test_a_second_block_on_a_platform_is_a_bonus_and_one_export_covers_a_change_of_reward(http, tmp_path):
    world = LinkWorld("prolific-link", http)
    world.launch(study={"per_cell": 4, "blocks_per_person": 2})
    task = world.work()
    launch.pause(world.study)
    world.configure(reward=1)
    launch.launch(world.study, launch.quote(world.study).token)
    world.work(task.arrive())
    numbers = pay.make_lists(world.study)
    rows = [lists.list_table(lists.route_of_list(world.study, number), number).rows for number in numbers]
    assert rows == [[(task.worker,)], [(task.worker, 1)]]
    (tmp_path / "export.csv").write_text(f"Participant id\n{task.worker}\n")
    assert "lists 2 of 2" in reconcile(world.recruitment, tmp_path / "export.csv")


def test_an_invitation_is_one_person_whatever_becomes_of_the_route(http):
    world = LinkWorld("invitations", http)
    study = world.launch(seats=5)
    finisher, second, third = world.work(), world.accept("second"), world.accept("third")

    def move(**options):
        launch.pause(study)
        recruiting.configure(study, options)
        launch.launch(study, (quote := launch.quote(study)).token)
        again = world.enter("", finisher.link)
        assert (again.sitting["state"], again.entry) == ("finished", None)
        return quote

    assert "other ids" not in str(move(route="invitations", reward="0.90").notes)
    assert world.accept(finisher.worker) == finisher.link
    world.work(world.enter("second", second))
    assert "knew people by other ids" in str(move(route="link", reward="2", currency="GBP").notes)
    world.work(world.enter("third", third))
    world.work(world.enter("", recruiting.task_url(study)))

    assert pay.make_lists(study) == [1, 2, 3]
    sent = {currency: str(total.sent) for currency, total in recruiting.spending(study).items()}
    assert (sent, study.participants.count()) == ({"USD": "2.40", "GBP": "2.00"}, 4)


def test_an_earlier_routes_link_brings_its_people_back_and_lets_nobody_new_in(http):
    world = LinkWorld("connect", http)
    study = world.launch(seats=3)
    finisher, stale = world.work(), world.accept(next(world.workers))
    launch.pause(study)
    recruiting.configure(study, {})
    launch.launch(study)
    assert world.enter("", finisher.link).sitting["handOff"] == finisher.hand_off
    with pytest.raises(Refused, match="no longer in use"):
        world.enter("", stale).consent()
    assert study.sittings.count() == 1


def test_an_open_links_people_keep_their_codes_after_a_move_to_invitations(http):
    world = LinkWorld("link", http)
    study = world.launch(seats=3)
    finisher = world.work()
    launch.pause(study)
    recruiting.configure(study, {"route": "invitations"})
    launch.launch(study)
    assert world.enter("", finisher.link).sitting["handOff"] == finisher.hand_off
    with pytest.raises(Refused, match="no longer in use"):
        world.enter("", recruiting.task_url(study)).consent()


def test_each_hand_off_says_how_pay_arrives(world):
    world.launch(study={"contact": "lab@example.org"})
    button, words = {
        "mturk": ("Submit to Mechanical Turk", "hands your work in"),
        "prolific": ("Return to Prolific", "enter your completion code"),
        "prolific-link": ("Return to Prolific", "enter your completion code"),
        "connect": ("Return to CloudResearch Connect", "knows that you have finished"),
        "sona": ("Return to SONA", "knows that you have finished"),
        "link": ("", "send it to: lab@example.org"),
        "invitations": ("", "will arrange your pay"),
    }[world.route]
    hand_off = world.finish().hand_off
    assert (hand_off["button"], words in hand_off["note"]) == (button, True)
    assert ("return your submission" in recruiting.way_back(world.recruitment)) == world.route.startswith("prolific")


def test_a_redirect_with_no_named_site_has_a_whole_label(http):
    world = LinkWorld("invitations", http)
    world.launch(redirect_url="https://lab.example.org/thanks")
    assert world.finish().hand_off["button"] == "Continue"


def test_made_up_scripts_on_mturk_neither_pause_the_study_nor_wait_for_a_decision(mturk):
    study = mturk.launch(seats=6)
    link = mturk.accept("AREAL").replace("assignmentId=", "assignmentId=X")
    for number in range(5):
        mturk.script(mturk.enter("", link.replace("AREAL", f"AFAKE{number}")).consent(), hand_in=False)
    Sitting.objects.update(active_at=timezone.now() - timedelta(hours=1))
    mturk.sync()
    assert (study.state, mturk.states()) == ("collecting", {"cancelled": 5})
