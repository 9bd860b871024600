"""The periodic round that moves studies on, and resumes whatever a dead worker left."""

import logging
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from studies.models import Study
from studies.participation import progress, sittings
from studies.scoring import jobs as scoring
from studies.workflows import erase, jobs, recruit

logger = logging.getLogger(__name__)


def sweep() -> None:
    resuming = jobs.resume_stale, scoring.resume_stale
    for step in (*resuming, recruit.sweep, sittings.forget_addresses, _refresh_tallies, erase.run_due):
        try:
            step()
        except Exception:
            # One step's fault must not stop payments, or the recovery of the others.
            logger.exception("The sweep could not run %s", step.__name__)


def _refresh_tallies() -> None:
    still_changing = Q(closed_at=None) | Q(closed_at__gt=timezone.now() - timedelta(days=1))
    for study in Study.objects.filter(still_changing, launched_at__isnull=False):
        progress.refresh_tally(study)
