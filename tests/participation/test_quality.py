import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.models import Sitting, Study
from studies.participation.progress import by_flag
from studies.participation.quality import Given, review
from tests.factories import complete, launched_study


def sitting(scored=("left", "right") * 15, catches=("left",) * 4, ms=1200, away=0):
    return [Given(choice, ms, away, "") for choice in scored] + [Given(choice, ms, 0, "left") for choice in catches]


@pytest.mark.parametrize(
    ("answers", "flags", "excluded"),
    [
        (sitting(), [], False),
        (sitting(catches=["right", "left", "left", "left"]), ["failed-catch"], False),
        (sitting(catches=["right", "right", "left", "left"]), ["failed-catch"], True),
        (sitting(ms=299), ["too-fast"], True),
        (sitting(scored=["left"] * 30), ["one-sided"], True),
        (sitting(scored=["left"] * 4), [], False),
        (sitting(scored=["skip"] * 30), ["skipped"], True),
        (sitting(away=3000), ["away"], False),
        ([Given("unseen", 0, 0, "left")] * 30 + sitting(["left"], []), [], False),
    ],
)
def test_the_default_rules(answers, flags, excluded):
    assert review(Study(), answers) == (flags, excluded)


@given(st.permutations(["left"] * 15 + ["right"] * 15))
def test_which_scored_pairs_were_right_plays_no_part(choices):
    assert review(Study(), sitting(scored=choices)) == ([], False)


@pytest.mark.field_failure
def test_scripted_responders_are_flagged_and_still_handed_off_for_pay(visit):
    study = launched_study(block_size=24, answers_per_pair=70)
    rng = random.Random(0)

    def scripted(choose):
        task = visit(study).consent()
        task.post("answers", answers=[{"position": n, "choice": choose(), "ms": 1500} for n in task.unanswered()])
        task.finish()
        return Sitting.objects.get(pk=task.sitting["id"])

    assert scripted(lambda: "left").flags == ["failed-catch", "one-sided"]
    guessers = [scripted(lambda: rng.choice(["left", "right"])) for _ in range(64)]
    assert sum("failed-catch" in each.flags for each in guessers) >= 55  # four catch trials miss 1 in 16
    complete(visit(study), ms=40)
    assert study.sittings.latest("pk").flags == ["too-fast"] and by_flag(study)["too-fast"] == 1
    assert not study.sittings.filter(finished_at=None).exists()
