from decimal import Decimal

import numpy as np
import pytest

from studies.design.bins import category, gap
from studies.errors import Refusal
from studies.lifecycle import amend, amend_photos, launch
from studies.lifecycle.recruit import sync
from studies.models import Answer, Pair, Trial
from tests.factories import complete, launched_study, make_dataset
from tests.lifecycle.conftest import busiest_photo, cells, fill
from tests.participation.checks import assert_exactly_filled

WITH_IDS = {"id_parameter": "id"}


def assert_pairs_fit(study):
    pairs = study.pairs.filter(kind=Pair.Kind.SCORED).select_related("photo_a", "photo_b")
    folds = dict(study.allocations.values_list("photo", "fold"))
    for pair in pairs:
        a, b = pair.photo_a, pair.photo_b
        assert pair.bin_low < gap(a.value, b.value) <= pair.bin_high and a.person != b.person
        assert pair.category == category(a.groups["gender"], b.groups["gender"]) and folds[a.pk] == folds[b.pk] >= 0
    assert len({frozenset([pair.photo_a_id, pair.photo_b_id]) for pair in pairs}) == len(pairs)


@pytest.mark.parametrize("seed", range(4))
def test_any_mix_of_amendments_skips_and_withdrawals_fills_each_pair_exactly(visit, seed):
    rng = np.random.default_rng(seed)
    study = launched_study(make_dataset(100, pictures=None), route=WITH_IDS, answers_per_pair=2, blocks_per_person=2)
    planned, tasks = cells(study), []
    for step in range(14):
        act = rng.choice(["work", "work", "begin", "skip", "withdraw", "retire", "label", "answers"])
        if act == "retire":
            amend_photos.retire_photo(study, photo=busiest_photo(study).item, reason="Blurred")
        elif act == "label":
            photo = busiest_photo(study)
            amend_photos.correct_label(study, photo=photo.item, value=str(photo.value + 6), reason="Typo")
        elif act == "answers":
            amend.add_answers(study, answers=study.answers_per_pair + 1, reason="More")
        elif act == "withdraw" and tasks:
            tasks.pop().post("withdraw")
        elif study.state == "collecting":
            try:
                task = visit(study, f"w{step // 2}").consent()
            except Refusal:
                continue
            if act == "skip":
                task.answer(task.unanswered()[0], "skip")
            complete(task, stop_after=3 if act == "begin" else None)
            tasks.append(task)
            sync(study)
            study.refresh_from_db()
        if study.state == "paused":
            launch.resume(study)
    for task in tasks:
        if task.sitting["state"] == "started":
            complete(task)
    fill(study, visit)
    assert_exactly_filled(study)
    assert_pairs_fit(study)
    assert cells(study) == planned


def test_a_retired_photo_is_not_served_and_a_sitting_under_way_finishes(visit):
    study = launched_study(route=WITH_IDS)
    task = visit(study, "early").consent()
    trial = Trial.objects.filter(seat__sittings=task.sitting["id"], pair__kind="scored").order_by("position").last()
    amend_photos.retire_photo(study, photo=trial.pair.photo_a.item, reason="Blurred")
    assert task.photo(trial.position, "left").status_code == 404
    task.answer(trial.position, "unseen")
    assert trial.position in visit(study, "early").sitting["void"]
    complete(task)
    assert study.sittings.get().state == "won"
    with pytest.raises(Refusal, match="retired already"):
        amend_photos.retire_photo(study, photo=trial.pair.photo_a.item, reason="Again")


def test_a_second_answer_is_shown_the_other_way_round(visit):
    study = launched_study(route=WITH_IDS, answers_per_pair=1)
    amend.add_answers(study, answers=2, reason="More")
    for pair in study.pairs.filter(kind="scored"):
        assert sorted(pair.trials.values_list("a_on_left", flat=True)) == [False, True]
    fill(study, visit)
    assert set(map(tuple, study.sittings.values_list("flags", flat=True))) == {()}


def test_more_answers_reopen_a_closed_study_on_any_route_once_the_cost_is_confirmed(world):
    study = world.launch(seats=1)
    first = world.work()
    world.sync()
    world.sync()
    budget, cost = world.recruitment.budget, world.recruitment.place_cost
    assert study.state == "closed"
    for wrong in (None, cost + 1) if cost else ():
        with pytest.raises(amend.Unconfirmed):
            amend.add_answers(study, answers=2, reason="More", confirmed=wrong)
        assert (study.state, study.answers_per_pair, study.seats.count()) == ("closed", 1, 1)
    amend.add_answers(study, answers=2, reason="More", confirmed=cost)
    assert (study.state, world.recruitment.budget) == ("paused", budget + cost)
    launch.resume(study)
    second = world.work()
    assert (world.times_paid(first), world.times_paid(second)) == (1, 1)
    assert_exactly_filled(study)


def test_a_label_amends_every_study_of_the_dataset_and_spends_only_in_one(visit):
    study = launched_study(route=WITH_IDS)
    other = launched_study(study.dataset, route=WITH_IDS | {"reward": "1"})
    fill(other, visit)
    photo, given, seats = busiest_photo(other), Answer.objects.count(), other.seats.count()
    label = "male" if photo.groups["gender"] == "female" else "female"
    amend_photos.correct_label(study, photo=photo.item, column="gender", value=label.title(), reason="Miscoded")
    other.refresh_from_db()
    assert (other.state, other.seats.count(), Answer.objects.count()) == ("closed", seats, given)
    assert "moved to another cell" in other.amendments.get().summary and set(cells(study).values()) == {4}
    assert_pairs_fit(study)
    assert_pairs_fit(other)


def test_a_new_question_reaches_the_texts_and_a_consent_keeps_the_version_that_was_read(visit):
    study = launched_study()
    reading = visit(study)
    amend.correct_texts(study, question="Who is heavier?", reason="Kinder")
    reading.consent()
    old, new = study.consent_texts.all()
    assert study.sittings.get().consent_version == old.version
    assert "overweight" in old.text and "overweight" not in new.text + study.instructions


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        (amend.correct_texts, {"contact": "x", "reason": " "}, "Give a reason"),
        (amend.correct_texts, {"contact": ""}, "already has"),
        (amend.add_answers, {"answers": 3}, "higher number"),
        (amend.add_answers, {"answers": 101}, "less than or equal to 100"),
        (amend_photos.retire_photo, {"photo": "nobody.jpg"}, "names no one photo"),
        (amend_photos.correct_label, {"photo": "img_1.jpg", "value": "24,5"}, "such as 24.5"),
        (amend_photos.correct_label, {"photo": "img_1.jpg", "value": "nan"}, "not a possible BMI"),
        (amend_photos.correct_label, {"photo": "img_1.jpg", "value": "x", "column": "gender"}, "female, male"),
    ],
)
def test_a_refused_amendment_changes_nothing(change, given, message):
    study = launched_study(make_dataset(pictures=None), route={"reward": Decimal(1)})
    before = study.settings()
    with pytest.raises(Refusal, match=message):
        change(study, **{"reason": "Because"} | given)
    assert study.settings() == before and not study.amendments.exists()
