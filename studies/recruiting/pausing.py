"""The pauses that Pairlab makes by itself."""

from django.db import transaction

from studies.models import Action, Study


@transaction.atomic
def pause_because(study: Study, reason: str) -> bool:
    """Pause a collecting study, and say whether it was one. The next sync halts its postings."""
    paused = Study.objects.filter(pk=study.pk, state=Study.State.COLLECTING).move(Study.State.PAUSED)
    if paused:
        study.recruitments.filter(retired=False).update(paused_because=reason, sync_at=None)
        Action.log("pause", study, reason)
    study.refresh_from_db(fields=["state"])
    return bool(paused)
