import json
from decimal import Decimal

import jsonschema
import pytest
import yaml

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch, pay
from studies.rehearsal.participants import Refused
from tests.recruiting import local_prolific
from tests.recruiting.test_faults import Run
from tests.recruiting.worlds import REASON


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
        prolific.enter("AONE", prolific.accept("AONE") + "0")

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
        conforms(description, response["content"], json.loads(reply.body))
        checked.add(route)
    assert checked == set(local_prolific.ROUTES)


def test_the_draft_has_the_ids_the_code_the_screeners_and_a_content_warning(prolific):
    study = prolific.launch(
        reward="1.15", screeners=["fluent LANGUAGES | english | Welsh", "age | 18 | 65"],
        min_approval_rate=95, description="Is 1 < 2?",
    )  # fmt: skip
    (draft,) = prolific.server.tables["study"].values()
    assert (draft["status"], draft["reward"], draft["project"]) == ("ACTIVE", 115, local_prolific.PROJECT)
    assert (draft["description"], draft["content_warnings"]) == ("Is 1 &lt; 2?", ["sensitive"])
    assert draft["external_study_url"].startswith(recruiting.task_url(study))
    assert draft["completion_codes"][0]["actions"] == [{"action": "MANUALLY_REVIEW"}]
    assert draft["filters"] == [
        {"filter_id": "fluent-languages", "selected_values": ["19", "73"]},
        {"filter_id": "age", "selected_range": {"lower": 18, "upper": 65}},
        {"filter_id": "approval_rate", "selected_range": {"lower": 95, "upper": 100}},
    ]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("Fluent language | English", "Did you mean “fluent languages”"),
        ("Fluent languages | Englsh", "Did you mean “english”"),
        ("Fluent languages", "at least one choice"),
        ("Age | 18", "lowest and highest"),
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


def test_a_reservation_that_vanishes_does_not_hold_the_study_open(prolific):
    study = prolific.launch(seats=1)
    del prolific.server.tables["submission"][prolific.submission(prolific.arrive().link)["id"]]
    assert (prolific.times_paid(prolific.work()), study.state) == (1, "closed")
