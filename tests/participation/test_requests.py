import json
import re
from datetime import timedelta
from itertools import permutations, product

import hypothesis
import pytest
from django.utils import timezone
from hypothesis import example, given
from hypothesis import strategies as st

from studies import recruiting
from studies.lifecycle import launch
from studies.models import Answer, Participant, Sitting, Study
from studies.participation import sittings, texts, tokens
from studies.rehearsal.participants import Refused, TaskClient
from tests.factories import complete, launched_study, make_dataset, ready_study
from tests.participation.checks import PAID

GOOD = {"position": 0, "choice": "left", "ms": 800}


def refusal(call, *args, **body):
    with pytest.raises(Refused) as caught:
        call(*args, **body)
    return caught.value.status


def test_nothing_is_stored_before_consent_and_declining_is_only_counted(visit):
    study = launched_study()
    task = visit(study)
    assert refusal(task.post, "consent", adult=False) == 400
    task.post("decline")
    assert not Participant.objects.exists() and not Sitting.objects.exists()
    assert Study.objects.get().declined == 1


def test_a_sitting_records_the_consent_that_was_shown(visit):
    study, before = launched_study(), timezone.now()
    task, shown = visit(study), texts.consent_of(study, study.recruitments.get()).version
    Study.objects.update(consent="Another text.")
    task.consent()
    sitting = study.sittings.get()
    assert sitting.consent_version == shown != texts.consent_of(Study.objects.get(), sitting.recruitment).version
    assert sitting.consented_at >= before


def test_the_standard_texts_warn_of_weight_only_when_it_is_judged(db):
    assert "eating disorder" in launched_study().consent
    assert "eating" not in launched_study(make_dataset(trait="age")).consent


def test_a_repeated_answer_is_stored_once_and_the_first_stands(visit):
    task = visit(launched_study()).consent()
    assert [task.answer(0, "left"), task.answer(0, "right")] == [1, 0]
    assert task.post("answers", answers=[GOOD, GOOD | {"position": 1}])["stored"] == 1
    assert list(Answer.objects.values_list("choice", flat=True)) == ["left", "left"]
    assert sorted(task.arrive().sitting["answered"]) == [0, 1]


@pytest.mark.parametrize(
    "fault",
    [{"position": 19}, {"position": -1}, {"position": "0"}, {"position": True}, {"choice": "up"}, {"choice": []},
     {"ms": -1}, {"ms": None}, {"ms": 1.5}, {"input": "x"}, {"px": "wide"}, {"exposed": -1}],
)  # fmt: skip
def test_one_bad_answer_refuses_the_whole_request(visit, fault):
    task = visit(launched_study()).consent()
    assert refusal(task.post, "answers", answers=[GOOD | {"position": 1}, GOOD | fault]) == 400
    assert not Answer.objects.exists()


def test_an_answer_cannot_name_another_sitting_or_trial(visit):
    study = launched_study()
    mine, theirs = visit(study).consent(), visit(study).consent()
    their_trial = Sitting.objects.get(pk=theirs.sitting["id"]).seat.trials.first()
    mine.post("answers", answers=[GOOD | {"trial": their_trial.pk, "sitting": theirs.sitting["id"]}])
    answer = Answer.objects.get()
    assert answer.sitting_id == mine.sitting["id"] and answer.trial.seat == answer.sitting.seat


FOR_A_PERSON, FOR_A_SITTING = ["visit", "consent", "decline", "about"], ["answers", "photos", "shown", "dots"]


def test_forged_and_expired_tokens_change_nothing(visit, monkeypatch):
    task = visit(launched_study()).consent()
    right = {"visit": task.visit["token"], "token": task.sitting["token"]}
    actions = {
        "visit": [*FOR_A_PERSON, "finish", "motion", "withdraw"],
        "token": [*FOR_A_SITTING, "finish", "motion"],
    }
    for name, other in permutations(right):
        forged = [right[name][:-2] + "xx", "x" + right[name], right[other], "", None, 7, "é:\ud800:"]
        for action, token in product(actions[name], forged):
            content = json.dumps(right | {name: token, "answers": [GOOD], "adult": True})
            assert task.http.post(f"http://localhost/t/{action}", content=content).status_code == 403
    monkeypatch.setattr(tokens, "LIFETIME", timedelta(seconds=-1))
    for action in [*FOR_A_PERSON, *FOR_A_SITTING, "finish", "motion"]:
        with pytest.raises(Refused, match="expired"):
            task.post(action, answers=[GOOD], adult=True)
    assert not Answer.objects.exists() and Sitting.objects.get().state == "started"
    assert task.post("withdraw")["withdrawn"]


def test_an_old_page_cannot_reach_a_newcomer_who_was_given_its_ids(visit):
    study = launched_study(route=PAID)
    old = visit(study).consent()
    before = study.sittings.get()
    study.participants.all().delete()  # As a restore leaves it.
    complete(visit(study), stop_after=0)
    study.sittings.update(id=before.pk)
    assert refusal(old.answer, 0, "left") == refusal(old.finish) == 410 and old.photo(0, "left").status_code == 404
    old.post("withdraw")
    newcomer = study.sittings.get()
    assert newcomer.state == "started" and not newcomer.answers.exists() and newcomer.pay_code != before.pay_code

    Study.objects.update(key="another-study")
    assert refusal(old.post, "visit") == 410


@hypothesis.settings(max_examples=10)
@given(
    junk=st.recursive(st.none() | st.integers() | st.floats() | st.text(), lambda inner: st.lists(inner, max_size=5))
)
@example(junk=[0] * 5)
@example(junk="9" * 5000)
@example(junk=[2**70])
def check_that_nothing_crashes(task, junk):
    fields = dict.fromkeys(["code", "device", "px", "signs", "positions", "position", "try", "directions"], junk)
    for action in ["visit", "consent", "photos", "shown", "motion", "about", "answers"]:
        signed = {"visit": task.visit["token"], "token": task.sitting["token"], "adult": True, "replies": junk}
        content = json.dumps(fields | signed | {"answers": [GOOD | {"receipt": junk}]})
        assert task.http.post(f"http://localhost/t/{action}", content=content).status_code < 500


def test_any_value_in_any_field_gets_an_answer_or_a_refusal(visit):
    check_that_nothing_crashes(visit(launched_study()).consent())


@pytest.mark.parametrize(
    ("content", "status"), [(b" " * 200_001, 413), (b"[" * 50_000, 400), (b"\xff", 400), (b"[]", 400)]
)
def test_oversized_and_malformed_bodies_are_refused(db, http, content, status):
    response = http.post("http://localhost/t/answers", content=content)
    assert response.status_code == status and response.json()["error"]


def test_finishing_early_is_refused(visit):
    task = visit(launched_study())
    complete(task, stop_after=15)
    assert refusal(task.finish) == 409 and task.arrive().sitting["motionTries"] == 2
    assert Sitting.objects.get().finished_at is None


def test_a_flood_is_refused_but_a_class_and_other_networks_get_in(visit, http, settings):
    settings.PAIRLAB_PROXIES = 1
    study = launched_study(answers_per_pair=10, sittings_per_address=3)
    for _ in range(5):
        complete(visit(study))
    for _ in range(3):
        visit(study).consent()
    leases = list(study.seats.order_by("pk").values_list("free_at"))
    assert refusal(visit(study).consent) == 429
    assert study.participants.count() == 8 and leases == list(study.seats.order_by("pk").values_list("free_at"))

    http.headers["X-Forwarded-For"] = "192.0.2.1, 127.0.0.1"
    assert refusal(visit(study).consent) == 429
    http.headers["X-Forwarded-For"] = "192.0.2.1"
    visit(study).consent()

    study.sittings.update(consented_at=timezone.now() - timedelta(hours=2))
    sittings.forget_addresses()
    assert set(study.sittings.values_list("address_hash", flat=True)) == {""}


def test_photos_go_only_to_a_live_sitting_and_match_its_trials(visit, settings):
    study = launched_study(catch_trials=0)
    task = visit(study).consent()
    for position, sides in enumerate(task.shown()):
        for side, (photo_id, _) in zip(("left", "right"), sides, strict=True):
            stored = next(settings.MEDIA_ROOT.rglob(f"{study.dataset.photos.get(pk=photo_id).digest}.jpg"))
            assert task.photo(position, side).content == stored.read_bytes()
    assert task.photo(16, "left").status_code == 404
    complete(task)
    assert task.photo(0, "left").status_code == 404


@pytest.mark.field_failure
def test_nothing_about_a_photo_reaches_the_browser(visit, http):
    study = launched_study()
    task = visit(study).consent()
    photo = http.post("http://localhost/t/photos", json={"token": task.sitting["token"], "positions": list(range(8))})
    sent = http.get(task.link).text + str(task.visit) + photo.text + str(photo.headers)
    for each in study.dataset.photos.all():
        assert each.item not in sent and each.person not in sent and each.digest[:12] not in sent
        assert not re.search(rf"\b{each.value}\b", sent)
    assert "male" not in sent and "set-cookie" not in photo.headers


def test_a_researchers_text_stays_text(visit, http):
    attack = "</script><img src=x>"
    study = launched_study(**dict.fromkeys(["question", "consent", "debrief", "contact", "about_you"], attack))
    assert "<img" not in http.get(visit(study).link).text


def test_only_the_studys_own_questions_are_stored_and_withdrawal_deletes_them(visit):
    task = visit(launched_study(about_you="Your age\nYour hand | left | right"))
    complete(task)
    task.post("about", replies={"Your age": " 31\0", "Your hand": "both", "Other": "x"})
    assert Sitting.objects.get().about_you == {"Your age": "31"}
    task.post("withdraw")
    assert Sitting.objects.get().about_you == {}
    assert refusal(task.answer, 0, "left") == 410 and not Answer.objects.exists()


def test_pausing_and_closing_stop_newcomers_but_not_people_at_work(visit, http):
    assert refusal(TaskClient(http, recruiting.task_url(ready_study())).arrive) == 409
    study = launched_study()
    working, reading = visit(study).consent(), visit(study)
    launch.pause(study)
    assert refusal(visit, study) == refusal(reading.consent) == 409
    launch.close(study)
    assert refusal(visit, study) == 410
    complete(working.arrive())
    assert working.arrive().sitting["state"] == "finished"


def test_a_link_without_its_last_slash_still_resumes(visit, http):
    task = visit(launched_study()).consent()
    assert TaskClient(http, task.link.replace("/#", "#")).arrive().sitting["id"] == task.sitting["id"]
