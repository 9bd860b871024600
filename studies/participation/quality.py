"""Flags for a finished sitting. They rest on catch trials, timing and sides, never on scored accuracy."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from studies.models import Study

FLAGS = {
    "failed-catch": "failed a catch trial",
    "too-fast": "answered too fast",
    "one-sided": "chose one side nearly always",
    "skipped": "skipped many pairs",
    "away": "spent long away from the page",
}
MIN_ANSWERS_FOR_SIDES = 16  # with fewer, honest people would look one-sided by chance


class Given(NamedTuple):
    choice: str
    response_ms: int
    away_ms: int
    catch_answer: str


def review(study: Study, answers: Sequence[Given]) -> tuple[list[str], bool]:
    """Return the sitting's flags, and whether the study's rules exclude it. Unseen pairs count for nothing."""
    choices = Counter(answer.choice for answer in answers)
    chosen = [answer for answer in answers if answer.choice in ("left", "right")]
    failed = sum(answer.catch_answer not in ("", answer.choice) for answer in chosen)
    fast = sum(answer.response_ms < study.too_fast_ms for answer in chosen)
    favoured = max(choices["left"], choices["right"])

    raised = {
        "failed-catch": failed > 0,
        "too-fast": fast > study.max_fast_share * len(chosen),
        "one-sided": len(chosen) >= MIN_ANSWERS_FOR_SIDES and favoured > study.max_side_share * len(chosen),
        "skipped": choices["skip"] > study.max_skip_share * len(answers),
        "away": sum(answer.away_ms for answer in answers) > study.max_away_seconds * 1000,
    }
    tolerated = {"failed-catch": failed <= study.max_failed_catches, "away": not study.exclude_away}
    flags = [flag for flag in FLAGS if raised[flag]]
    return flags, any(not tolerated.get(flag) for flag in flags)


def exclusion_rules(study: Study) -> list[str]:
    rules = {
        f"more than {study.max_failed_catches} of its catch trials failed": study.max_failed_catches
        < study.catch_trials,
        f"over {100 * study.max_fast_share:g}% of answers under {study.too_fast_ms} ms": (
            study.max_fast_share < 1 and study.too_fast_ms
        ),
        f"over {100 * study.max_side_share:g}% of answers on one side": study.max_side_share < 1,
        f"over {100 * study.max_skip_share:g}% of pairs skipped": study.max_skip_share < 1,
        f"over {study.max_away_seconds} seconds away from the page": study.exclude_away,
    }
    return [rule for rule, applies in rules.items() if applies]
