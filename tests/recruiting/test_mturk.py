from datetime import timedelta
from decimal import Decimal

import pytest
from defusedxml import ElementTree

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay
from studies.models import Place, Recruitment, Sitting
from studies.recruiting import mturk as amazon
from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.participants import Refused, TaskClient
from studies.rehearsal.stand_in import Reply
from tests import factories
from tests.recruiting.worlds import TINY, MTurkWorld


def test_hits_hold_nine_places_and_carry_the_task_and_its_requirements(mturk):
    study = mturk.launch(
        seats=19, countries=["us", "CA"], min_approval_rate=97, min_approved=100, masters=True, adult_content=True
    )
    assert mturk.postings() == [9, 9, 1]
    (hit_type,) = mturk.server.tables["HITType"].values()
    assert (hit_type["Reward"], hit_type["Title"][:8]) == ("0.60", "WARNING:")
    needs = {need.pop("QualificationTypeId"): need for need in hit_type["QualificationRequirements"]}
    assert {need.pop("ActionsGuarded") for need in needs.values()} == {"DiscoverPreviewAndAccept"}
    assert needs == {
        mturk.recruitment.qualification_id: {"Comparator": "DoesNotExist"},
        "00000000000000000071": {"Comparator": "In", "LocaleValues": [{"Country": "US"}, {"Country": "CA"}]},
        "000000000000000000L0": {"Comparator": "GreaterThanOrEqualTo", "IntegerValues": [97]},
        "00000000000000000040": {"Comparator": "GreaterThanOrEqualTo", "IntegerValues": [100]},
        "2F1QJWKUDD8XADTFD2Q0G6UTO95ALH": {"Comparator": "Exists"},
        "00000000000000000060": {"Comparator": "EqualTo", "IntegerValues": [1]},
    }
    question = ElementTree.fromstring(next(iter(mturk.server.tables["HIT"].values()))["Question"])
    assert question.findtext("{*}ExternalURL").startswith(f"https://pairlab.example.org/s/{study.key}/")
    assert mturk.recruitment.place_cost == Decimal("0.75")


def test_a_large_study_posts_more_hits_as_earlier_ones_fill(mturk, monkeypatch):
    monkeypatch.setattr(amazon.MTurk, "most_live", 9)
    mturk.launch(seats=12)
    assert mturk.postings() == [9]
    for _ in range(3):
        mturk.work()
    mturk.sync()
    assert mturk.postings() == [9, 3]


@pytest.mark.parametrize(("amount", "fee"), [("0.01", "0.01"), ("0.07", "0.01"), ("0.08", "0.02"), ("1.00", "0.20")])
def test_the_fee_is_a_fifth_rounded_and_at_least_a_cent(amount, fee):
    assert amazon.MTurk(Recruitment()).fee(Decimal(amount)) == Decimal(fee)


def test_the_ledger_matches_what_left_the_balance(mturk):
    study = mturk.launch(seats=2)
    mturk.work()
    mturk.bonus(mturk.work(), "0.33")
    mturk.sync()
    balance, _ = recruiting.route_of(mturk.recruitment).balance()
    assert 1_000_000 - balance == recruiting.spending(study)["USD"].confirmed == Decimal("1.84")


def test_a_preview_shows_the_page_and_cannot_start(mturk):
    url = recruiting.task_url(mturk.launch())
    task = TaskClient(mturk.http, f"{url}?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE&hitId=3ABC").arrive()
    assert (task.entry, task.sitting) == (None, {})


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("turkSubmitTo", "https://elsewhere.invalid", "did not come from Mechanical Turk"),
        ("hitId", "3NOTOURS", "not part of the study"),
        ("workerId", "<b>", "does not say who you are"),
    ],
)
def test_a_link_that_mturk_did_not_make_is_refused(mturk, name, value, complaint):
    mturk.launch()
    with pytest.raises(Refused, match=complaint):
        mturk.enter("AONE", str(mturk.http.build_request("GET", mturk.accept("AONE")).url.copy_set_param(name, value)))


def test_the_assignment_names_its_sitting(mturk):
    mturk.launch()
    task = mturk.work()
    mturk.sync()
    assert Place.objects.get().receipt == str(task.sitting["id"])


def test_a_worker_who_accepts_another_hit_before_any_sync_cannot_hand_in_the_same_work(mturk):
    mturk.launch(seats=10)
    task = mturk.work()
    with pytest.raises(Refused, match="already taken part"):
        mturk.arrive(task.worker)


def test_an_outage_strands_nobody_and_a_late_submission_clears_the_flag(mturk):
    mturk.launch()
    task = mturk.finish()
    Sitting.objects.update(active_at=mturk.study.created_at - timedelta(hours=1))
    mturk.server.spoil("GetHIT", "fail")
    mturk.sync()
    assert mturk.payment(task).state == "owed"
    mturk.sync()
    assert (mturk.payment(task).state, Sitting.objects.get().flags) == ("stranded", ["unconfirmed"])
    mturk.hand_in(task)
    assert (mturk.times_paid(task), Sitting.objects.get().flags) == (1, [])


def test_someone_with_no_assignment_can_only_be_compensated_by_hand(mturk):
    study = mturk.launch()
    task = mturk.finish()
    mturk.time_out(task)
    launch.close(study)
    with pytest.raises(Refusal, match="confirms no place for this person"):
        pay.decide(mturk.payment(task), "compensate")
    pay.decide(mturk.payment(task), "mark_paid")
    assert (mturk.payment(task).kind, mturk.states(), mturk.bonuses()) == ("compensation", {"confirmed": 1}, [])


@pytest.mark.parametrize(
    ("endpoint", "site"),
    [(amazon.PRODUCTION, "https://www.mturk.com"), (amazon.SANDBOX, "https://workersandbox.mturk.com")],
)
def test_amazons_endpoints_show_the_closing_date_and_hand_off_to_their_own_site(endpoint, site):
    route = amazon.MTurk(Recruitment(route="mturk", endpoint=endpoint))
    assert "30 September 2026" in route.notes()[0]
    assert route.hand_off(Sitting(pk=1, place_id="3ABC")).url == f"{site}/mturk/externalSubmit"


def test_a_web_page_in_place_of_the_api_is_not_taken_for_success(mturk):
    mturk.launch()
    task = mturk.work()
    notice = Reply(200, "<h1>This service has closed</h1>", "text/html")
    mturk.server.meddle = lambda name, perform: notice if name == mturk.APPROVE else perform()
    mturk.sync()
    assert mturk.payment(task).state == "unknown"


def test_a_person_can_list_preview_and_accept_on_the_stand_ins_pages(mturk):
    mturk.launch()
    (hit,) = mturk.web.get(f"{mturk.server.url}/worker/hits", params={"workerId": "AONE"}).json()
    assert f'href="/worker/frame?hitId={hit["hitId"]}"' in mturk.web.get(mturk.server.url).text
    assert "ASSIGNMENT_ID_NOT_AVAILABLE" in mturk.web.get(f"{mturk.server.url}/worker/frame", params=hit).text
    framed = mturk.web.post(
        f"{mturk.server.url}/worker/accept", data={"workerId": "AONE"},
        headers={"Accept": "text/html"}, follow_redirects=True,
    )  # fmt: skip
    assert f'src="{recruiting.task_url(mturk.study)}?via=' in framed.text
    assert "workerId=AONE" in framed.text


def test_the_stand_in_survives_a_restart_and_a_torn_journal(http, tmp_path):
    study = factories.ready_study(factories.make_dataset(12, pictures=None), simulated=True, **TINY)
    with LocalMTurk(tmp_path / "state") as server:
        world = MTurkWorld(http, server)
        world.study = study
        recruiting.use_stand_in(study, server.url)
        launch.launch(study)
        first = world.work()
    with (tmp_path / "state").open("a") as journal:
        journal.write('\n[["HIT", "3')
    with LocalMTurk(tmp_path / "state") as world.server:
        recruiting.use_stand_in(study, world.server.url)
        assert (world.times_paid(first), world.times_paid(world.work()), world.postings()) == (1, 1, [3])
