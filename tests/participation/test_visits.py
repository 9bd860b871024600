from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from studies import recruiting
from studies.lifecycle import arrival, launch
from studies.models import Answer, Decline, Participant, Sitting, Study
from studies.rehearsal.participants import Refused, TaskClient
from tests.factories import complete, launched_study
from tests.participation.checks import PAID


def declined():
    return Study.objects.get().declined


def close_long_ago(study):
    launch.close(study)
    Study.objects.update(closed_at=timezone.now() - timedelta(hours=4))


def test_each_block_keeps_its_code_and_one_withdrawal_deletes_them_all(visit):
    study = launched_study(route=PAID, blocks_per_person=2, about_you="Your age")
    task = visit(study)
    first = complete(task)
    assert task.arrive().visit["about"] and task.post("about", replies={"Your age": "31"})["about"] is False
    assert task.consent().sitting["motionTries"] == 0
    second = complete(task)
    assert first["code"] != second["code"] and not task.visit["about"]
    assert list(study.sittings.values_list("state", "about_you")) == [("won", {"Your age": "31"})] * 2

    task.post("withdraw")
    assert not Answer.objects.exists() and not study.seats.exclude(winner=None).exists()
    assert list(study.sittings.values_list("state", "about_you")) == [("withdrawn", {})] * 2
    assert [block["handOff"] for block in task.arrive().visit["blocks"]] == [first, second]
    assert not task.visit["offer"]


def test_someone_unfinished_can_withdraw_long_after_the_close(visit):
    study = launched_study()
    task = visit(study)
    complete(task, stop_after=3)
    close_long_ago(study)
    with pytest.raises(Refused, match="has finished"):
        task.arrive()
    assert task.visit["began"] and task.post("withdraw")["withdrawn"] and not Answer.objects.exists()


@pytest.mark.parametrize("settle", [lambda task: arrival.sweep(), TaskClient.arrive], ids=["sweep", "return"])
def test_someone_whose_last_request_was_lost_is_counted_and_paid(visit, settle):
    study = launched_study(motion_check=False)
    done, halfway = visit(study), visit(study)
    complete(done, stop_after=99)
    complete(halfway, stop_after=5)
    close_long_ago(study)
    settle(done)
    assert [(each.state, bool(each.finished_at)) for each in study.sittings.order_by("pk")] == [
        ("won", True), ("started", False),
    ]  # fmt: skip


def test_someone_who_left_before_the_motion_check_is_paid_and_counts_once_they_take_it(visit):
    task = visit(launched_study())
    complete(task, stop_after=99)
    arrival.sweep()
    assert Sitting.objects.get().state == "started"
    Answer.objects.update(received_ms=F("received_ms") - 11 * 60_000)
    arrival.sweep()
    assert Sitting.objects.get().finished_at and Sitting.objects.get().excluded_by == ["failed-motion"]
    task.arrive().finish()
    assert Sitting.objects.values_list("state", "flags").get() == ("won", [])


def test_only_the_return_code_leads_back_to_a_sitting_on_an_open_link(visit, http):
    study = launched_study()
    task = visit(study).consent()
    address, code = task.link.split("#")
    stranger = TaskClient(http, address).arrive()
    assert address.endswith(f"/s/{study.key}/") and stranger.visit["began"] is None
    assert not stranger.post("withdraw")["withdrawn"] and Sitting.objects.get().state == "started"
    with pytest.raises(Refused, match="not a code"):
        stranger.post("visit", code=code[:-1])
    stranger.post("visit", code=f" {code.lower().replace('-', ' ').replace('0', 'O')} ")
    assert stranger.sitting["id"] == task.sitting["id"]


def test_a_code_is_no_way_into_a_study_whose_link_names_the_person(db, http):
    study = launched_study(route={"id_parameter": "id"})
    task = TaskClient(http, f"http://localhost/s/{study.key}/?id=7").arrive()
    with pytest.raises(Refused, match="not a code"):
        task.post("visit", code="0" * 16)


@pytest.mark.parametrize("order", [("consent", "decline"), ("decline", "consent")])
def test_declining_undoes_a_consent_on_a_slow_line_whichever_arrives_first(visit, order):
    study = launched_study(block_size=24, answers_per_pair=1)
    task = visit(study)
    token = task.entry
    for action in order:
        task.http.post(f"http://localhost/t/{action}", json={"visit": token, "adult": True})
    assert not Participant.objects.exists() and declined() == 1
    assert visit(study).entry  # The seat is free.


def test_a_person_declines_once_and_a_further_block_is_not_a_decline(visit):
    study = launched_study(blocks_per_person=2)
    task = visit(study)
    for _ in range(3):
        task.arrive().post("decline")
    assert declined() == 1
    complete(task.arrive())
    assert declined() == 0
    assert task.post("decline")["blocks"] and declined() == 0 and Sitting.objects.get().state == "won"
    launch.close(study)
    arrival.sweep()
    assert not Decline.objects.exists()


def test_a_second_window_is_told_and_a_repeated_request_is_not(visit):
    task = visit(launched_study()).consent()
    answer = {"position": 0, "choice": "left", "ms": 800}
    replies = [task.post("answers", answers=[each]) for each in (answer, answer, answer | {"ms": 950})]
    assert [(reply["stored"], reply["elsewhere"]) for reply in replies] == [(1, False), (0, False), (0, True)]


def test_a_briefly_shown_pair_is_not_sent_again_and_its_time_is_kept(visit):
    task = visit(launched_study(exposure_ms=150, catch_trials=0)).consent()
    task.answer(0, "left")
    task.post("shown", position=1)
    task.post("shown", position=0)
    assert task.arrive().sitting["shown"] == 1
    assert [task.photo(position, "left").status_code for position in range(3)] == [404, 404, 200]
    assert Answer.objects.get().exposed_ms == 150


def test_a_screen_that_the_study_rules_out_is_refused(visit):
    task = visit(launched_study(least_photo_px=300))
    with pytest.raises(Refused, match="300"):
        task.post("consent", adult=True, device="phone", px=200)
    assert not Participant.objects.exists() and task.consent().sitting


def test_one_paid_place_buys_one_block(db, http):
    study = launched_study(blocks_per_person=2)
    task = TaskClient(http, f"http://localhost/s/{study.key}/")
    visitor = recruiting.Visitor("worker", place_id="place", confirmed=True)
    task.visit = arrival.welcome(study, recruiting.current(study), visitor)
    complete(task)
    assert not task.visit["offer"] and task.consent().sitting["state"] == "finished" and Sitting.objects.count() == 1
