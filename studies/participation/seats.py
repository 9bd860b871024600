"""Who holds and who wins each seat. Every change is a conditional update, so races have one winner."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import connection
from django.db.models import Max, QuerySet
from django.utils import timezone

from studies.models import OPEN_SEAT, Seat, Sitting, Study
from studies.models.sql import run_sql

State = Sitting.State


def open_seats(study: Study) -> QuerySet[Seat]:
    return Seat.objects.filter(OPEN_SEAT, study=study)


def open_count(study: Study) -> int:
    return open_seats(study).count()


def has_room(study: Study, earlier: Sequence[Seat]) -> bool:
    """Whether `lease` would find a seat without sharing a firm lease."""
    available, values = _available(study, earlier, share=False)
    return bool(run_sql(f"{available} LIMIT 1", values))


def lease(study: Study, earlier: Sequence[Seat], *, share: bool, firm: bool) -> Seat | None:
    """Lease the open seat that has been free longest or, if none is, the stalest whose lease is not firm.

    `earlier` are the person's other seats. With `share`, a firm lease will do too, or failing that a seat already won.
    """
    available, values = _available(study, earlier, share=share)
    lock = "FOR NO KEY UPDATE SKIP LOCKED" if connection.features.has_select_for_update_skip_locked else ""
    leased = run_sql(
        f"""UPDATE studies_seat SET free_at = %s, firm = %s WHERE id = ({available} ORDER BY free_at, id LIMIT 1 {lock})
            RETURNING id, block, condition, makeup_round""",
        [timezone.now() + timedelta(minutes=study.lease_minutes), firm, *values],
    )
    for pk, block, condition, makeup_round in leased:
        return Seat(pk=pk, study=study, block=block, condition=condition, makeup_round=makeup_round)
    if not share:
        return None
    unseen = study.seats.filter(makeup_round=0, retired=False).exclude(block__in=[seat.block for seat in earlier])
    return (unseen.filter(condition=earlier[0].condition) if earlier else unseen).first()


def _available(study: Study, earlier: Sequence[Seat], *, share: bool) -> tuple[str, list[object]]:
    clauses = ["study_id = %s", "winner_id IS NULL", "NOT retired"]
    values: list[object] = [study.pk]
    if not share:
        clauses.append("(free_at <= %s OR NOT firm)")
        values.append(timezone.now())
    if earlier:
        # A make-up block mixes pairs from any block, so only newcomers are sure not to have seen them.
        clauses.append(f"condition = %s AND makeup_round = 0 AND block NOT IN ({', '.join(['%s'] * len(earlier))})")
        values += [earlier[0].condition, *(seat.block for seat in earlier)]
    # SQLite takes the unique index on winners to hold one NULL, and would sort every study's open seats.
    hint = "INDEXED BY open_seats" if connection.vendor == "sqlite" else ""
    return f"SELECT id FROM studies_seat {hint} WHERE {' AND '.join(clauses)}", values


def renew(sitting_id: int) -> None:
    sitting = Sitting.objects.filter(pk=sitting_id, state=State.STARTED)
    now = timezone.now()
    for seat_id, minutes in sitting.values_list("seat_id", "study__lease_minutes"):
        sitting.update(active_at=now)
        Seat.objects.filter(pk=seat_id).update(free_at=now + timedelta(minutes=minutes))


def hold(sitting: Sitting) -> None:
    """Keep the seat of a sitting that has just finished for one more lease, while its marketplace is asked."""
    until = timezone.now() + timedelta(minutes=sitting.study.lease_minutes)
    Seat.objects.filter(pk=sitting.seat_id).update(free_at=until)


def claim(sitting: Sitting) -> bool:
    """Win the sitting's own seat or, if it came too late, a free one showing the same pairs on the same sides."""
    own = "UPDATE studies_seat SET winner_id = %s WHERE id = %s AND winner_id IS NULL AND NOT retired RETURNING id"
    if run_sql(own, [sitting.pk, sitting.seat_id]):
        return True
    free = _same_sides(sitting.seat).filter(OPEN_SEAT, free_at__lte=timezone.now())
    return any(free.filter(pk=seat.pk).update(winner=sitting) for seat in free)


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
    return Seat.objects.filter(study=seat.study, block=seat.block, condition=seat.condition, number__in=numbers)


def _shorten_lease(seat: Seat) -> None:
    """End a lease now, or when that of anyone still working on the seat ends."""
    holders = seat.sittings.filter(state__in=[State.STARTED, State.PENDING])
    last_active = holders.aggregate(last=Max("active_at"))["last"]
    free_at = last_active + timedelta(minutes=seat.study.lease_minutes) if last_active else timezone.now()
    Seat.objects.filter(pk=seat.pk).update(free_at=free_at)
