import io
import random
import shutil
from base64 import b64decode
from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from studies.lifecycle import recruit
from studies.models import Answer, Payment, Sitting, Study
from studies.participation import motion, quality, standing, timing
from studies.participation.progress import by_flag, motion_failures, progress
from studies.participation.timing import Given
from studies.rehearsal.participants import CIRCLE, STAR, Observer, Refused
from tests.factories import complete, launched_study
from tests.participation.checks import PAID

ONE_SEAT = {"block_size": 24, "answers_per_pair": 1}
EARLIER = {"earlier_rules": True, "motion_check": False, "exclude_automated": False, "catch_trials": 4}


def answers(scored=("left", "right") * 15, catches=("left",) * 7, ms=1200, away=0):
    asked = [Given(choice, ms, away) for choice in scored]
    return asked + [Given(choice, ms, catch_answer="left", served_ms=1) for choice in catches]


def review(given, study=None, makeup=False):
    return quality.review(study or Study(), Sitting(motion="passed"), given, doubted=0, makeup=makeup)


def row(task):
    return Sitting.objects.get(pk=task.sitting["id"])


@pytest.mark.parametrize(
    ("given", "flags", "excluded_by"),
    [
        (answers(), [], []),
        (answers(catches=["right", *["left"] * 6]), ["failed-catch"], []),
        (answers(catches=["right", "right", *["left"] * 5]), ["failed-catch"], ["failed-catch"]),
        (answers(catches=["skip", "skip", *["left"] * 5]), ["failed-catch"], ["failed-catch"]),
        (answers(catches=["unseen", "unseen", *["left"] * 5]), ["few-judgments"], ["few-judgments"]),
        (answers(ms=299), ["too-fast"], ["too-fast"]),
        (answers(scored=["left"] * 30), ["one-sided"], ["one-sided"]),
        (answers(scored=["left"] * 4), [], []),
        (answers(scored=["skip"] * 30), ["few-judgments", "skipped"], ["few-judgments", "skipped"]),
        (answers(away=3000), ["away"], []),
        (answers(scored=["unseen"] * 15 + ["right"] * 15), [], []),
        (answers(scored=["unseen"] * 16 + ["right"] * 14), ["few-judgments"], ["few-judgments"]),
    ],
)
def test_the_default_rules(given, flags, excluded_by):
    assert review(given) == (flags, excluded_by)
    assert set(excluded_by) <= quality.rules(Study()).keys() <= quality.FLAGS.keys()


def test_a_pair_that_everyone_skips_does_not_fail_its_makeup_block():
    assert review(answers(scored=["skip"]), makeup=True) == ([], [])
    assert review(answers(scored=["unseen"]), makeup=True).excluded_by == ["few-judgments"]


@given(st.permutations(["left"] * 15 + ["right"] * 15))
def test_which_scored_pairs_were_right_plays_no_part(choices):
    assert review(answers(scored=choices)) == ([], [])


TRIAL = st.tuples(st.integers(250, 20_000), st.integers(0, 60_000), st.integers(0, 600_000))


@given(st.lists(TRIAL, min_size=1, max_size=40))
def test_real_answers_are_believed_however_early_the_photos_and_late_the_answers(trials):
    now, received, given = 1_000_000, 0, []
    for ms, fetched_ahead, delay in trials:
        received = max(received, now + ms + delay)
        given.append(Given("left", ms, served_ms=now - fetched_ahead, received_ms=received))
        now += ms
    assert not any(timing.doubts(given, consented_ms=900_000))


@given(st.integers(0, 5000), st.integers(0, 100))
def test_no_claim_gets_a_run_of_instant_answers_believed(claimed_ms, really_ms):
    given = [Given("left", claimed_ms, served_ms=1000, received_ms=1000 + n * really_ms) for n in range(1, 38)]
    assert timing.doubts(given, consented_ms=0).count("early") >= 16


def post_answers(task, receipts):
    right = ["left" if left > right else "right" for (_, left), (_, right) in task.shown()]
    given = [{"position": n, "choice": right[n], "ms": 1500, "receipt": receipts(n)} for n in task.unanswered()]
    task.post("answers", answers=given)
    task.finish()
    return row(task)


def test_a_script_with_the_answer_key_wins_nothing(visit):
    study = launched_study()
    blind, hasty, borrower, lender = (visit(study).consent() for _ in range(4))
    sittings = [
        post_answers(blind, lambda n: "1.0"),
        post_answers(hasty, lambda n: hasty.photos([n])[f"{n}/receipt"].decode()),
        post_answers(borrower, lambda n: lender.photos([n])[f"{n}/receipt"].decode()),
    ]
    assert [set(each.answers.values_list("doubt", flat=True)) for each in sittings] == [
        {"unserved"}, {"early"}, {"unserved"},
    ]  # fmt: skip
    assert all(each.excluded_by == ["impossible"] for each in sittings)
    blind.post("withdraw")
    assert row(blind).impossible


def test_going_on_without_every_pair_and_then_withdrawing_hides_nothing(visit):
    study = launched_study(route=PAID)
    for _ in range(2):
        task = visit(study).consent()
        study.sittings.update(consented_at=timezone.now() - timedelta(minutes=1))
        task.post("answers", answers=[{"position": n, "choice": "unseen", "ms": 0} for n in task.unanswered()])
        task.finish()
        task.post("withdraw")
        assert row(task).impossible and row(task).excluded_by == ["impossible", "few-judgments"]
    recruit.sync(study)
    assert list(Payment.objects.values_list("state", flat=True)) == ["held", "held"]


def test_someone_whose_photos_are_lost_wins_nothing_and_is_not_doubted(visit, settings):
    task = visit(launched_study()).consent()
    shutil.rmtree(settings.MEDIA_ROOT)
    Observer(1, np.random.default_rng(1)).take(task)
    task.finish()
    assert row(task).excluded_by == ["few-judgments"] and row(task).finished_at


def test_one_doubted_answer_is_no_judgment_and_spoils_nothing_else(visit):
    task = visit(launched_study(catch_trials=0)).consent()
    task.post("answers", answers=[{"position": 0, "choice": "left", "ms": 900}])
    complete(task)
    assert row(task).state == "won"
    assert list(Answer.objects.exclude(doubt="").values_list("choice", "doubt")) == [("unseen", "unserved")]


def test_a_study_under_the_earlier_rules_keeps_them(visit):
    study = launched_study(**EARLIER)
    task = visit(study)
    task.post("consent", adult=True, signs=["webdriver"])
    sitting = post_answers(task, lambda n: None)
    standing.disown(sitting)
    assert (sitting.state, sitting.flags) == ("won", ["unconfirmed"])
    assert quality.exclusion_rules(study) == [
        "more than 1 of its catch trials failed",
        "over 25% of answers under 300 ms",
        "over 90% of answers on one side",
        "over 50% of pairs skipped",
    ]


@pytest.mark.field_failure
def test_scripted_responders_are_flagged_and_still_handed_off_for_pay(visit):
    study = launched_study(block_size=24, answers_per_pair=2)

    def scripted(choose):
        task = visit(study).consent()
        task.answer_all([(position, choose(), 1500) for position in task.unanswered()])
        task.finish()
        return row(task)

    assert scripted(lambda: "left").flags == ["failed-catch", "one-sided"]
    complete(visit(study), ms=40)
    assert study.sittings.latest("pk").flags == ["too-fast"] and by_flag(study)["too-fast"] == 1
    assert not study.sittings.filter(finished_at=None).exists()


def test_about_one_guesser_in_sixteen_passes_the_catch_trials():
    rng = random.Random(0)
    guessers = [review(answers(catches=rng.choices(["left", "right"], k=7))) for _ in range(800)]
    assert 30 < sum(not verdict.excluded_by for verdict in guessers) < 70


def test_the_star_is_on_the_side_that_counts(visit):
    task = visit(launched_study()).consent()
    catches = {position: left == STAR for position, (left, _) in enumerate(task.shown()) if left in (STAR, CIRCLE)}
    served = task.photos(list(catches))

    def reach(picture):
        dark = np.argwhere(np.asarray(Image.open(io.BytesIO(picture)).convert("L")) < 128)
        return np.hypot(*(dark - 200).T).max()

    assert len(catches) == 7
    for position, star_on_left in catches.items():
        left, right = served[f"{position}/left"], served[f"{position}/right"]
        assert (reach(left) > reach(right)) == star_on_left and len(left) == len(right) and left[-2:] == right[-2:]


@pytest.mark.parametrize(
    ("headers", "signs", "how", "expected"),
    [
        ({}, ["webdriver", "made up"], "key", ["webdriver"]),
        ({"User-Agent": "HeadlessChrome/140"}, [], "key", ["headless"]),
        ({"Signature-Agent": '"https://agent.example"'}, [], "key", ["agent"]),
        ({}, [], "script", ["script"]),
    ],
)
def test_plain_signs_of_automation_exclude_but_do_not_hold_pay(visit, http, headers, signs, how, expected):
    task = visit(launched_study())
    http.headers.update(headers)
    task.post("consent", adult=True, signs=signs)
    complete(task, stop_after=99)
    Answer.objects.update(input=how)
    task.finish()
    assert (row(task).signs, row(task).excluded_by, row(task).impossible) == (expected, ["automated"], False)


def frames_of(clip):
    return np.frombuffer(clip, np.uint8).reshape(motion.FRAMES, motion.DOTS, 2)


def matches(before, after, frames_apart):
    """For each direction, how many dots of one frame turn up in the other, moved that way."""
    steps = (after[None] - before[:, None]).view(np.int8).reshape(-1, 2)
    angles = np.arange(8) * np.pi / 4
    expected = frames_apart * motion.STEP * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return (np.abs(steps[None] - expected[:, None]).max(axis=2) <= 1).sum(axis=1)


def watch(task):
    clips = [frames_of(b64decode(clip)) for clip in task.post("dots")["clips"]]
    return [int(matches(frames[0], frames[1], 1).argmax()) for frames in clips]


def test_the_direction_is_in_the_motion_and_not_in_stills():
    right = {1: 0, motion.LIFE_FRAMES: 0}
    for secret in map(str, range(20)):
        for clip, direction in zip(motion.clips(secret, 2), motion.directions(secret, 2), strict=True):
            frames = frames_of(clip)
            assert abs(frames.mean() - 127.5) < 10  # The dots do not pile up on the side that they drift to.
            for apart in right:
                right[apart] += matches(frames[10], frames[10 + apart], apart).argmax() == direction
    assert right[1] == 100 and right[motion.LIFE_FRAMES] < 25
    assert motion.TRIES * motion.CLIPS * motion.FRAMES / motion.FPS < 20


def test_the_motion_check_gives_two_tries_and_pays_either_way(visit):
    study = launched_study()
    second_time, never, unable = (visit(study) for _ in range(3))
    for task in (second_time, never, unable):
        complete(task, stop_after=99)
        assert task.post("finish")["sitting"]

    seen = watch(second_time)
    two_wrong = {"try": 2, "directions": [None, None, *seen[2:]]}
    second_time.post("motion", **two_wrong)
    second_time.post("motion", **two_wrong | {"directions": seen})  # Sent again, it is not marked again.
    assert second_time.sitting["motionTries"] == 1
    second_time.post("motion", **{"try": 1, "directions": [None, *watch(second_time)[1:]]})
    for tries in (2, 1):
        never.post("motion", **{"try": tries, "directions": [None] * 5})
    never.post("motion", **{"try": 0, "directions": watch(never)})
    unable.post("motion", **{"try": 2, "directions": []})

    assert [row(task).excluded_by for task in (second_time, never, unable)] == [[], *[["failed-motion"]] * 2]
    assert not study.sittings.filter(finished_at=None).exists() and motion_failures(study) == (2, 3)


def test_the_motion_check_cannot_be_tried_out_before_the_pairs_are_done(visit):
    task = visit(launched_study()).consent()
    for directions in (watch(task), [None] * 5):
        with pytest.raises(Refused, match="have not arrived"):
            task.post("motion", **{"try": 2, "directions": directions})
    assert row(task).motion_tries == 0


def test_a_sitting_counts_only_while_its_marketplace_owns_it(visit):
    study = launched_study(**ONE_SEAT, motion_check=False)
    task = visit(study)
    complete(task, stop_after=99)
    sitting = row(task)
    standing.finish(study, sitting, pending=True)
    assert (progress(study).pending, progress(study).won) == (1, 0)
    for step, state in [(standing.confirm, "won"), (standing.disown, "excluded"), (standing.confirm, "won")]:
        step(sitting)
        step(sitting)
        assert (row(task).state, study.seats.get().winner) == (state, sitting if state == "won" else None)
        assert row(task).excluded_by == ([] if state == "won" else ["unconfirmed"])
    standing.erase(sitting)
    standing.confirm(sitting)
    assert (progress(study).erased, progress(study).withdrawn, study.seats.get().winner) == (1, 0, None)
    with pytest.raises(TypeError):
        study.sittings.update(state="won")
