import pytest
from django.db import connection

from studies.participation import seats
from tests.factories import launched_study


@pytest.mark.skipif(connection.vendor != "sqlite", reason="counts SQLite's steps")
def test_finding_a_seat_takes_sqlite_no_more_steps_when_many_are_open(db):
    def steps(study):
        counted = []
        connection.connection.set_progress_handler(lambda: counted.append(1), 1)
        found = seats.lease(study, [], share=False, firm=True)
        connection.connection.set_progress_handler(None, 1)
        assert found
        return len(counted)

    few = steps(launched_study(block_size=24, answers_per_pair=1))
    assert steps(launched_study(block_size=24, answers_per_pair=100)) < 1.5 * few
