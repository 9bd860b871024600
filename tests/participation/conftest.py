import pytest

from studies import recruiting
from studies.rehearsal.participants import TaskClient


@pytest.fixture
def visit(db, http):
    """A newcomer opens a study's link."""
    return lambda study: TaskClient(http, recruiting.task_url(study)).arrive()
