"""A local Prolific. test_prolific.py holds its exchanges to Prolific's own description of the API."""

import json
import re
import secrets
from decimal import Decimal
from math import ceil

from studies.rehearsal.stand_in import Reply, StandIn

TOKEN = "a-made-up-prolific-token"
PROJECT, WORKSPACE = "a" * 24, "b" * 24
STARTED = "2027-01-01T12:00:00Z"
FILTERS = [
    {"filter_id": "age", "title": "Age", "type": "range", "data_type": "integer", "min": 18, "max": 100},
    {
        "filter_id": "fluent-languages", "title": "Fluent languages", "type": "select", "data_type": "ChoiceID",
        "choices": {"19": "English", "73": "Welsh"},
    },
]  # fmt: skip
STUDY_MOVES = {
    "PUBLISH": (["UNPUBLISHED"], "ACTIVE"),
    "PAUSE": (["ACTIVE"], "PAUSED"),
    "START": (["PAUSED"], "ACTIVE"),
    "STOP": (["ACTIVE", "PAUSED"], "COMPLETED"),
}
ROUTES = {
    "GET /projects/{project_id}/": "project",
    "GET /projects/{project_id}/studies/": "list_studies",
    "GET /workspaces/{workspace_id}/balance/": "balance",
    "GET /filters/": "filters",
    "POST /study-cost-calculator/": "cost",
    "POST /studies/": "draft",
    "GET /studies/{id}/": "study",
    "PATCH /studies/{id}/": "add_places",
    "POST /studies/{id}/transition/": "move_study",
    "GET /submissions/": "list_submissions",
    "POST /submissions/bonus-payments/": "prepare_bonus",
    "GET /submissions/{id}/": "submission",
    "POST /submissions/{id}/transition/": "decide",
    "POST /bulk-bonus-payments/{id}/pay/": "pay_bonus",
}


class ApiError(Exception):
    pass


def error_reply(status, detail):
    error = {"status": status, "error_code": 140007, "title": "An error occurred.", "detail": detail}
    return Reply(status, json.dumps({"error": error}))


def match_route(request):
    for route in ROUTES:
        pattern = re.sub(r"\{\w+\}", r"(\\w+)", route).replace(" ", " /api/v1")
        if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
            return route, found.groups()
    return "", ()


def with_fee(cents):
    return cents + ceil(cents / 3)


class LocalProlific(StandIn):
    currency, funds = "USD", 10**7
    sends_links = True
    bonuses_wait = False

    def respond(self, request):
        if request.headers.get("Authorization") != f"Token {TOKEN}":
            return error_reply(401, f"Not valid: {request.headers.get('Authorization')}")
        route, ids = match_route(request)
        try:
            if not route:
                raise ApiError(404, "Not found.")
            asked = json.loads(request.body) if request.body else request.query
            status, body = getattr(self, ROUTES[route])(asked, *ids)
        except ApiError as error:
            return error_reply(*error.args)
        return Reply(status, json.dumps(body))

    def get(self, table, key):
        if key not in self.tables[table]:
            raise ApiError(404, "Not found.")
        return self.tables[table][key]

    def page(self, records, asked):
        number, size = int(asked.get("page", 1)), int(asked.get("page_size", 20))
        if number > 1 and (number - 1) * size >= len(records):
            raise ApiError(404, "Invalid page.")
        following = f"{self.url}/?page={number + 1}" if number * size < len(records) else None
        links = {"_links": {"next": {"href": following}}} if self.sends_links else {}
        return 200, {"results": records[(number - 1) * size : number * size], **links}

    def project(self, asked, key):
        return 200, {"id": key, "title": "A project", "type": "PRIVATE", "workspace": WORKSPACE}

    def balance(self, asked, key):
        return 200, {"currency_code": self.currency, "available_balance": self.funds}

    def filters(self, asked):
        return 200, {"results": FILTERS}

    def cost(self, asked):
        return 200, {"total_cost": with_fee(asked["reward"]) * asked["total_available_places"]}

    def draft(self, asked):
        key = secrets.token_hex(12)
        return 201, self.put("study", key, id=key, status="UNPUBLISHED", **asked)

    def of_study(self, key, *statuses):
        theirs = [one for one in self.tables["submission"].values() if one["study_id"] == key]
        return [one for one in theirs if not statuses or one["status"] in statuses]

    def study(self, asked, key):
        """A study is active until its places are all handed in, and again if one comes free."""
        study = self.get("study", key)
        full = len(self.of_study(key, "AWAITING REVIEW", "APPROVED")) >= study["total_available_places"]
        if full and study["status"] == "ACTIVE":
            study = {**study, "status": "AWAITING REVIEW" if self.of_study(key, "AWAITING REVIEW") else "COMPLETED"}
        return 200, study

    def list_studies(self, asked, key):
        studies = reversed(self.tables["study"].values())
        return self.page([{name: one[name] for name in ("id", "name", "internal_name")} for one in studies], asked)

    def add_places(self, asked, key):
        study = self.get("study", key)
        if asked["total_available_places"] < study["total_available_places"]:
            raise ApiError(400, "Places can only be increased.")
        self.put("study", key, status="ACTIVE" if study["status"] == "COMPLETED" else study["status"], **asked)
        return self.study({}, key)

    def move_study(self, asked, key):
        sources, target = STUDY_MOVES[asked["action"]]
        if self.study({}, key)[1]["status"] not in sources:
            raise ApiError(400, "The study's status does not allow this.")
        self.put("study", key, status=target)
        return self.study({}, key)

    def list_submissions(self, asked):
        listed = [
            {"participant_id": one["participant"], "has_siblings": False}
            | {name: one[name] for name in ("id", "status", "started_at")}
            for one in self.of_study(asked["study"])
        ]
        return self.page(listed, asked)

    def submission(self, asked, key):
        return 200, self.get("submission", key)

    def decide(self, asked, key):
        target = {"APPROVE": "APPROVED", "REJECT": "REJECTED"}[asked["action"]]
        if self.get("submission", key)["status"] not in ("AWAITING REVIEW", target):
            raise ApiError(400, "The submission is not awaiting review.")
        if target == "REJECTED" and (len(asked["message"]) < 100 or not asked["rejection_category"]):
            raise ApiError(400, "A rejection needs a category, and a message of 100 characters.")
        return 200, self.put("submission", key, status=target)

    def prepare_bonus(self, asked):
        submission, amount = asked["csv_bonuses"].split(",")
        if self.get("submission", submission)["study_id"] != asked["study_id"]:
            raise ApiError(400, "That submission is not in this study.")
        key, cents = secrets.token_hex(12), int(Decimal(amount) * 100)
        self.put("bonus", key, submission=submission, cents=cents, queued=0)
        return 201, {"id": key, "amount": cents, "total_amount": with_fee(cents)}

    def pay_bonus(self, asked, key):
        self.put("bonus", key, queued=self.get("bonus", key)["queued"] + 1)  # Every repeat pays again.
        if not self.bonuses_wait:
            self.land_bonuses()
        return 202, "The request has been accepted."

    def land_bonuses(self):
        for bonus in self.tables["bonus"].values():
            self.tables["submission"][bonus["submission"]]["bonus_payments"] += [bonus["cents"]] * bonus["queued"]
            bonus["queued"] = 0

    def take_place(self, worker):
        """What a participant's click does. Returns the study's link for them, or None if none is open."""
        for key, study in self.tables["study"].items():
            held = self.of_study(key, "ACTIVE", "AWAITING REVIEW", "APPROVED")
            blocked = [key]
            for screener in study["filters"]:
                blocked += screener["selected_values"] if screener["filter_id"].startswith("previous") else []
            known = any(one["participant"] == worker for each in blocked for one in self.of_study(each))
            if study["status"] == "ACTIVE" and len(held) < study["total_available_places"] and not known:
                session = secrets.token_hex(12)
                self.put(
                    "submission", session, id=session, study_id=key, participant=worker,
                    status="ACTIVE", started_at=STARTED, bonus_payments=[],
                )  # fmt: skip
                ids = {"PROLIFIC_PID": worker, "STUDY_ID": key, "SESSION_ID": session}
                return re.sub(r"\{\{%(\w+)%\}\}", lambda name: ids[name[1]], study["external_study_url"])  # noqa: B023
        return None
