"""Bring a backup back without spending again what was spent after it was made."""

from pathlib import Path

from django.db.models import Q

from studies.models import Account, Batch, Payment, Study
from studies.operations.backups import restoring
from studies.operations.identity import site_id


def restore(path: Path) -> list[str]:
    """Return what the researcher should know."""
    with restoring(path) as (manifest, alias):
        notes = [f"Restored the backup of {manifest['made_at']}. Erase again anyone who was erased after that."]
        paid = Study.objects.using(alias).filter(
            state=Study.State.COLLECTING, simulated=False, recruitments__reward__gt=0
        )
        if paused := paid.move(Study.State.PAUSED):
            notes.append(f"{paused} paid studies are paused. Check what they have spent since, then resume them.")
        Batch.objects.using(alias).update(attempted=True)
        # A marketplace refuses to approve a place twice. Nothing else stops a second payment.
        repeatable = Payment.objects.using(alias).filter(
            ~Q(kind=Payment.Kind.REWARD) | Q(place=None), state=Payment.State.OWED, recruitment__study__simulated=False
        )
        note = "It was owed when the backup was made, and may have been paid since."
        doubtful = list(repeatable)
        for payment in doubtful:
            same = payment.recruitment.payments.filter(worker_id=payment.worker_id, amount=payment.amount)
            payment.seen_before = same.filter(state=Payment.State.CONFIRMED).exclude(kind=Payment.Kind.REWARD).count()
            payment.state, payment.note = Payment.State.UNKNOWN, note
            payment.save()
        if doubtful:
            notes.append(f"{len(doubtful)} owed payments are now marked unknown, since they may have been paid.")
        if manifest["site"] != site_id() and Account.objects.using(alias).exists():
            notes.append("This site has another secret key. Bring the old one, or enter marketplace credentials again.")
    return notes
