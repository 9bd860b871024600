"""The rules for a finished sitting. They rest on checks, timing and sides, never on scored accuracy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from studies.models import IMPOSSIBLE, Pair, Sitting, Study, Trial
from studies.participation import motion
from studies.participation.timing import Given
from studies.phrases import counted

FAILED_MOTION, UNCONFIRMED = "failed-motion", "unconfirmed"
FLAGS = {
    IMPOSSIBLE: "cannot have been done in the page",
    "few-judgments": "judged too few pairs",
    FAILED_MOTION: "did not pass the motion check",
    "automated": "showed signs of automation",
    UNCONFIRMED: "was not confirmed by the marketplace",
    "failed-catch": "failed a catch trial",
    "too-fast": "answered too fast",
    "one-sided": "chose one side nearly always",
    "skipped": "skipped many pairs",
    "away": "spent long away from the page",
}
SIDES = ("left", "right")
MIN_ANSWERS_FOR_SIDES = 16  # with fewer, honest people would look one-sided by chance
MAX_DOUBTED = 2  # Two windows, or a clock that is being set, can make an honest answer or two look early.


class Verdict(NamedTuple):
    flags: list[str]
    excluded_by: list[str]


def review(study: Study, sitting: Sitting, answers: Sequence[Given], *, doubted: int, makeup: bool) -> Verdict:
    """Judge a sitting by its answers, of which the `doubted` ones come as unseen."""
    choices = Counter(answer.choice for answer in answers)
    chosen = [answer for answer in answers if answer.choice in SIDES]
    fast = sum(answer.response_ms < study.too_fast_ms for answer in chosen)
    favoured = max(choices["left"], choices["right"])
    # Were a skip no failure, a guesser could thin out the catch trials.
    attempts = SIDES if study.earlier_rules else (*SIDES, "skip")
    failed = sum(answer.choice in attempts and answer.catch_answer not in ("", answer.choice) for answer in answers)

    disbelieved = doubted > min(MAX_DOUBTED, len(answers) / 2)
    # Shapes are drawn, so the page gets those even when every photo is lost.
    has_shapes = study.catch_kind == Study.CatchKind.SHAPES and any(answer.catch_answer for answer in answers)
    never_looked = has_shapes and not any(answer.served_ms for answer in answers)

    raised = {
        IMPOSSIBLE: not study.earlier_rules and (disbelieved or never_looked),
        "few-judgments": not (study.earlier_rules or disbelieved) and _too_few(study, answers, failed, makeup),
        FAILED_MOTION: study.motion_check and sitting.motion != Sitting.Motion.PASSED,
        "automated": bool(sitting.signs),
        "failed-catch": failed > 0,
        "too-fast": fast > study.max_fast_share * len(chosen),
        "one-sided": len(chosen) >= MIN_ANSWERS_FOR_SIDES and favoured > study.max_side_share * len(chosen),
        "skipped": choices["skip"] > study.max_skip_share * len(answers),
        "away": sum(answer.away_ms for answer in answers) > study.max_away_seconds * 1000,
    }
    tolerated = {
        "failed-catch": failed <= study.max_failed_catches,
        "away": not study.exclude_away,
        "automated": not study.exclude_automated,
    }
    flags = [flag for flag in FLAGS if raised.get(flag)]
    return Verdict(flags, [flag for flag in flags if not tolerated.get(flag)])


def _too_few(study: Study, answers: Sequence[Given], failed_catches: int, makeup: bool) -> bool:
    asked = [answer.choice for answer in answers if not answer.catch_answer]
    # A make-up block holds the pairs that others skipped, and one that everyone skips must not hold the study open.
    judgments = (*SIDES, "skip") if makeup else SIDES
    if sum(choice in judgments for choice in asked) < study.min_judged_share * len(asked):
        return True
    unseen_catches = sum(answer.choice == "unseen" for answer in answers if answer.catch_answer)
    return failed_catches <= study.max_failed_catches < failed_catches + unseen_catches


def rules(study: Study) -> dict[str, str]:
    """Each rule that can exclude a sitting of this study, under its flag."""
    checked = not study.earlier_rules
    every_rule = [
        ("failed-catch", study.max_failed_catches < study.catch_trials,
         f"more than {study.max_failed_catches} of its catch trials failed"),
        ("too-fast", study.max_fast_share < 1 and study.too_fast_ms > 0,
         f"over {100 * study.max_fast_share:g}% of answers under {study.too_fast_ms} ms"),
        ("one-sided", study.max_side_share < 1, f"over {100 * study.max_side_share:g}% of answers on one side"),
        ("skipped", study.max_skip_share < 1, f"over {100 * study.max_skip_share:g}% of pairs skipped"),
        ("away", study.exclude_away, f"over {study.max_away_seconds} seconds away from the page"),
        ("few-judgments", checked,
         f"under {100 * study.min_judged_share:g}% of its pairs judged, or too many of its catch trials unseen"),
        (IMPOSSIBLE, checked,
         f"no picture fetched, or over {MAX_DOUBTED} answers to unsent photos or too soon by the server's clock"),
        (FAILED_MOTION, study.motion_check, f"the motion check not passed in {motion.TRIES} tries"),
        ("automated", checked and study.exclude_automated,
         "a browser that declares itself automated, or presses made by a script"),
        (UNCONFIRMED, checked, "no record of it at the marketplace, where one is checked"),
    ]  # fmt: skip
    return {flag: words for flag, applies, words in every_rule if applies}


def exclusion_rules(study: Study) -> list[str]:
    return list(rules(study).values())


def checks_in_words(study: Study) -> str:
    """For a Methods section."""
    sentences = []
    if study.catch_trials and study.catch_kind == Study.CatchKind.SHAPES:
        sentences.append("A catch trial showed a star and a circle, and asked for the star.")
    elif study.catch_trials:
        sentences.append("A catch trial showed two people from opposite ends of the range, who were in no scored pair.")
        catches = Trial.objects.filter(seat__study=study, catch_answer__in=SIDES)
        if catches.exclude(pair__kind=Pair.Kind.CATCH).exists():
            sentences.append("Once such a pair had been taken out, its trials asked for a star beside a circle.")
    if not study.earlier_rules:
        sentences.append(
            "An answer counted only if the server had sent its photos, and its clock left room for the time claimed."
        )
    if study.motion_check:
        sentences.append(
            f"After the last pair, participants named the direction of dots in {counted(motion.CLIPS, 'clip')}, "
            f"among {motion.DIRECTIONS} directions, and needed {motion.NEEDED} right in one of {motion.TRIES} tries. "
            "No single frame shows the direction."
        )
    return " ".join(sentences)
