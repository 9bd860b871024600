"""A local Prolific, written from its description of its API and from its help pages on pausing and stopping."""

import json
import re
import secrets
from decimal import Decimal
from math import ceil
from typing import Any

from studies.recruiting.credentials import SIMULATED
from studies.rehearsal.stand_in import Record, Reply, Request, StandIn

WORKSPACE = "b" * 24
STARTED = "2027-01-01T12:00:00Z"
FILTERS = [
    {"filter_id": "age", "title": "Age", "type": "range", "data_type": "integer", "min": 18, "max": 100},
    {"filter_id": "joined-between", "title": "Joined between", "type": "range", "data_type": "date"},
    {"filter_id": "height", "title": "Height", "type": "range", "data_type": "float"},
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
    "GET /studies/{id}/cost/": "study_cost",
    "PATCH /studies/{id}/": "add_places",
    "POST /studies/{id}/transition/": "move_study",
    "GET /submissions/": "list_submissions",
    "POST /submissions/bonus-payments/": "prepare_bonus",
    "GET /submissions/{id}/": "submission",
    "POST /submissions/{id}/transition/": "decide",
    "POST /bulk-bonus-payments/{id}/pay/": "pay_bonus",
    "POST /messages/": "message",
}
WAITING, APPROVED = "AWAITING REVIEW", "APPROVED"

Answer = tuple[int, Any]


class ApiError(Exception):
    """Raised with an HTTP status and a detail."""


def error_reply(status: int, detail: str) -> Reply:
    error = {"status": status, "error_code": 140007, "title": "An error occurred.", "detail": detail}
    return Reply(status, json.dumps({"error": error}))


def match_route(request: Request) -> tuple[str, tuple[str, ...]]:
    for route in ROUTES:
        pattern = re.sub(r"\{\w+\}", r"(\\w+)", route).replace(" ", " /api/v1")
        if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
            return route, found.groups()
    return "", ()


def fee_on(cents: int) -> int:
    return ceil(cents / 3)


class LocalProlific(StandIn):
    """Its participants pass every screener but the blocklist of earlier studies."""

    token, currency, funds = SIMULATED.secret, "USD", 10**9
    workspace_tax = 0  # In cents a place. The cost calculator does not know the workspace, so it leaves this out.
    not_found = 404  # The description lists only 400, and clients report 404.
    sends_links = True
    bonuses_wait = False

    def respond(self, request: Request) -> Reply:
        if request.headers.get("Authorization") != f"Token {self.token}":
            return error_reply(401, f"Not valid: {request.headers.get('Authorization')}")
        route, ids = match_route(request)
        try:
            if not route:
                raise ApiError(404, "Not found.")
            asked = json.loads(request.body) if request.body else request.query
            status, body = getattr(self, ROUTES[route])(asked, *ids)
        except ApiError as error:
            return error_reply(*error.args)
        return Reply(status, "" if body is None else json.dumps(body))

    def get(self, table: str, key: str) -> Record:
        if key not in self.tables[table]:
            raise ApiError(self.not_found, "Not found.")
        return self.tables[table][key]

    def page(self, records: list[Record], asked: Record) -> Answer:
        number, size = int(asked.get("page", 1)), int(asked.get("page_size", 20))
        if number > 1 and (number - 1) * size >= len(records):
            raise ApiError(404, "Invalid page.")
        following = f"{self.url}/?page={number + 1}" if number * size < len(records) else None
        links = {"_links": {"next": {"href": following}}} if self.sends_links else {}
        return 200, {"results": records[(number - 1) * size : number * size], **links}

    def project(self, asked: Record, key: str) -> Answer:
        return 200, {"id": key, "title": "A project", "type": "PRIVATE", "workspace": WORKSPACE}

    def balance(self, asked: Record, key: str) -> Answer:
        return 200, {"currency_code": self.currency, "available_balance": self.funds}

    def filters(self, asked: Record) -> Answer:
        return 200, {"results": FILTERS}

    def cost(self, asked: Record) -> Answer:
        return 200, {"total_cost": (asked["reward"] + fee_on(asked["reward"])) * asked["total_available_places"]}

    def study_cost(self, asked: Record, key: str) -> Answer:
        study = self.get("study", key)
        each = {"rewards": study["reward"], "fees": fee_on(study["reward"]), "tax": self.workspace_tax}
        places = study["total_available_places"]
        return 200, {"rewards": {part: {"amount": cents * places} for part, cents in each.items()}}

    def draft(self, asked: Record) -> Answer:
        for screener in asked["filters"]:
            for blocked in screener["selected_values"] if screener["filter_id"].startswith("previous") else ():
                self.get("study", blocked)
        key = secrets.token_hex(12)
        return 201, self.put("study", key, id=key, status="UNPUBLISHED", **asked)

    def of_study(self, key: str, *statuses: str) -> list[Record]:
        theirs = [one for one in self.tables["submission"].values() if one["study_id"] == key]
        return [one for one in theirs if not statuses or one["status"] in statuses]

    def is_full(self, key: str) -> bool:
        return len(self.of_study(key, WAITING, APPROVED)) >= self.get("study", key)["total_available_places"]

    def study(self, asked: Record, key: str) -> Answer:
        """One that is full or stopped awaits review, and is then completed."""
        study = self.get("study", key)
        if study["status"] == "COMPLETED" or (study["status"] == "ACTIVE" and self.is_full(key)):
            study = {**study, "status": WAITING if self.of_study(key, WAITING) else "COMPLETED"}
        return 200, study

    def list_studies(self, asked: Record, key: str) -> Answer:
        studies = reversed(self.tables["study"].values())
        return self.page([{name: one[name] for name in ("id", "name", "internal_name")} for one in studies], asked)

    def add_places(self, asked: Record, key: str) -> Answer:
        study = self.get("study", key)
        if asked["total_available_places"] <= study["total_available_places"]:
            raise ApiError(400, "Places can only be increased.")
        self.put("study", key, status="ACTIVE" if study["status"] == "COMPLETED" else study["status"], **asked)
        return self.study({}, key)

    def move_study(self, asked: Record, key: str) -> Answer:
        sources, target = STUDY_MOVES[asked["action"]]
        if self.study({}, key)[1]["status"] not in sources:
            raise ApiError(400, "The study's status does not allow this.")
        self.put("study", key, status=target)
        return self.study({}, key)

    def list_submissions(self, asked: Record) -> Answer:
        listed = [
            {"participant_id": one["participant"], "has_siblings": False}
            | {name: one[name] for name in ("id", "status", "started_at", "completed_at")}
            for one in self.of_study(asked["study"])
        ]
        return self.page(listed, asked)

    def submission(self, asked: Record, key: str) -> Answer:
        return 200, self.get("submission", key)

    def decide(self, asked: Record, key: str) -> Answer:
        target = {"APPROVE": APPROVED, "REJECT": "REJECTED"}[asked["action"]]
        if self.get("submission", key)["status"] not in (WAITING, target):
            raise ApiError(400, "The submission is not awaiting review.")
        if target == "REJECTED" and (len(asked["message"]) < 100 or not asked["rejection_category"]):
            raise ApiError(400, "A rejection needs a category, and a message of 100 characters.")
        return 200, self.set_status(key, target)

    def prepare_bonus(self, asked: Record) -> Answer:
        submission, amount = asked["csv_bonuses"].split(",")
        if self.get("submission", submission)["study_id"] != asked["study_id"]:
            raise ApiError(400, "That submission is not in this study.")
        key, cents = secrets.token_hex(12), int(Decimal(amount) * 100)
        self.put("bonus", key, submission=submission, cents=cents, queued=0)
        return 201, {"id": key, "amount": cents, "total_amount": cents + fee_on(cents)}

    def pay_bonus(self, asked: Record, key: str) -> Answer:
        self.put("bonus", key, queued=self.get("bonus", key)["queued"] + 1)  # Every repeat pays again.
        if not self.bonuses_wait:
            self.land_bonuses()
        return 202, "The request has been accepted."

    def land_bonuses(self) -> None:
        for key, bonus in self.tables["bonus"].items():
            paid = self.get("submission", bonus["submission"])["bonus_payments"] + [bonus["cents"]] * bonus["queued"]
            self.put("submission", bonus["submission"], bonus_payments=paid)
            self.put("bonus", key, queued=0)

    def message(self, asked: Record) -> Answer:
        self.put("message", secrets.token_hex(12), **asked)
        return 204, None

    def take_place(self, worker: str) -> str | None:
        """What a participant's click does. Returns the study's link for them, or None if none is open."""
        with self.lock:
            for key, study in self.tables["study"].items():
                room = len(self.of_study(key, "ACTIVE", WAITING, APPROVED)) < study["total_available_places"]
                if study["status"] == "ACTIVE" and room and not self._is_barred(worker, study):
                    session = secrets.token_hex(12)
                    self.put(
                        "submission", session, id=session, study_id=key, participant=worker,
                        status="ACTIVE", started_at=STARTED, completed_at=None, bonus_payments=[],
                    )  # fmt: skip
                    link = study["external_study_url"]
                    for name, value in {"PROLIFIC_PID": worker, "STUDY_ID": key, "SESSION_ID": session}.items():
                        link = link.replace(f"{{{{%{name}%}}}}", value)
                    return link
        return None

    def set_status(self, key: str, status: str) -> Record:
        """A full study is paused when one of its submissions is rejected or returned."""
        with self.lock:
            study = self.get("study", self.get("submission", key)["study_id"])
            was_full = self.is_full(study["id"])
            submission = self.put("submission", key, status=status)
            if status == WAITING:
                self.put("submission", key, completed_at=STARTED)
            if was_full and study["status"] == "ACTIVE" and not self.is_full(study["id"]):
                self.put("study", study["id"], status="PAUSED")
            return submission

    def _is_barred(self, worker: str, study: Record) -> bool:
        studies = [study["id"]]
        for screener in study["filters"]:
            studies += screener["selected_values"] if screener["filter_id"].startswith("previous") else []
        return any(one["participant"] == worker for key in studies for one in self.of_study(key))
