"""No posting leads to a dead link."""

import pytest
from django.db.models import F

from studies.errors import Refusal
from studies.lifecycle import launch, stopping
from studies.rehearsal.prolific import LocalProlific
from tests import factories
from tests.recruiting.worlds import TINY, LinkWorld


def test_launch_and_resume_fetch_a_photo_through_the_public_address(live_server, settings, closed_port, tmp_path):
    settings.PAIRLAB_TRUST_PUBLIC_URL = False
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


def test_a_posting_is_halted_while_the_site_is_at_another_address(market, settings):
    market.launch()
    address, settings.PAIRLAB_PUBLIC_URL = settings.PAIRLAB_PUBLIC_URL, "https://another.example.org"
    assert "cannot be reached" in stopping.pause_unreachable()[0]
    assert market.accept("AONE") is None
    settings.PAIRLAB_PUBLIC_URL = address
    assert stopping.resume_after_stop() == ["Resumed “A test”."] and market.accept("AONE")


def test_a_posting_is_halted_while_its_tunnel_is_down(prolific, live_server, settings, closed_port):
    def lead_to(url):
        settings.PAIRLAB_PUBLIC_URL = url
        prolific.study.recruitments.update(posted_url=url)
        return stopping.resume_after_stop() + stopping.pause_unreachable()

    prolific.dataset = factories.make_dataset(12)
    prolific.launch()
    settings.PAIRLAB_TRUST_PUBLIC_URL = False
    assert lead_to(live_server.url) == []
    assert "Nothing answers" in lead_to(closed_port)[0] and prolific.accept("AONE") is None
    assert "stays paused" in lead_to(closed_port)[0]
    assert lead_to(live_server.url) == ["Resumed “A test”."] and prolific.accept("AONE")


@pytest.mark.parametrize(
    ("listened_on", "peer", "name", "status"),
    [
        ("127.0.0.1", "::ffff:127.0.0.1", "127.0.0.1", 200),
        ("192.168.77.1", "192.168.77.1", "192.168.77.1", 200),
        ("192.168.77.1", "192.168.77.2", "192.168.77.1", 404),
        ("192.168.77.1", "192.168.77.2", "localhost", 404),
        ("192.168.77.1", "192.168.77.1", "pairlab.example.org", 404),
    ],
)
def test_the_admin_answers_its_own_machine_alone(client, settings, listened_on, peer, name, status):
    settings.PAIRLAB_TASK_ONLY, settings.PAIRLAB_LOCAL_URL = True, f"http://{listened_on}:8000"
    settings.ALLOWED_HOSTS = [name]
    assert client.get("/admin/login/", REMOTE_ADDR=peer, HTTP_HOST=f"{name}:8000").status_code == status


@pytest.mark.parametrize("halt", [launch.pause, launch.close])
def test_a_stop_tries_again_to_halt_a_posting_and_says_if_it_cannot(prolific, halt):
    study = prolific.launch()
    prolific.server.spoil("move_study", "fail", times=2)
    with pytest.raises(Refusal, match="may still be recruiting"):
        halt(study)
    assert "Pause it there now" in stopping.pause_for_stop()[0]
    assert (stopping.pause_for_stop(), prolific.accept("AONE")) == ([], None)


def test_a_pause_made_while_the_address_is_being_proved_stands(market, monkeypatch):
    market.launch()
    stopping.pause_for_stop()
    monkeypatch.setattr(launch, "prove_reachable", launch.pause)
    assert "stays paused" in stopping.resume_after_stop()[0] and market.accept("AONE") is None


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
