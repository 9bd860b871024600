"""Fill a study straight in the database, far sooner than participants could. Django must be set up first."""

from django.db.models import OuterRef, Subquery
from django.utils import timezone

from studies import recruiting
from studies.models import Participant, Sitting


def win_every_seat(study):
    """Each by a person with an id like Prolific's. Returns the winning sitting's id, by seat."""
    seats, now, route = list(study.seats.values_list("pk", flat=True)), timezone.now(), recruiting.current(study)
    people = Participant.objects.bulk_create(Participant(study=study, worker_id=f"{seat:024x}") for seat in seats)
    times = {"consented_at": now, "active_at": now, "finished_at": now}
    sittings = Sitting.objects.bulk_create(
        Sitting(study=study, participant=person, seat_id=seat, recruitment=route, state="won", **times)
        for seat, person in zip(seats, people, strict=True)
    )
    study.seats.update(winner=Subquery(Sitting.objects.filter(seat=OuterRef("pk")).values("pk")))
    return {sitting.seat_id: sitting.pk for sitting in sittings}
