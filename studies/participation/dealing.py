"""Turn a study's pairs into seats and trials."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from django.db import transaction
from django.db.models import Count, Max, QuerySet

from studies.design.blocks import deal_blocks, higher_on_left
from studies.models import Answer, Pair, Seat, Sitting, Study, Trial
from studies.models.sql import insert_rows
from studies.participation.seats import open_seats

NEVER_LEASED = datetime(2000, 1, 1, tzinfo=UTC)
MAX_MAKEUP_ROUNDS = 3  # a pair that everyone skips must not hold the study open
OPPOSITE = {"": "", "left": "right", "right": "left"}
TRIAL_COLUMNS = ["seat_id", "position", "pair_id", "a_on_left", "catch_answer"]
PAIR_FIELDS = {
    "id": "id", "kind": "kind", "category": "category", "bin_low": "bin_low",
    "person_a": "photo_a__person", "person_b": "photo_b__person",
    "value_a": "photo_a__value", "value_b": "photo_b__value",
}  # fmt: skip


class Card(NamedTuple):
    pair_id: int | None
    kind: str
    a_is_higher: bool


SHAPES = Card(None, Pair.Kind.CATCH.value, True)  # A catch trial with no pair shows a star and a circle.


def asked_pairs(study: Study) -> QuerySet[Pair]:
    """The pairs that want `answers_per_pair` answers each, in every condition."""
    return study.pairs.filter(kind__in=[Pair.Kind.SCORED, *([Pair.Kind.AUDIT] if study.audit_people else [])])


def deal_seats(study: Study) -> None:
    _deal(study, _frame(asked_pairs(study)), _conditions(study), seats=study.answers_per_pair, makeup_round=0)


def deal_makeup(study: Study) -> None:
    """Once every seat is won, deal new ones for the answers that skips and failed photos left wanting."""
    if open_seats(study).exists():
        return
    with transaction.atomic():
        study = Study.objects.select_for_update(no_key=True).get(pk=study.pk)
        next_round = _last_round(study) + 1
        if next_round > MAX_MAKEUP_ROUNDS + study.amendments.count() or open_seats(study).exists():
            return
        counted = Answer.objects.filter(
            sitting__study=study, sitting__state=Sitting.State.WON, choice__in=["left", "right"]
        )
        pairs = _frame(asked_pairs(study))
        for condition in _conditions(study):
            given = counted.filter(trial__seat__condition=condition).values_list("trial__pair").annotate(Count("id"))
            wanting = study.answers_per_pair - pairs["id"].map(dict(given)).fillna(0)
            for layer in range(study.answers_per_pair):
                if (wanting > layer).any():
                    _deal(study, pairs[wanting > layer], [condition], seats=1, makeup_round=next_round)


def deal_late(study: Study, pairs: QuerySet[Pair], seats: int) -> None:
    """Deal pairs that joined after launch. Their blocks reuse catch pairs, so they go to newcomers only."""
    if len(frame := _frame(pairs)):
        _deal(study, frame, _conditions(study), seats, makeup_round=max(1, _last_round(study)))


def add_seats(study: Study, before: int) -> None:
    """Follow a rise in `answers_per_pair`. Each block keeps its pairs, so nobody can meet one twice."""
    last_seats = study.seats.filter(makeup_round=0, number=before - 1)
    live = Trial.objects.filter(seat__in=last_seats, void=False)
    layouts: dict[tuple[int, int], list[tuple[int | None, bool, str]]] = {}
    fields = "seat__block", "seat__condition", "pair", "a_on_left", "catch_answer"
    for block, condition, pair, a_on_left, catch_answer in live.order_by("pk").values_list(*fields):
        layouts.setdefault((block, condition), []).append((pair, a_on_left, catch_answer))
    asking = {block for (block, _), shown in layouts.items() if not all(catch_answer for *_, catch_answer in shown)}
    rng, trials = _generator(study, 5, study.answers_per_pair), []
    numbers = range(before, study.answers_per_pair)
    for seat in _make_seats(study, sorted(asking), _conditions(study), numbers, 0, rng):
        mirrored, shown = (seat.number - before) % 2 == 0, layouts[seat.block, seat.condition]
        for position, index in enumerate(rng.permutation(len(shown)).tolist()):
            pair, a_on_left, answer = shown[index]
            trials.append((seat.pk, position, pair, a_on_left != mirrored, OPPOSITE[answer] if mirrored else answer))
    insert_rows(Trial, TRIAL_COLUMNS, trials)
    dealt = live.exclude(pair=None).values("pair")
    deal_late(study, asked_pairs(study).exclude(pk__in=dealt), study.answers_per_pair - before)


def _conditions(study: Study) -> list[int]:
    return list(range(len(study.all_conditions)))


def _generator(study: Study, *purpose: int) -> np.random.Generator:
    """Sides, orders and conditions come from the study's secret: the seed is published, and usually 0."""
    return np.random.default_rng([int(study.secret, 16), *purpose])


def _last_round(study: Study) -> int:
    return study.seats.aggregate(last=Max("makeup_round", default=0))["last"]


def _frame(pairs: QuerySet[Pair]) -> pd.DataFrame:
    rows = pairs.order_by("kind", "number").values_list(*PAIR_FIELDS.values())
    return pd.DataFrame(list(rows), columns=list(PAIR_FIELDS))


def _make_seats(
    study: Study,
    blocks: Sequence[int],
    conditions: list[int],
    numbers: range,
    makeup_round: int,
    rng: np.random.Generator,
) -> list[Seat]:
    """Seats are offered in the order in which they are made.

    So every pair gets a first answer before any gets a second, and each run of newcomers as long as the list of
    conditions holds each condition once, in random order.
    """
    return Seat.objects.bulk_create(
        Seat(
            study=study,
            block=block,
            condition=condition,
            number=number,
            makeup_round=makeup_round,
            free_at=NEVER_LEASED,
        )
        for number in numbers
        for block in blocks
        for condition in rng.permutation(conditions).tolist()
    )


def _deal(study: Study, pairs: pd.DataFrame, conditions: list[int], seats: int, makeup_round: int) -> None:
    first_block = study.seats.aggregate(last=Max("block", default=-1))["last"] + 1
    rng = _generator(study, 4, first_block)
    dealt = deal_blocks(pairs, study.block_size, study.seed)
    blocks = {first_block + int(block): rows for block, rows in sorted(pd.Series(dealt).groupby(dealt).indices.items())}
    made = _make_seats(study, list(blocks), conditions, range(seats), makeup_round, rng)
    seat_ids = {(seat.block, seat.condition, seat.number): seat.pk for seat in made}

    asked, catches = _cards(pairs), _cards(_frame(study.pairs.filter(kind=Pair.Kind.CATCH)))
    catches += [SHAPES] * (study.catch_trials - len(catches))
    next_catches, trials = cycle(catches), []
    for block, rows in blocks.items():
        cards = [*(asked[row] for row in rows), *islice(next_catches, study.catch_trials)]
        kinds = np.array([card.kind for card in cards])
        for condition in conditions:
            for number, sides in enumerate(higher_on_left(kinds, seats, rng).tolist()):
                seat_id = seat_ids[block, condition, number]
                for position, index in enumerate(rng.permutation(len(cards)).tolist()):
                    card, higher_side = cards[index], "left" if sides[index] else "right"
                    catch_answer = higher_side if card.kind == SHAPES.kind else ""
                    trials.append((seat_id, position, card.pair_id, sides[index] == card.a_is_higher, catch_answer))
    insert_rows(Trial, TRIAL_COLUMNS, trials)


def _cards(pairs: pd.DataFrame) -> list[Card]:
    a_is_higher = pairs["value_a"] > pairs["value_b"]
    return list(map(Card, pairs["id"].tolist(), pairs["kind"].tolist(), a_is_higher.tolist()))
