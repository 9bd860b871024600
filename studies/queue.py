"""Wake a worker. Work lives in the database, so a lost message costs only the wait for the next sweep."""

from django.db import transaction


def send_after_commit(task: str, **arguments: int) -> None:
    def send() -> None:
        # Celery takes a fifth of a second to import, which most requests and commands never need.
        from pairlab.celery import app

        app.send_task(task, kwargs=arguments, retry=False)

    transaction.on_commit(send, robust=True)
