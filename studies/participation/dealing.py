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
        Study.objects.select_for_update(no_key=True).get(pk=study.pk)
        next_round = (study.seats.aggregate(last=Max("makeup_round"))["last"] or 0) + 1
        if next_round > MAX_MAKEUP_ROUNDS or open_seats(study).exists():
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

    trials = []
    for block, rows in enumerate(blocks):
        its_catches = [(block * study.catch_trials + each) % len(catches) for each in range(study.catch_trials)]
        rows = np.concatenate([rows, len(pairs) + np.array(its_catches, int)])
        for number, left in enumerate(higher_on_left(kinds[rows], seats, rng)):
            seat_id = made[number * len(blocks) + block].pk
            for position, index in enumerate(rng.permutation(len(rows)).tolist()):
                row = rows[index]
                catch_answer = ("left" if left[index] else "right") if row >= len(pairs) else ""
                trials.append((seat_id, position, int(ids[row]), bool(left[index] == a_is_higher[row]), catch_answer))
    insert_rows(Trial, ["seat_id", "position", "pair_id", "a_on_left", "catch_answer"], trials)
