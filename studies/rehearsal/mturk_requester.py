"""The requester's side of the local MTurk. Each method is the API operation of the same name."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from defusedxml import ElementTree
from django.conf import settings

from studies.rehearsal.stand_in import Record, Reply, Request, StandIn

TARGET = "MTurkRequesterServiceV20170117."
OPENING_BALANCE = "1000000.00"
TOKEN_SECONDS = 24 * 3600


class RequestError(Exception):
    """Raised with a TurkErrorCode's last part, and a message."""


def new_id() -> str:
    return "3" + secrets.token_hex(15).upper()[1:]


def with_fee(amount: str, percent: int = 20) -> Decimal:
    fee = (Decimal(amount) * percent / 100).quantize(Decimal("0.01"), ROUND_HALF_UP)
    return Decimal(amount) + max(fee, Decimal("0.01"))


def wire_reply(status: int, body: Record) -> Reply:
    return Reply(status, json.dumps(body), "application/x-amz-json-1.1")


def paged(name: str, records: Iterable[Record], asked: Record) -> Record:
    """Like MTurk, give a token with every page that has results, the last one too."""
    start = int(asked.get("NextToken", 0))
    page = list(records)[start : start + min(asked.get("MaxResults", 10), 100)]
    return {name: page, "NumResults": len(page)} | ({"NextToken": str(start + len(page))} if page else {})


class RequesterApi(StandIn):
    def operate(self, request: Request) -> Reply:
        name = request.headers.get("X-Amz-Target", "").removeprefix(TARGET)
        if not request.headers.get("Authorization", "").startswith("AWS4-HMAC-SHA256 Credential="):
            return wire_reply(400, {"__type": "UnrecognizedClientException", "message": "Not signed."})
        if not name[:1].isupper() or not hasattr(self, name):
            return wire_reply(400, {"__type": "UnknownOperationException", "message": name})
        try:
            return wire_reply(200, getattr(self, name)(json.loads(request.body or "{}")) or {})
        except RequestError as error:
            code, message = error.args
            fault = {
                "__type": "RequestError",
                "TurkErrorCode": f"AWS.MechanicalTurk.{code}",
                "Message": message,
            }
            return wire_reply(400, fault)

    def _get(self, table: str, key: str) -> Record:
        if key not in self.tables[table]:
            raise RequestError(f"{table}DoesNotExist", f"{table} {key} does not exist.")
        return self.tables[table][key]

    def _check_token(self, asked: Record, code: str = "DuplicateRequest") -> None:
        used = self.tables["Token"].get(asked.get("UniqueRequestToken", ""))
        if used and self.now() - used["at"] < TOKEN_SECONDS:
            raise RequestError(code, f"This token has already been processed, as {used['result']}.")

    def _use_token(self, asked: Record, result: str) -> None:
        if "UniqueRequestToken" in asked:
            self.put("Token", asked["UniqueRequestToken"], at=self.now(), result=result)

    def _balance(self) -> Decimal:
        return Decimal(self.tables["Account"].get("own", {}).get("balance", OPENING_BALANCE))

    def _spend(self, amount: Decimal) -> None:
        if amount > self._balance():
            raise RequestError("InsufficientFunds", "The account does not have enough funds.")
        self.put("Account", "own", balance=str(self._balance() - amount))

    def slots(self, hit: Record) -> list[Record]:
        """A HIT's assignments. One that is returned, or runs out of time, is free for the next worker."""
        slots = [self.tables["Assignment"][key] for key in hit["slots"]]
        for slot in slots:
            if slot["AssignmentStatus"] == "Accepted" and slot["Deadline"] < self.now():
                self.put("Assignment", slot["AssignmentId"], AssignmentStatus="Free", WorkerId="")
        return slots

    def describe(self, hit: Record) -> Record:
        states = [slot["AssignmentStatus"] for slot in self.slots(hit)]
        free, pending = states.count("Free"), states.count("Accepted")
        assignable = free and hit["Expiration"] > self.now()
        return {
            **self.tables["HITType"][hit["HITTypeId"]],
            **{key: value for key, value in hit.items() if key[0].isupper()},
            "HITStatus": "Assignable" if assignable else "Unassignable" if pending else "Reviewable",
            "MaxAssignments": len(states),
            "NumberOfAssignmentsAvailable": free,
            "NumberOfAssignmentsPending": pending,
            "NumberOfAssignmentsCompleted": states.count("Approved") + states.count("Rejected"),
        }

    def _add_slots(self, hit: Record, count: int) -> None:
        added = [new_id() for _ in range(count)]
        for key in added:
            self.put("Assignment", key, AssignmentId=key, HITId=hit["HITId"], AssignmentStatus="Free", WorkerId="")
        self.put("HIT", hit["HITId"], slots=hit["slots"] + added)

    def _submitted(self, assignment_id: str, *states: str) -> Record:
        assignment = self._get("Assignment", assignment_id)
        if assignment["AssignmentStatus"] not in (states or ("Submitted", "Approved", "Rejected")):
            raise RequestError("InvalidAssignmentState", "The assignment's status does not allow this.")
        return assignment

    def GetAccountBalance(self, asked: Record) -> Record:
        return {"AvailableBalance": str(self._balance())}

    def CreateHITType(self, asked: Record) -> Record:
        if not re.fullmatch(r"\d+(\.\d{1,2})?", asked["Reward"]) or len(asked["Title"]) > 128:
            raise RequestError("InvalidParameterValue", "The reward or the title is not valid.")
        key = hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:30].upper()
        self.put("HITType", key, **asked)
        return {"HITTypeId": key}

    def CreateHITWithHITType(self, asked: Record) -> Record:
        self._check_token(asked, "HitAlreadyExists")
        self._get("HITType", asked["HITTypeId"])
        url = ElementTree.fromstring(asked["Question"]).findtext("{*}ExternalURL")
        # MTurk wants HTTPS. The stand-in also takes the site's own address, where rehearsals run.
        if not (url or "").startswith(("https://", f"{settings.PAIRLAB_LOCAL_URL}/")):
            raise RequestError("XMLParseError", "The question needs an ExternalURL that uses HTTPS.")
        kept: dict[str, Any] = {
            key: asked[key] for key in ("HITTypeId", "Question", "RequesterAnnotation") if key in asked
        }
        key = new_id()
        expiry = self.now() + asked["LifetimeInSeconds"]
        hit = self.put("HIT", key, HITId=key, CreationTime=self.now(), Expiration=expiry, url=url, slots=[], **kept)
        self._add_slots(hit, asked.get("MaxAssignments", 1))
        self._use_token(asked, key)
        return {"HIT": self.describe(hit)}

    def CreateAdditionalAssignmentsForHIT(self, asked: Record) -> None:
        self._check_token(asked)
        hit, count = self._get("HIT", asked["HITId"]), asked["NumberOfAdditionalAssignments"]
        if len(hit["slots"]) < 10 <= len(hit["slots"]) + count:
            raise RequestError("InvalidMaximumAssignmentsIncrease", "A HIT cannot grow from under 10 to 10.")
        self._add_slots(hit, count)
        self._use_token(asked, new_id())

    def GetHIT(self, asked: Record) -> Record:
        return {"HIT": self.describe(self._get("HIT", asked["HITId"]))}

    def ListHITs(self, asked: Record) -> Record:
        return paged("HITs", map(self.describe, self.tables["HIT"].values()), asked)

    def UpdateExpirationForHIT(self, asked: Record) -> None:
        self._get("HIT", asked["HITId"])
        self.put("HIT", asked["HITId"], Expiration=max(asked["ExpireAt"], self.now()))

    def ListAssignmentsForHIT(self, asked: Record) -> Record:
        slots = self.slots(self._get("HIT", asked["HITId"]))
        return paged("Assignments", (slot for slot in slots if "SubmitTime" in slot), asked)

    def GetAssignment(self, asked: Record) -> Record:
        assignment = self._submitted(asked["AssignmentId"])
        return {"Assignment": assignment, "HIT": self.describe(self.tables["HIT"][assignment["HITId"]])}

    def ApproveAssignment(self, asked: Record) -> None:
        hit = self.describe(self.tables["HIT"][self._submitted(asked["AssignmentId"], "Submitted")["HITId"]])
        self._spend(with_fee(hit["Reward"], 40 if hit["MaxAssignments"] >= 10 else 20))
        self.put("Assignment", asked["AssignmentId"], AssignmentStatus="Approved", ApprovalTime=self.now())

    def RejectAssignment(self, asked: Record) -> None:
        self._submitted(asked["AssignmentId"], "Submitted")
        self.put("Assignment", asked["AssignmentId"], AssignmentStatus="Rejected", **asked)

    def SendBonus(self, asked: Record) -> None:
        self._check_token(asked)
        if self._submitted(asked["AssignmentId"])["WorkerId"] != asked["WorkerId"]:
            raise RequestError("InvalidParameterValue", "That worker did not submit that assignment.")
        self._spend(with_fee(asked["BonusAmount"]))
        key = new_id()
        self.put("Bonus", key, GrantTime=self.now(), **asked)
        self._use_token(asked, key)

    def ListBonusPayments(self, asked: Record) -> Record:
        self._submitted(asked["AssignmentId"])
        bonuses = self.tables["Bonus"].values()
        return paged("BonusPayments", (one for one in bonuses if one["AssignmentId"] == asked["AssignmentId"]), asked)

    def CreateQualificationType(self, asked: Record) -> Record:
        if any(one["Name"] == asked["Name"] for one in self.tables["QualificationType"].values()):
            raise RequestError("QualificationTypeAlreadyExists", "You already have a type with this name.")
        key = new_id()
        return {"QualificationType": self.put("QualificationType", key, QualificationTypeId=key, **asked)}

    def ListQualificationTypes(self, asked: Record) -> Record:
        types = self.tables["QualificationType"].values()
        return paged("QualificationTypes", (one for one in types if asked.get("Query", "") in one["Name"]), asked)

    def AssociateQualificationWithWorker(self, asked: Record) -> None:
        self._get("QualificationType", asked["QualificationTypeId"])
        self.put("Qualification", f"{asked['QualificationTypeId']} {asked['WorkerId']}", **asked)
