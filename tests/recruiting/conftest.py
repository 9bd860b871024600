import socket

import pytest
from django.core.management import call_command

from studies.operations.backups import write_backup
from studies.operations.identity import site_id
from studies.operations.restore import restore
from studies.recruiting import market as market_module
from tests.recruiting.worlds import LinkWorld, MeddledMTurk, MeddledProlific, MTurkWorld, ProlificWorld

MARKETS = ["mturk", "prolific"]


@pytest.fixture(autouse=True)
def public_site(db, settings, monkeypatch):
    """The address is only written into links: `http` reaches the site in this process."""
    settings.PAIRLAB_PUBLIC_URL = "https://pairlab.example.org"
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "pairlab.example.org"]
    monkeypatch.setattr(market_module, "THROTTLE_WAITS", (0, 0))


@pytest.fixture
def mturk(http, tmp_path):
    with MeddledMTurk(tmp_path / "mturk.jsonl") as server:
        yield MTurkWorld(http, server)


@pytest.fixture
def prolific(http, tmp_path):
    with MeddledProlific(tmp_path / "prolific.jsonl") as server:
        yield ProlificWorld(http, server)


@pytest.fixture(params=MARKETS)
def market(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=[*MARKETS, *LinkWorld.SETUPS])
def world(request, http):
    return request.getfixturevalue(request.param) if request.param in MARKETS else LinkWorld(request.param, http)


@pytest.fixture
def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.fixture
def back_up(tmp_path):
    """Make a backup, and return a function that loses everything and restores it."""

    def back_up():
        write_backup(tmp_path / "backup.zip", site_id())

        def go_back(**options):
            call_command("flush", interactive=False)
            return restore(tmp_path / "backup.zip", **options)

        return go_back

    return back_up
