"""How far collection has come."""

from collections import Counter
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q, Sum
from django.utils import timezone

from studies.models import Answer, Pair, Sitting, Study, Tally

MAX_SEATS_COUNTED_LIVE = 1000
CELL = ("category", "bin_low", "bin_high")

CellCount = tuple[str, float, float, int, int]


@dataclass(frozen=True)
class Progress:
    seats: int
    won: int
    active: int
    abandoned: int
    surplus: int
    excluded: int
    withdrawn: int
    erased: int
    pending: int
    flagged: int


def progress(study: Study) -> Progress:
    recent = Q(active_at__gt=timezone.now() - timedelta(minutes=study.lease_minutes))
    started = Q(state__in=Sitting.UNFINISHED)
    counts = study.sittings.aggregate(
        active=Count("pk", filter=started & recent),
        abandoned=Count("pk", filter=started & ~recent),
        flagged=Count("pk", filter=~Q(flags=[])),
        **{str(state): Count("pk", filter=Q(state=state)) for state in (*Sitting.SOUND, "excluded", *Sitting.EMPTIED)},
    )
    return Progress(seats=study.seats.filter(retired=False).count(), **counts)


def by_flag(study: Study) -> dict[str, int]:
    counts: Counter[str] = Counter()
    for flags, sittings in study.sittings.exclude(flags=[]).values_list("flags").annotate(Count("pk")):
        counts.update(dict.fromkeys(flags, sittings))
    return dict(counts)


def by_condition(study: Study) -> list[tuple[str, int, int]]:
    """Each condition's name, its seats, and how many of them are won."""
    counts = study.seats.filter(retired=False).values_list("condition").annotate(Count("pk"), Count("winner"))
    found = {condition: (seats, won) for condition, seats, won in counts}
    return [(condition.name, *found.get(place, (0, 0))) for place, condition in enumerate(study.all_conditions)]


def motion_failures(study: Study) -> tuple[int, int]:
    """How many people failed or declined the motion check, and how many came to its end."""
    took = study.sittings.filter(motion_tries__gt=0).exclude(motion="")
    return took.exclude(motion=Sitting.Motion.PASSED).count(), took.count()


def by_cell(study: Study) -> list[CellCount]:
    """Each cell's category and edges, with the answers wanted and those won so far."""
    if tally := Tally.objects.filter(study=study).first():
        return [tuple(cell) for cell in tally.cells]
    return _count_cells(study)


def refresh_tally(study: Study) -> None:
    seats = study.seats.aggregate(seats=Count("pk"), last=Sum("pk"), winners=Sum("winner"))
    winners = str(list(seats.values()))
    if seats["seats"] <= MAX_SEATS_COUNTED_LIVE:
        Tally.objects.filter(study=study).delete()
    elif not Tally.objects.filter(study=study, winners=winners).exists():
        Tally.objects.update_or_create(study=study, defaults={"winners": winners, "cells": _count_cells(study)})


def _count_cells(study: Study) -> list[CellCount]:
    won = Answer.objects.filter(sitting__study=study, sitting__state=Sitting.State.WON, choice__in=["left", "right"])
    counts = won.filter(trial__void=False).values_list(*(f"trial__pair__{name}" for name in CELL)).annotate(Count("pk"))
    got = {row[:-1]: row[-1] for row in counts}
    cells = study.pairs.filter(kind=Pair.Kind.SCORED).values_list(*CELL).annotate(Count("pk")).order_by(*CELL)
    wanted = study.answers_per_pair * len(study.all_conditions)
    return [(*row[:-1], row[-1] * wanted, got.get(row[:-1], 0)) for row in cells]


def refresh_tallies() -> None:
    still_changing = Q(closed_at=None) | Q(closed_at__gt=timezone.now() - timedelta(days=1))
    for study in Study.objects.filter(still_changing, launched_at__isnull=False):
        refresh_tally(study)
