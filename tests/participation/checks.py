from collections import defaultdict
from datetime import timedelta
from itertools import product

from django.db import transaction
from django.db.models import F

from studies.models import Answer, Pair, Sitting
from studies.participation import seats

PAID = {"reward": 1, "budget": 6}


@transaction.atomic
def exclude(sitting, flag):
    """Leave a sitting as the quality rules would, without having to answer badly."""
    sitting.move(Sitting.State.EXCLUDED, flags=[flag], excluded_by=[flag])
    seats.vacate(sitting)


def let_leases_lapse(study):
    idle = timedelta(minutes=study.lease_minutes + 1)
    study.seats.update(free_at=F("free_at") - idle)
    study.sittings.update(active_at=F("active_at") - idle)


def assert_exactly_filled(study):
    """Each pair has its wanted answers in each condition from different people, and nobody met any pair twice."""
    people = defaultdict(list)
    won = Answer.objects.filter(sitting__study=study, sitting__state=Sitting.State.WON, choice__in=["left", "right"])
    for pair, condition, person in won.values_list("trial__pair", "trial__seat__condition", "sitting__participant"):
        people[pair, condition].append(person)
    pairs = study.pairs.filter(kind=Pair.Kind.SCORED).values_list("pk", flat=True)
    for asked in product(pairs, range(len(study.all_conditions))):
        assert len(people[asked]) == len(set(people[asked])) == study.answers_per_pair
    seen = [row for row in study.sittings.values_list("participant", "seat__trials__pair") if row[1]]
    assert len(seen) == len(set(seen))
    winners = set(study.seats.exclude(winner=None).values_list("winner", flat=True))
    assert winners == set(study.sittings.filter(state=Sitting.State.WON).values_list("pk", flat=True))
