"""Who holds and who wins each seat. Every change is a conditional update, so races have one winner."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import Max, QuerySet
from django.utils import timezone

from studies.models import OPEN_SEAT, Seat, Sitting, Study
from studies.models.sql import run_sql

State = Sitting.State


def open_seats(study: Study) -> QuerySet[Seat]:
    return Seat.objects.filter(OPEN_SEAT, study=study)


def open_count(study: Study) -> int:
    return open_seats(study).count()


def lease(study: Study, seen_blocks: Sequence[int], *, share: bool) -> int | None:
    """Lease the open seat that has been free longest, and return its id.

    With `share`, take the stalest lease when none is free, or failing that a seat already won.
    """
    now = timezone.now()
    conditions = ["study_id = %s", "winner_id IS NULL", "NOT retired"]
    values: list[object] = [now + timedelta(minutes=study.lease_minutes), study.pk]
    if not share:
        conditions.append("free_at <= %s")
        values.append(now)
    if seen_blocks:
        # A make-up block mixes pairs from any block, so only newcomers are sure not to have seen them.
        conditions.append(f"makeup_round = 0 AND block NOT IN ({', '.join(['%s'] * len(seen_blocks))})")
        values.extend(seen_blocks)
    lock = "FOR NO KEY UPDATE SKIP LOCKED" if connection.features.has_select_for_update_skip_locked else ""
    leased = run_sql(
        f"""UPDATE studies_seat SET free_at = %s WHERE id = (
                SELECT id FROM studies_seat WHERE {" AND ".join(conditions)} ORDER BY free_at, id LIMIT 1 {lock}
            ) RETURNING id""",
        values,
    )
    if leased:
        return leased[0][0]
    if not share:
        return None
    unseen = study.seats.filter(makeup_round=0, retired=False).exclude(block__in=seen_blocks)
    return unseen.values_list("pk", flat=True).first()


def renew(sitting_id: int) -> None:
    sitting = Sitting.objects.filter(pk=sitting_id, state=State.STARTED)
    now = timezone.now()
    for seat_id, minutes in sitting.values_list("seat_id", "study__lease_minutes"):
        sitting.update(active_at=now)
        Seat.objects.filter(pk=seat_id).update(free_at=now + timedelta(minutes=minutes))


def claim(sitting: Sitting) -> bool:
    """Win the sitting's own seat or, if it came too late, a free one showing the same pairs on the same sides."""
    own = "UPDATE studies_seat SET winner_id = %s WHERE id = %s AND winner_id IS NULL AND NOT retired RETURNING id"
    if run_sql(own, [sitting.pk, sitting.seat_id]):
        return True
    free = _same_sides(sitting.seat).filter(OPEN_SEAT, free_at__lte=timezone.now())
    return any(free.filter(pk=seat.pk).update(winner=sitting) for seat in free)


def add_flag(sitting: Sitting, flag: str) -> None:
    with transaction.atomic():
        sitting.refresh_from_db(from_queryset=Sitting.objects.select_for_update(no_key=True))
        if flag not in sitting.flags:
            sitting.flags.append(flag)
            sitting.save(update_fields=["flags"])


def vacate(sitting: Sitting) -> None:
    """Give up what a sitting has just stopped holding: its lease, or the seat that it won."""
    seat = Seat.objects.select_for_update(no_key=True).filter(winner=sitting).first()
    if seat is None:
        return _shorten_lease(sitting.seat)
    seat.winner = None
    if seat.study.seats.filter(makeup_round__gt=seat.makeup_round).exists():
        # Refilling it could answer a skipped pair that a make-up seat has already made good.
        seat.retired = True
    else:
        surplus = Sitting.objects.filter(seat__in=_same_sides(seat), state=State.SURPLUS)
        heirs = (heir for heir in surplus.order_by("finished_at") if surplus.filter(pk=heir.pk).move(State.WON))
        seat.winner = next(heirs, None)
    seat.save(update_fields=["winner", "retired"])
    _shorten_lease(seat)


def _same_sides(seat: Seat) -> QuerySet[Seat]:
    numbers = range(seat.number % 2, seat.study.answers_per_pair, 2)
    return Seat.objects.filter(study=seat.study, block=seat.block, number__in=numbers)


def _shorten_lease(seat: Seat) -> None:
    """End a lease now, or when that of anyone still working on the seat ends."""
    last_active = seat.sittings.filter(state=State.STARTED).aggregate(last=Max("active_at"))["last"]
    free_at = last_active + timedelta(minutes=seat.study.lease_minutes) if last_active else timezone.now()
    Seat.objects.filter(pk=seat.pk).update(free_at=free_at)
