"""No posting leads to a dead link."""

import pytest

from studies.errors import Refusal
from studies.lifecycle import launch, stopping
from studies.lifecycle.addresses import NO_CHECK
from studies.rehearsal.prolific import LocalProlific
from tests import factories
from tests.recruiting.worlds import TINY, LinkWorld


def test_launch_and_resume_fetch_a_photo_through_the_public_address(
    live_server, settings, monkeypatch, closed_port, tmp_path
):
    monkeypatch.delenv(NO_CHECK)
    study = factories.ready_study(factories.make_dataset(12), **TINY)
    settings.PAIRLAB_PUBLIC_URL = closed_port
    with pytest.raises(Refusal, match="Nothing answers"):
        launch.launch(study)
    settings.PAIRLAB_PUBLIC_URL = live_server.url
    launch.launch(study)
    launch.pause(study)
    with LocalProlific(tmp_path / "journal") as another_site, pytest.raises(Refusal, match="not with this site's"):
        settings.PAIRLAB_PUBLIC_URL = another_site.url
        launch.resume(study)
    assert study.state == "paused"


def test_a_stop_halts_postings_and_a_start_at_the_same_address_resumes_only_those(market, settings):
    by_hand = LinkWorld("connect", market.http).launch(study={"name": "By hand"})
    resting = market.launch()
    launch.pause(resting)
    study, address = market.launch(), settings.PAIRLAB_PUBLIC_URL
    assert "Pause “By hand” on CloudResearch Connect now" in stopping.pause_for_stop()[0]
    assert market.accept("AONE") is None

    settings.PAIRLAB_PUBLIC_URL = "https://another.example.org"
    assert [f"posted with the address {address}" in note for note in stopping.resume_after_stop()] == [True, True]
    settings.PAIRLAB_PUBLIC_URL = address
    assert stopping.resume_after_stop() == ["Resumed “A test”."]
    for each in (study, resting, by_hand):
        each.refresh_from_db()
    assert (study.state, resting.state, by_hand.state) == ("collecting", "paused", "paused")
    assert market.accept("AONE")
