import pytest

from studies import recruiting
from studies.rehearsal.rehearse import rehearsal_of, rehearse
from tests import factories
from tests.recruiting.worlds import LinkWorld


@pytest.mark.parametrize("route", ["prolific", "invitations", "sona", "link"])
def test_a_rehearsal_goes_through_the_studys_own_route(request, live_server, settings, http, route):
    settings.PAIRLAB_LOCAL_URL = live_server.url
    world = request.getfixturevalue(route) if route == "prolific" else LinkWorld(route, http)
    world.dataset = factories.make_dataset(12)
    rehearsal = rehearsal_of(world.ready(seats=3))
    rehearse(rehearsal)
    assert (rehearsal.state, recruiting.current(rehearsal).route) == ("closed", route)
    assert rehearsal.sittings.filter(state="won").count() == 3
    assert route != "prolific" or world.server.calls == []
