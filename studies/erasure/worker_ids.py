"""Take people's ids out of the ledger, and keep its amounts."""

import re
from collections.abc import Collection
from typing import Any

from django.db.models import CharField, Q, QuerySet, Value
from django.db.models.functions import Cast, Concat

from studies.errors import Refusal
from studies.models import ERASED, Bar, Invitation, Payment, Place, Study
from studies.participation.visitors import worker_id_of

State = Payment.State
SETTLED = Payment.SETTLED


def _rows(study: Study, ids: Collection[str] | None) -> list[QuerySet[Any]]:
    whose = Q() if ids is None else Q(worker_id__in=ids)
    return [
        study.participants.filter(whose),
        Payment.objects.filter(whose, recruitment__study=study),
        Place.objects.filter(whose, batch__recruitment__study=study),
        Bar.objects.filter(whose, recruitment__study=study),
    ]


def ids_of(study: Study, who: str) -> set[str]:
    """Every id that the study has for someone, given their id, one of their codes, or their link."""
    in_link = re.findall(f"/{re.escape(study.key)}/#?([\\w-]+)", who)
    tried = {who, who.upper(), *filter(None, map(worker_id_of, [who, *in_link]))}
    ids = {worker for rows in _rows(study, tried) for worker in rows.values_list("worker_id", flat=True)}
    invited = Invitation.objects.filter(recruitment__study=study)
    named = Q(label__iexact=who) | Q(token=who.rpartition("=")[2])
    ids |= {invitation.worker_id for invitation in invited.filter(named)}
    # A paid open link knows a person by their return code, and its ledger by a code for each block.
    ids.update(study.sittings.filter(pay_code=who.upper()).values_list("participant__worker_id", flat=True))
    paid = Q(sitting__participant__worker_id__in=ids)
    both = Payment.objects.filter(paid, recruitment__study=study, sitting__isnull=False)
    ids.update(*both.values_list("worker_id", "sitting__participant__worker_id"))
    return {worker for worker in ids if not worker.startswith(ERASED)}


def forget(study: Study, ids: Collection[str] | None) -> None:
    """None is everyone. It refuses while an id is needed to pay someone."""
    participants, payments, places, bars = _rows(study, ids)
    sittings = study.sittings.filter(participant__in=participants)
    if (
        payments.filter(amount__gt=0).exclude(state__in=SETTLED).exists()
        or sittings.filter(finished_at__isnull=False, payment=None, recruitment__reward__gt=0).exists()
        or places.filter(status__in=Place.UNDECIDED).exists()
    ):
        raise Refusal(f"The id is kept until the pay for “{study}” is settled: see its ledger.")
    sittings.update(place_id="", arrival={}, address_hash="", pay_code="")
    Payment.objects.filter(pk__in=payments).exclude(state__in=SETTLED).move(State.CANCELLED)
    payments.update(reason="", note="")
    invited = Invitation.objects.filter(recruitment__study=study)
    (invited if ids is None else invited.filter(pk__in=[one.pk for one in invited if one.worker_id in ids])).delete()
    for rows in (participants, payments, places, bars):
        rows.update(worker_id=Concat(Value(ERASED), Cast("pk", CharField())))
