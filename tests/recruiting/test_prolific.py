import json
from decimal import Decimal

import jsonschema
import pytest
import yaml

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import amend, launch, pay, recruit, stopping
from studies.models import Account
from studies.rehearsal import prolific as local_prolific
from studies.rehearsal.participants import Refused
from tests.recruiting.test_faults import Run
from tests.recruiting.worlds import PROJECT, REASON


@pytest.fixture(scope="module")
def description(shared_data):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return yaml.load((shared_data / "prolific-openapi.yml").read_text(encoding="utf-8"), loader)


def resolve(description, schema):
    return description["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def conforms(description, content, body):
    # The description's `oneOf` branches overlap, so that no real reply could match exactly one.
    validator = jsonschema.validators.extend(
        jsonschema.Draft202012Validator, {"oneOf": jsonschema.Draft202012Validator.VALIDATORS["anyOf"]}
    )
    schema = content["application/json"]["schema"]
    validator({**schema, "components": description["components"]}).validate(body)
    return resolve(description, schema)


def test_requests_and_the_stand_ins_replies_follow_prolifics_description(prolific, description):
    prolific.options = {"screeners": ["Age | 18 | 65"], "min_approval_rate": 95}
    Run(prolific).play().check()
    prolific.server.spoil(prolific.CREATE, "lose")
    prolific.launch(exclude_studies=["A test"])
    prolific.sync()
    with pytest.raises(Refused):
        prolific.enter("AONE", prolific.accept("AONE")[:-24] + "0" * 24)

    checked = set()
    for request, reply in prolific.server.exchanges:
        route, _ = local_prolific.match_route(request)
        method, path = route.split()
        operation = description["paths"][f"/api/v1{path}"][method.lower()]
        parameters = {one["name"]: one for one in operation.get("parameters", []) if one["in"] == "query"}
        assert {name for name, one in parameters.items() if one.get("required")} <= set(request.query)
        for name, value in request.query.items():
            assert value in resolve(description, parameters[name]["schema"]).get("enum", [value])
        if request.body:
            asked = json.loads(request.body)
            schema = conforms(description, operation["requestBody"]["content"], asked)
            assert set(asked) <= set(schema["properties"]), route
            for screener in asked.get("filters", []):
                kind = "SelectFilter" if "selected_values" in screener else "RangeFilter"
                conforms(
                    description, {"application/json": {"schema": {"$ref": f"#/components/schemas/{kind}"}}}, screener
                )
        response = operation["responses"][str(reply.status if reply.status < 400 else 400)]
        conforms(description, response["content"], json.loads(reply.body or "{}"))
        checked.add(route)
    assert checked == set(local_prolific.ROUTES)


def test_the_draft_has_the_ids_the_code_the_screeners_and_a_content_warning(prolific):
    study = prolific.launch(
        reward="1.15", screeners=["fluent LANGUAGES | english | Welsh", "age | 18 | 65", "height | 1.5 |",
        "Joined between | 2024-02-01 | 2020-01-31"],
        min_approval_rate=95, description="Is 1 < 2?",
    )  # fmt: skip
    (draft,) = prolific.server.tables["study"].values()
    assert (draft["status"], draft["reward"], draft["project"]) == ("ACTIVE", 115, PROJECT)
    assert (draft["description"], draft["content_warnings"]) == ("Is 1 &lt; 2?", ["sensitive"])
    assert draft["external_study_url"].startswith(recruiting.task_url(study))
    assert draft["completion_codes"][0]["actions"] == [{"action": "MANUALLY_REVIEW"}]
    assert draft["filters"] == [
        {"filter_id": "fluent-languages", "selected_values": ["19", "73"]},
        {"filter_id": "age", "selected_range": {"lower": 18, "upper": 65}},
        {"filter_id": "height", "selected_range": {"lower": 1.5}},
        {"filter_id": "joined-between", "selected_range": {"lower": "2020-01-31", "upper": "2024-02-01"}},
        {"filter_id": "approval_rate", "selected_range": {"lower": 95, "upper": 100}},
    ]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("Fluent language | English", "Did you mean “fluent languages”"),
        ("Fluent languages | Englsh", "Did you mean “english”"),
        ("Fluent languages", "at least one choice"),
        ("Age | 18", "lowest and highest"),
        ("Joined between | 2020 | 2021", "2020-01-31"),
    ],
)
def test_a_wrong_screener_is_refused_before_the_confirmation(prolific, line, complaint):
    with pytest.raises(Refusal, match=complaint):
        launch.quote(prolific.ready(screeners=line))


def test_a_reward_in_another_currency_than_the_workspaces_is_refused(prolific):
    prolific.server.currency = "GBP"
    with pytest.raises(Refusal, match="pays in GBP, but the reward is in USD"):
        launch.quote(prolific.ready())


def test_a_returned_place_cannot_start_the_task(prolific):
    prolific.launch()
    link = prolific.accept("AONE")
    prolific.submission(link)["status"] = "RETURNED"
    with pytest.raises(Refused, match="your place as returned"):
        prolific.enter("AONE", link)


def stranded(prolific):
    prolific.launch(budget="10")
    task = prolific.finish()
    prolific.time_out(task)
    prolific.sync()
    return task


def test_compensation_pays_the_reward_as_a_bonus_once(prolific):
    task = stranded(prolific)
    pay.decide(prolific.payment(task), "compensate")
    with pytest.raises(Refusal, match="Cannot compensate"):
        pay.decide(prolific.payment(task), "compensate")
    prolific.hand_in(task)  # Prolific's support restores the submission.
    prolific.sync()
    assert (prolific.bonuses(), prolific.approved()) == ([(task.worker, Decimal("0.60"))], [])
    assert (prolific.states(), prolific.payment(task).fee) == ({"confirmed": 1, "held": 1}, Decimal("0.20"))


def test_compensation_waits_if_the_same_was_paid_on_prolifics_site(prolific):
    task = stranded(prolific)
    prolific.submission(task.link)["bonus_payments"] = [60]
    pay.decide(prolific.payment(task), "compensate")
    assert (len(prolific.bonuses()), prolific.payment(task).state) == (1, "held")
    pay.decide(prolific.payment(task), "approve")
    assert len(prolific.bonuses()) == 2


def test_compensation_gives_way_to_a_submission_that_arrives_first(prolific):
    task = stranded(prolific)
    prolific.hand_in(task)
    pay.decide(prolific.payment(task), "compensate")
    assert (prolific.times_paid(task), prolific.bonuses(), prolific.states()) == (1, [], {"confirmed": 1})


def test_a_rejection_does_not_leave_a_closed_study_recruiting(prolific):
    study = prolific.launch(seats=1, review_hours=24)
    task = prolific.work()
    prolific.sync()
    assert study.state == "closed"
    pay.decide(prolific.payment(task), "reject", reason=REASON, category="LOW_EFFORT")
    assert (prolific.with_status("rejected"), prolific.accept("ANEXT")) == ([task.worker], None)
    prolific.submission(task.link)["status"] = "APPROVED"  # The researcher relents, on Prolific's site.
    prolific.sync()
    spent = recruiting.spending(study)["USD"]
    assert spent.confirmed == spent.committed == Decimal("0.80")


def test_a_reservation_that_vanishes_does_not_hold_the_study_open(prolific):
    study = prolific.launch(seats=1)
    del prolific.server.tables["submission"][prolific.submission(prolific.arrive().link)["id"]]
    assert (prolific.times_paid(prolific.work()), study.state) == (1, "closed")


def posted(prolific):
    return next(reversed(prolific.server.tables["study"].values()))


def test_a_stop_on_prolifics_site_is_undone_only_by_adding_places(prolific):
    study = prolific.launch(seats=2, budget="10")
    careless = prolific.arrive()
    prolific.work()
    posted(prolific)["status"] = "COMPLETED"
    prolific.sync()
    prolific.work(careless, ms=1)  # It fills the posting, and needs replacing.
    prolific.sync()
    launch.pause(study)
    launch.resume(study)
    assert (prolific.accept("AONE"), "was stopped on Prolific" in prolific.recruitment.error) == (None, True)
    launch.add_places(study, 1)
    assert (bool(prolific.accept("AONE")), prolific.recruitment.error) == (True, "")


@pytest.mark.parametrize("how", ["decline", "drop"])
def test_places_that_never_reached_a_stopped_study_are_not_bought_by_the_next_try(prolific, how):
    study = prolific.launch(seats=2, budget="10")
    posted(prolific)["status"] = "COMPLETED"  # No sync has seen it.
    prolific.server.spoil("add_places", how)
    with pytest.raises(Refusal):
        launch.add_places(study, 2)
    launch.add_places(study, 2)
    assert (prolific.postings(), recruiting.spending(study)["USD"].committed) == ([4], Decimal("3.20"))


@pytest.mark.parametrize("seen_paused", [True, False])
def test_a_pause_on_prolifics_site_outlasts_a_restart_and_is_lifted_by_the_researchers_resume(prolific, seen_paused):
    study = prolific.launch(budget="10")
    posted(prolific)["status"] = "PAUSED"
    if seen_paused:
        prolific.sync()
    stopping.pause_for_stop()
    assert "halted on Prolific" in stopping.resume_after_stop()[0]
    with pytest.raises(Refusal, match="No place was added"):
        launch.add_places(study, 1)
    assert (prolific.accept("AONE"), prolific.postings()) == (None, [2])
    launch.pause(study)
    launch.resume(study)
    assert prolific.accept("AONE")


def test_a_pause_that_was_lifted_on_prolifics_site_is_forgotten(prolific):
    prolific.launch()
    posted(prolific)["status"] = "PAUSED"
    prolific.sync()
    posted(prolific)["status"] = "ACTIVE"
    stopping.pause_for_stop()
    assert stopping.resume_after_stop() == ["Resumed “A test”."] and prolific.accept("AONE")


def test_a_pause_on_prolifics_site_outlasts_a_return_from_a_full_study(prolific):
    study = prolific.launch(seats=2, budget="10", review_hours=24)
    prolific.work()
    careless = prolific.arrive()
    posted(prolific)["status"] = "PAUSED"
    prolific.sync()
    prolific.work(careless, ms=1)
    prolific.sync()
    assert "halted on Prolific" in recruiting.troubles(study)[0]
    prolific.give_back(careless)
    prolific.sync()
    assert prolific.accept("AONE") is None
    posted(prolific)["status"] = "ACTIVE"
    prolific.sync()
    assert (recruiting.troubles(study), bool(prolific.accept("AONE"))) == ([], True)


@pytest.mark.parametrize(("places", "state"), [(3, "collecting"), (50, "paused")])
def test_places_added_on_prolifics_site_pause_the_study_if_they_pass_the_budget(prolific, places, state):
    study = prolific.launch(seats=2, budget="2.40")
    posted(prolific)["total_available_places"] = places
    prolific.sync()
    assert (study.state, bool(prolific.accept("AONE"))) == (state, state == "collecting")
    assert recruiting.spending(study)["USD"].committed == places * Decimal("0.80")


def test_a_closed_study_follows_a_raise_on_prolific_and_is_not_reopened_there(prolific):
    study = prolific.launch(seats=1)
    prolific.work()
    prolific.sync()
    posted(prolific)["reward"] = 120
    prolific.sync()
    assert (study.state, recruiting.spending(study)["USD"].confirmed) == ("closed", Decimal("1.60"))
    posted(prolific).update(total_available_places=30, status="ACTIVE")
    prolific.sync()
    assert (prolific.accept("ANEXT"), recruiting.spending(study)["USD"].committed) == (None, Decimal("1.60"))


def test_the_first_arrival_at_a_closed_study_that_was_reopened_on_prolific_has_it_stopped(prolific):
    study = prolific.launch(seats=1)
    prolific.work()
    prolific.sync()
    posted(prolific).update(total_available_places=30, status="ACTIVE")
    newcomer = prolific.arrive()
    recruit.sweep()
    assert prolific.accept("ANEXT") is None
    assert study.actions.filter(detail__contains="was reopened on Prolific").count() == 1
    assert prolific.times_paid(prolific.work(newcomer)) == 1


@pytest.mark.parametrize("seen_full", [True, False])
def test_a_full_study_that_prolific_pauses_after_a_return_is_started_again(prolific, seen_full):
    prolific.launch(seats=2, review_hours=24, budget="1.60")
    prolific.work()
    careless = prolific.work(ms=1)
    if seen_full:
        prolific.sync()
    prolific.give_back(careless)
    assert posted(prolific)["status"] == "PAUSED"
    prolific.sync()
    assert (prolific.postings(), bool(prolific.accept("ANEXT"))) == ([2], True)


def test_a_reward_raised_on_prolific_reaches_the_ledger_and_the_budget_still_caps(prolific):
    study = prolific.launch(seats=3)
    first = prolific.work()
    prolific.sync()
    posted(prolific)["reward"] = 120
    prolific.sync()
    assert (prolific.payment(first).amount, recruiting.spending(study)["USD"].confirmed) == (
        Decimal("1.20"), Decimal("1.60"),
    )  # fmt: skip
    assert (prolific.accept("ANEXT"), "commits 4.80 USD" in recruiting.troubles(study)[0]) == (None, True)
    with pytest.raises(Refusal, match="over the budget"):
        launch.resume(study)
    amend.raise_budget(prolific.recruitment, budget=Decimal(5), reason="The reward rose")
    launch.resume(study)
    assert prolific.accept("ANEXT") and "1.20 USD" in study.consent_texts.last().text


def test_a_draft_that_its_workspace_prices_over_the_budget_is_not_published(prolific):
    prolific.server.workspace_tax = 4
    study = prolific.launch(seats=2, budget="1.60")
    assert (study.state, posted(prolific)["status"]) == ("paused", "UNPUBLISHED")
    assert "costs 0.84 USD" in recruiting.troubles(study)[0]


def test_a_bonus_is_explained_to_its_participant_once(prolific):
    prolific.launch()
    task = prolific.work()
    prolific.bonus(task, reason="For your note")
    prolific.sync()
    prolific.sync()
    sent = [(one["recipient_id"], one["body"]) for one in prolific.server.tables["message"].values()]
    assert sent == [(task.worker, "For your note")]


@pytest.mark.parametrize("how", ["lose", "forbid"])
def test_a_message_that_fails_is_not_repeated_and_holds_up_no_bonus(prolific, how):
    prolific.launch(seats=3, budget="10")
    prolific.server.spoil("message", how, times=9)
    for task in prolific.work(), prolific.work():
        prolific.bonus(task)
    prolific.sync()
    assert (prolific.server.calls.count("message"), prolific.states()) == (2, {"confirmed": 4})
    assert prolific.recruitment.payments.filter(note__contains="may not have reached them").count() == 2


def test_an_unknown_session_is_refused_on_a_400_and_a_preview_only_looks(prolific):
    prolific.launch()
    prolific.server.not_found, start = 400, prolific.accept("AONE")[:-24]
    with pytest.raises(Refused, match="does not know this link"):
        prolific.enter("AONE", start + "0" * 24)
    assert prolific.enter("AONE", start + "0preview").entry is None


def test_another_accounts_studies_are_not_put_on_the_blocklist(prolific):
    prolific.launch(seats=1, study={"name": "Theirs"})
    veteran = prolific.work().worker
    prolific.sync()
    other = Account.objects.get()
    other.pk, other.name = None, "other"
    other.save()
    prolific.options = {"account": "other"}
    prolific.launch(exclude_studies="Theirs")
    assert posted(prolific)["filters"] == []
    with pytest.raises(Refused, match="related study"):
        prolific.arrive(veteran)
