from decimal import Decimal

import numpy as np
import pytest

from studies.design.bins import category, gap
from studies.errors import Refusal
from studies.lifecycle import amend, amend_photos, launch, relabelling
from studies.lifecycle.consequences import Unconfirmed
from studies.lifecycle.prepare import prepare
from studies.lifecycle.recruit import sync
from studies.lifecycle.register import register
from studies.models import Answer, Pair, Trial
from studies.participation.retiring import pairs_showing
from studies.scoring import worker
from studies.scoring.contestants import add_contestant
from tests.factories import complete, draft_study, launched_study, make_dataset, ready_study
from tests.lifecycle.conftest import agreed, busiest_photo, cells, fill, foreseen
from tests.participation.checks import assert_exactly_filled
from tests.scoring.conftest import bars, predictions_of, score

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
            relabelling.correct_label(study, photo=photo.item, value=str(photo.value + 6), reason="Typo")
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
    for wrong in (None, "another token") if cost else ():
        with pytest.raises(Unconfirmed):
            amend.add_answers(study, answers=2, reason="More", confirmed=wrong)
        assert (study.state, study.answers_per_pair, study.seats.count()) == ("closed", 1, 1)
    assert agreed(amend.add_answers, study, answers=2, reason="More").cost == cost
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
    correction = {"photo": photo.item, "column": "gender", "value": label.title(), "reason": "Miscoded"}
    with pytest.raises(Unconfirmed, match="In “A test”: Corrected one photo's gender"):
        relabelling.correct_label(study, **correction)
    agreed(relabelling.correct_label, study, **correction)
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
        (relabelling.correct_label, {"photo": "img_1.jpg", "value": "24,5"}, "such as 24.5"),
        (relabelling.correct_label, {"photo": "img_1.jpg", "value": "nan"}, "not a possible BMI"),
        (relabelling.correct_label, {"photo": "img_1.jpg", "value": "x", "column": "gender"}, "female, male"),
    ],
)
def test_a_refused_amendment_changes_nothing(change, given, message):
    study = launched_study(make_dataset(pictures=None), route={"reward": Decimal(1)})
    before = study.settings()
    with pytest.raises(Refusal, match=message):
        change(study, **{"reason": "Because"} | given)
    assert study.settings() == before and not study.amendments.exists()


def test_a_label_returns_to_draft_only_the_ready_studies_that_it_spoils_and_says_so_first(db):
    study = launched_study(make_dataset(pictures=None))
    spoilt, spared = (
        ready_study(study.dataset, name=name, seed=seed) for seed, name in enumerate(["Spoilt", "Spared"], 1)
    )
    register(spoilt)
    shown = (pair.photo_a for pair in spoilt.pairs.filter(kind="scored"))
    photo = next(photo for photo in shown if not pairs_showing(spared, [photo.pk]))
    correction = {"photo": photo.item, "value": str(photo.value + 25), "reason": "Typo"}
    said = " ".join(foreseen(relabelling.correct_label, study, **correction).lines)
    assert "“Spoilt” returns to draft" in said and "register it again" in said and "Spared" not in said
    assert set(study.dataset.studies.values_list("state", flat=True)) == {"collecting", "ready"}
    agreed(relabelling.correct_label, study, **correction)
    states = dict(study.dataset.studies.values_list("name", "state"))
    assert states == {"A test": "collecting", "Spoilt": "draft", "Spared": "ready"}
    assert "Returned to draft" in spoilt.actions.last().detail


def test_someone_whose_age_is_corrected_to_17_leaves_every_pair(db):
    study = launched_study(make_dataset(pictures=None, trait="age"))
    photo, planned = busiest_photo(study), cells(study)
    relabelling.correct_label(study, photo=photo.item, value="17", reason="Checked the form")
    theirs = study.dataset.photos.filter(person=photo.person)
    assert set(theirs.values_list("minor", "pairable")) == {(True, False)} and len(theirs) == 2
    assert set(pairs_showing(study, theirs).values_list("kind", flat=True)) == {"retired"}
    assert cells(study) == planned and "under 18" in study.amendments.get().summary


def test_a_model_that_learned_from_a_corrected_label_is_fitted_again(enter, tmp_path):
    study = draft_study(bars(people=60, test_people=30), group="none", per_cell=3)
    study.dataset.basis = "Made up"
    study.dataset.save()
    learner = enter(study)
    rows = "".join(f"{photo.item},{photo.value}\n" for photo in study.dataset.photos.all())
    (tmp_path / "brought.csv").write_text(f"item,prediction\n{rows}")
    add_contestant(study, {"predictions": "brought.csv"}, tmp_path)
    prepare(study)
    score(study)
    launch.launch(study)
    before = predictions_of(learner)
    tested, trained = (study.dataset.photos.filter(split=split).first() for split in ("test", "train"))
    relabelling.correct_label(study, photo=tested.item, value=str(tested.value + 0.001), reason="Typo")
    assert set(study.contestants.values_list("state", flat=True)) == {"done"}
    relabelling.correct_label(study, photo=trained.item, value="90", reason="Typo")
    assert list(study.contestants.values_list("state", flat=True)) == ["scoring", "done"]
    worker.work()
    after = predictions_of(learner)
    assert after.index.equals(before.index) and not after["predicted"].equals(before["predicted"])
    assert "Fitted again, having learned from it: “onnx”." in study.amendments.last().summary
