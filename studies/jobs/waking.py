"""Wake a worker. Work lives in the database, so a lost message costs only the wait for the next sweep."""

import logging

from django.db import transaction

logger = logging.getLogger(__name__)


def send_after_commit(task: str, **arguments: int) -> None:
    def send() -> None:
        # Celery takes a fifth of a second to import, which most requests and commands never need.
        from pairlab.celery import app

        try:
            app.send_task(task, kwargs=arguments, retry=False)
        except Exception as error:  # Each broker's client has errors of its own.
            logger.warning("The broker did not take %s, so it waits for the next sweep: %s", task, error)

    transaction.on_commit(send)
