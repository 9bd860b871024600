"""Bring a backup back without spending again what was spent after it was made."""

from pathlib import Path

from django.db.models import F, Q, TextField, Value
from django.db.models.functions import Concat
from django.utils import timezone

from studies.models import Account, Batch, Endpoint, Payment, Recruitment, Study
from studies.operations.backups import restoring
from studies.operations.identity import site_id
from studies.phrases import counted
from studies.recruiting.ledger import MAYBE_PAID
from studies.recruiting.pausing import pause_because

State = Payment.State
UNDONE = (
    "Anyone who withdrew or was erased after that is back, with their answers. Erase them again: if you still have "
    "the old data, `pairlab pay STUDY ledger` there marks those who withdrew after finishing."
)
PAUSED = (
    "The study was paused when a backup was restored. Check what it spent after {made_at}, and stop by hand any "
    "posting made since, which Pairlab no longer knows of. Then resume it."
)


def restore(path: Path, *, moved: bool = False) -> list[str]:
    """Return what the researcher should know. `moved` says that the old site did nothing after the backup."""
    with restoring(path) as manifest:
        notes = [f"Restored the backup of {manifest.made_at}."]
        if not moved:
            notes += [UNDONE, *_pause_paid(manifest.made_at), *_doubt_pay()]
        if manifest.site != site_id() and (Account.objects.exists() or Endpoint.objects.exists()):
            notes.append("This site has another secret key. Bring the old one, or enter credentials and keys again.")
    return notes


def _pause_paid(made_at: str) -> list[str]:
    under_way = [Study.State.COLLECTING, Study.State.PAUSED]
    paid = Study.objects.filter(state__in=under_way, simulated=False, recruitments__reward__gt=0).distinct()
    notes, reason = [], PAUSED.format(made_at=made_at)
    for study in paid:
        pause_because(study, reason)
        # One that was paused only because its site had stopped would otherwise resume by itself.
        study.recruitments.filter(retired=False).update(paused_because=reason)
        notes.append(f"“{study}”: {reason}")
    return notes


def _doubt_pay() -> list[str]:
    """A marketplace's own record settles what it has paid. What is paid by hand has no record but the researcher's."""
    Batch.objects.update(attempted=True)
    Recruitment.objects.filter(study__simulated=False).update(restored_at=timezone.now())
    payments = Payment.objects.filter(recruitment__study__simulated=False, amount__gt=0)
    # Prolific lists a bonus only some time after paying it.
    unsent_bonus = Q(state=State.OWED) & ~Q(kind=Payment.Kind.REWARD)
    payments.filter(Q(recruitment__endpoint="") | unsent_bonus).move(State.UNKNOWN, note=MAYBE_PAID)
    undecided = payments.filter(state__in=[State.HELD, State.STRANDED]).exclude(note__endswith=MAYBE_PAID)
    undecided.update(note=Concat(F("note"), Value(f" {MAYBE_PAID}"), output_field=TextField()))
    if doubtful := payments.filter(state=State.UNKNOWN, note=MAYBE_PAID).count():
        return [
            f"The ledger now has {counted(doubtful, 'payment')} as unknown, which may have been made since. "
            "Check each against your own records, then mark it as paid or send it again."
        ]
    return []
