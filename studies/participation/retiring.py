"""Take pairs out of a launched study without disturbing the sittings under way."""

from django.db.models import Max, Q, QuerySet

from studies.models import Pair, Study, Trial
from studies.participation.seats import open_seats


def pairs_showing(study: Study, photos: QuerySet | list[int]) -> QuerySet[Pair]:
    return study.pairs.filter(Q(photo_a__in=photos) | Q(photo_b__in=photos))


def retire_pairs(study: Study, pairs: QuerySet[Pair]) -> list[Pair]:
    """Return the pairs as they were. Their answers stay, and their trials hold their places but are never shown.

    A catch trial goes on with two shapes in place of its pair, so every sitting keeps its number of checks.
    """
    going = list(pairs.exclude(kind=Pair.Kind.RETIRED).select_related("photo_a", "photo_b").order_by("pk"))
    last = study.pairs.filter(kind=Pair.Kind.RETIRED).aggregate(last=Max("number", default=0))["last"]
    for number, pair in enumerate(going, last + 1):
        study.pairs.filter(pk=pair.pk).update(kind=Pair.Kind.RETIRED, number=number)
    voided = Trial.objects.filter(pair__study=study, pair__kind=Pair.Kind.RETIRED, void=False, catch_answer="")
    asking = Trial.objects.filter(seat__study=study, pair__kind__in=[Pair.Kind.SCORED, Pair.Kind.AUDIT])
    open_seats(study).filter(pk__in=voided.values("seat")).exclude(pk__in=asking.values("seat")).update(retired=True)
    voided.update(void=True)
    # The task asks for practice pairs by their place in the order.
    for number, pair in enumerate(study.pairs.filter(kind=Pair.Kind.PRACTICE).order_by("number"), 1):
        study.pairs.filter(pk=pair.pk).update(number=number)
    return going
