"""How far collection has come."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Q
from django.utils import timezone

from studies.models import Sitting, Study


@dataclass(frozen=True)
class Progress:
    seats: int
    won: int
    active: int
    abandoned: int
    surplus: int
    excluded: int
    withdrawn: int
    flagged: int


def progress(study: Study) -> Progress:
    recent = Q(active_at__gt=timezone.now() - timedelta(minutes=study.lease_minutes))
    started = Q(state=Sitting.State.STARTED)
    counts = study.sittings.aggregate(
        active=Count("pk", filter=started & recent),
        abandoned=Count("pk", filter=started & ~recent),
        flagged=Count("pk", filter=~Q(flags=[])),
        **{
            state: Count("pk", filter=Q(state=state)) for state in ("won", "surplus", "excluded", "withdrawn")
        },
    )
    return Progress(seats=study.seats.filter(retired=False).count(), **counts)
