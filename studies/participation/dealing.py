"""Turn a study's pairs into seats and trials."""

from datetime import UTC, datetime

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


def asked_pairs(study: Study) -> QuerySet[Pair]:
    """The pairs that want `answers_per_pair` answers each."""
    return study.pairs.filter(kind__in=[Pair.Kind.SCORED, *([Pair.Kind.AUDIT] if study.audit_people else [])])


def deal_seats(study: Study) -> None:
    _deal(study, _frame(asked_pairs(study)), seats=study.answers_per_pair, makeup_round=0)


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
        given = dict(counted.values_list("trial__pair").annotate(Count("id")))
        pairs = _frame(asked_pairs(study))
        wanting = study.answers_per_pair - pairs["id"].map(given).fillna(0)
        for layer in range(study.answers_per_pair):
            if (wanting > layer).any():
                _deal(study, pairs[wanting > layer], seats=1, makeup_round=next_round)


def deal_late(study: Study, pairs: QuerySet[Pair], seats: int) -> None:
    """Deal pairs that joined after launch. Their blocks reuse catch pairs, so they go to newcomers only."""
    if len(frame := _frame(pairs)):
        _deal(study, frame, seats, makeup_round=max(1, _last_round(study)))


def add_seats(study: Study, before: int) -> None:
    """Follow a rise in `answers_per_pair`. Each block keeps its pairs, so nobody can meet one twice."""
    last_seats = study.seats.filter(makeup_round=0, number=before - 1)
    live = Trial.objects.filter(seat__in=last_seats, void=False)
    blocks: dict[int, list[tuple[int, bool, str]]] = {}
    fields = "seat__block", "pair", "a_on_left", "catch_answer"
    for block, pair, a_on_left, catch_answer in live.order_by("pk").values_list(*fields):
        blocks.setdefault(block, []).append((pair, a_on_left, catch_answer))
    made = Seat.objects.bulk_create(
        Seat(study=study, block=block, number=number, free_at=NEVER_LEASED)
        for number in range(before, study.answers_per_pair)
        for block, shown in blocks.items()
        if not all(catch_answer for *_, catch_answer in shown)
    )
    rng, trials = np.random.default_rng([study.seed, 5, study.answers_per_pair]), []
    for seat in made:
        mirrored = (seat.number - before) % 2 == 0
        for position, index in enumerate(rng.permutation(len(blocks[seat.block])).tolist()):
            pair, a_on_left, answer = blocks[seat.block][index]
            trials.append((seat.pk, position, pair, a_on_left != mirrored, OPPOSITE[answer] if mirrored else answer))
    insert_rows(Trial, TRIAL_COLUMNS, trials)
    deal_late(study, asked_pairs(study).exclude(pk__in=live.values("pair")), study.answers_per_pair - before)


def _last_round(study: Study) -> int:
    return study.seats.aggregate(last=Max("makeup_round", default=0))["last"]


def _frame(pairs: QuerySet[Pair]) -> pd.DataFrame:
    rows = pairs.order_by("kind", "number").values_list(*PAIR_FIELDS.values())
    return pd.DataFrame(list(rows), columns=list(PAIR_FIELDS))


def _deal(study: Study, pairs: pd.DataFrame, seats: int, makeup_round: int) -> None:
    first_block = study.seats.aggregate(last=Max("block", default=-1))["last"] + 1
    rng = np.random.default_rng([study.seed, 4, first_block])
    dealt = deal_blocks(pairs, study.block_size, study.seed)
    blocks = [rows for _, rows in sorted(pd.Series(dealt).groupby(dealt).indices.items())]

    # Seats are offered in this order, so every pair gets a first answer before any gets a second.
    made = Seat.objects.bulk_create(
        Seat(
            study=study,
            block=first_block + block,
            number=number,
            makeup_round=makeup_round,
            free_at=NEVER_LEASED,
        )
        for number in range(seats)
        for block in range(len(blocks))
    )
    catches = _frame(study.pairs.filter(kind=Pair.Kind.CATCH))
    shown = pd.concat([pairs, catches]) if len(catches) else pairs
    ids, kinds = shown["id"].to_numpy(), shown["kind"].to_numpy(str)
    a_is_higher = (shown["value_a"] > shown["value_b"]).to_numpy()

    trials, per_block = [], min(study.catch_trials, len(catches))
    for block, rows in enumerate(blocks):
        its_catches = [(block * per_block + each) % len(catches) for each in range(per_block)]
        rows = np.concatenate([rows, len(pairs) + np.array(its_catches, int)])
        for number, left in enumerate(higher_on_left(kinds[rows], seats, rng)):
            seat_id = made[number * len(blocks) + block].pk
            for position, index in enumerate(rng.permutation(len(rows)).tolist()):
                row = rows[index]
                catch_answer = ("left" if left[index] else "right") if row >= len(pairs) else ""
                trials.append((seat_id, position, int(ids[row]), bool(left[index] == a_is_higher[row]), catch_answer))
    insert_rows(Trial, TRIAL_COLUMNS, trials)
