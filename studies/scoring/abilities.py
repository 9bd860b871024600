"""Work that needs a library from the `scoring` extra, which not every worker has."""

from datetime import timedelta
from functools import cache
from importlib.util import find_spec

from django.conf import settings
from django.db.models import Q, QuerySet

from studies.models import Chunk, Contestant, Heartbeat

Kind = Chunk.Kind
BROUGHT = Q(contestant__recipe__in=[Contestant.PREDICTIONS_TABLE, Contestant.ANSWERS_TABLE])
NEEDS = {
    "dlib": Q(kind=Kind.CROP) & ~Q(crop__startswith="whole"),
    "torch": Q(kind__in=[Kind.FEATURES, Kind.TRAIN, Kind.CLASSIFY])
    | (Q(kind=Kind.FIT) & ~BROUGHT)
    | Q(kind=Kind.ANSWER, contestant__recipe__startswith="vlm:"),
}
# A worker reports only when it is woken, so one may be silent for weeks and still be there.
REMEMBERED = timedelta(days=30)


@cache
def lacking_here() -> list[str]:
    return [library for library in NEEDS if not find_spec(library)]


def possible_here(work: QuerySet[Chunk]) -> QuerySet[Chunk]:
    for library in lacking_here():
        work = work.exclude(NEEDS[library])
    return work


def report() -> None:
    for library in NEEDS:
        Heartbeat.beat(f"without {library}" if library in lacking_here() else f"with {library}")


def workers_are_here() -> bool:
    """Without Redis, they are processes of this very installation."""
    return not settings.CELERY_BROKER_URL.startswith("redis")


def lacking_everywhere() -> list[str]:
    if workers_are_here():
        return lacking_here()
    heard = Heartbeat.heard
    return [name for name in NEEDS if heard(f"without {name}", REMEMBERED) and not heard(f"with {name}", REMEMBERED)]


def remedy(library: str) -> str:
    return f"No scoring worker has {library}. Install pairlab[scoring] on one, and start it again."


def shortfall(work: QuerySet[Chunk]) -> str:
    """Why some of this work will wait for ever, if it will."""
    unfinished = work.filter(state=Chunk.State.OPEN)
    return next((remedy(name) for name in lacking_everywhere() if unfinished.filter(NEEDS[name]).exists()), "")
