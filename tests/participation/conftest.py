import httpx
import pytest

from studies import recruiting
from studies.rehearsal.participants import TaskClient


@pytest.fixture
def visit(db, http):
    """A newcomer opens a study's link."""
    return lambda study: TaskClient(http, recruiting.task_url(study)).arrive()


@pytest.fixture
def visit_from(db, http, settings):
    """As `visit`, from a network of this number."""
    settings.PAIRLAB_PROXIES = 1

    def visit_from(network, study):
        client = httpx.Client(transport=http._transport, headers={"X-Forwarded-For": f"192.0.2.{network}"})
        return TaskClient(client, recruiting.task_url(study)).arrive()

    return visit_from
