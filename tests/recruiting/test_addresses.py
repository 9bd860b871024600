"""No posting leads to a dead link."""

import pytest
from django.db.models import F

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
    for notes in stopping.pause_unreachable(), stopping.resume_after_stop():
        assert f"posted with the address {address}" in notes[0]
    settings.PAIRLAB_PUBLIC_URL = address
    assert stopping.resume_after_stop(only=resting) == []
    assert stopping.resume_after_stop() == ["Resumed “A test”."]
    for each in (study, resting, by_hand):
        each.refresh_from_db()
    assert (study.state, resting.state, by_hand.state) == ("collecting", "paused", "collecting")
    assert market.accept("AONE")


@pytest.mark.parametrize("check", ["require_posted_address", "prove_reachable"])
def test_a_start_after_a_crash_halts_a_posting_whose_link_leads_nowhere(
    market, settings, monkeypatch, closed_port, check
):
    study, address = market.launch(), settings.PAIRLAB_PUBLIC_URL
    with monkeypatch.context() as patch:
        settings.PAIRLAB_PUBLIC_URL = closed_port
        if check == "prove_reachable":
            patch.delenv(NO_CHECK)
            study.recruitments.update(posted_url=closed_port)
        assert "cannot be reached" in stopping.pause_unreachable()[0]
    assert market.accept("AONE") is None

    settings.PAIRLAB_PUBLIC_URL = address
    study.recruitments.update(posted_url=address)
    assert stopping.resume_after_stop() == ["Resumed “A test”."] and market.accept("AONE")


@pytest.mark.parametrize("halt", [launch.pause, launch.close])
def test_a_stop_tries_again_to_halt_a_posting_and_says_if_it_cannot(prolific, halt):
    study = prolific.launch()
    prolific.server.spoil("move_study", "fail", times=2)
    with pytest.raises(Refusal, match="may still be recruiting"):
        halt(study)
    assert "Pause it there now" in stopping.pause_for_stop()[0]
    assert (stopping.pause_for_stop(), prolific.accept("AONE")) == ([], None)


def test_a_stop_names_payments_that_wait_for_their_review_time(market):
    market.launch(seats=1, review_hours=24)
    market.work()
    market.sync()
    assert "has 1 payment still to settle" in stopping.pause_for_stop()[0]


def test_the_site_is_needed_until_someone_at_work_on_a_closed_study_has_handed_in(world):
    study = world.launch()
    last = world.arrive().consent()
    launch.close(study)
    assert stopping.still_at_work(study)
    assert (world.times_paid(world.work(last)), stopping.still_at_work(study)) == (1, False)


def test_the_site_is_needed_while_the_last_person_is_on_the_questions_about_them(http):
    world = LinkWorld("link", http)
    study = world.launch(seats=1, study={"about_you": "Your age"})
    world.work()
    assert stopping.still_at_work(study)
    study.sittings.update(finished_at=F("finished_at") - stopping.TIME_FOR_QUESTIONS)
    assert not stopping.still_at_work(study)
