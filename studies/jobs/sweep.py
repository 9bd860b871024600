"""The periodic round that moves studies on, and resumes whatever a dead worker left."""

import logging
from collections.abc import Callable, Iterable

from studies.models import Heartbeat

logger = logging.getLogger(__name__)


def sweep(steps: Iterable[Callable[[], object]]) -> None:
    Heartbeat.beat(Heartbeat.SWEEP)
    for step in steps:
        try:
            step()
        except Exception:
            # One step's fault must not stop payments, or the recovery of the others.
            logger.exception("The sweep could not run %s.%s", step.__module__, step.__name__)
