"""A local MTurk: the requester's API for boto3, and a workers' site that frames and takes a task."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode
from xml.sax.saxutils import escape

from django.template.loader import render_to_string

from studies.recruiting.mturk import PREVIEW, SCHEMAS, WORKER_ID
from studies.rehearsal.mturk_requester import RequesterApi, new_id
from studies.rehearsal.stand_in import Record, Reply, Request


def _page(status: int, **context: Any) -> Reply:
    return Reply(status, render_to_string("standin/mturk.html", context), "text/html; charset=utf-8")


def _refusal(status: int, reason: str) -> Reply:
    return Reply(status, json.dumps({"error": reason}))


class LocalMTurk(RequesterApi):
    """Its workers meet every requirement of locale and record, and are kept out only by qualifications."""

    def respond(self, request: Request) -> Reply:
        handler = {
            ("POST", "/"): self.operate,
            ("GET", "/"): self._home,
            ("GET", "/worker/hits"): self._list,
            ("GET", "/worker/frame"): self._frame,
            ("POST", "/worker/accept"): self._accept,
            ("POST", "/worker/return"): self._return,
            ("POST", "/mturk/externalSubmit"): self._submit,
        }.get((request.method, request.path))
        return handler(request) if handler else _refusal(404, "No such page.")

    def _open_to(self, worker: str) -> Iterator[Record]:
        for stored in self.tables["HIT"].values():
            if stored.get("submitted") == len(stored["slots"]):
                continue
            hit = self.describe(stored)
            barred = any(
                need["Comparator"] == "DoesNotExist"
                and f"{need['QualificationTypeId']} {worker}" in self.tables["Qualification"]
                for need in hit.get("QualificationRequirements", [])
            )
            repeat = any(slot["WorkerId"] == worker for slot in self.slots(stored))
            if hit["HITStatus"] == "Assignable" and not barred and not repeat:
                yield hit

    def _task_url(self, hit_id: str, **query: str) -> str:
        url = self.tables["HIT"][hit_id]["url"]
        return f"{url}{'&' if '?' in url else '?'}{urlencode({'hitId': hit_id, **query})}"

    def _accepted_url(self, slot: Record) -> str:
        return self._task_url(
            slot["HITId"], assignmentId=slot["AssignmentId"], workerId=slot["WorkerId"], turkSubmitTo=self.url
        )

    def _accepted(self, assignment_id: str) -> Record | None:
        slot = self.tables["Assignment"].get(assignment_id)
        if slot:
            self.slots(self.tables["HIT"][slot["HITId"]])
        return slot if slot and slot["AssignmentStatus"] == "Accepted" else None

    def _home(self, request: Request) -> Reply:
        worker = request.query.get("workerId") or f"A{new_id()[:13]}"
        return _page(200, worker=worker, hits=list(self._open_to(worker)))

    def _list(self, request: Request) -> Reply:
        hits = [
            {"hitId": hit["HITId"], "title": hit["Title"], "reward": hit["Reward"]}
            for hit in self._open_to(request.query.get("workerId", "A"))
        ]
        return Reply(200, json.dumps(hits))

    def _frame(self, request: Request) -> Reply:
        if slot := self._accepted(request.query.get("assignmentId", "")):
            return _page(200, task_url=self._accepted_url(slot))
        if (hit_id := request.query.get("hitId", "")) in self.tables["HIT"]:
            return _page(200, task_url=self._task_url(hit_id, assignmentId=PREVIEW), preview=True)
        return _page(404, message="That HIT is not open.")

    def _accept(self, request: Request) -> Reply:
        worker, wanted = request.form.get("workerId", ""), request.form.get("hitId")
        if not WORKER_ID.fullmatch(worker):
            return _refusal(400, "A worker id is A, then capitals and digits.")
        hit = next((hit for hit in self._open_to(worker) if wanted in (None, hit["HITId"])), None)
        if not hit:
            return _refusal(409, "No HIT is open to this worker.")
        slots = self.slots(self.tables["HIT"][hit["HITId"]])
        key = next(slot["AssignmentId"] for slot in slots if slot["AssignmentStatus"] == "Free")
        slot = self.put(
            "Assignment", key, AssignmentStatus="Accepted", WorkerId=worker,
            AcceptTime=self.now(), Deadline=self.now() + hit["AssignmentDurationInSeconds"],
        )  # fmt: skip
        frame_url = f"{self.url}/worker/frame?assignmentId={key}"
        if "text/html" in request.headers.get("Accept", ""):
            return Reply(303, location=frame_url)
        accepted = {"assignmentId": key, "hitId": hit["HITId"], "taskUrl": self._accepted_url(slot)}
        return Reply(200, json.dumps({**accepted, "frameUrl": frame_url}))

    def _return(self, request: Request) -> Reply:
        slot = self._accepted(request.form.get("assignmentId", ""))
        if not slot or slot["WorkerId"] != request.form.get("workerId"):
            return _refusal(400, "That worker does not hold that assignment.")
        self.put("Assignment", slot["AssignmentId"], AssignmentStatus="Free", WorkerId="")
        return Reply(200, "{}")

    def _submit(self, request: Request) -> Reply:
        """MTurk knows who submits from their login. Here, it is whoever holds the assignment."""
        fields = request.form
        slot = self._accepted(fields.pop("assignmentId", ""))
        if not slot or not fields:
            return _page(400, message="That assignment is not open, or the form was empty.")
        answers = "".join(
            f"<Answer><QuestionIdentifier>{escape(name)}</QuestionIdentifier>"
            f"<FreeText>{escape(value)}</FreeText></Answer>"
            for name, value in fields.items()
        )
        schema = f"{SCHEMAS}/2005-10-01/QuestionFormAnswers.xsd"
        answer = f'<QuestionFormAnswers xmlns="{schema}">{answers}</QuestionFormAnswers>'
        self.put(
            "Assignment",
            slot["AssignmentId"],
            AssignmentStatus="Submitted",
            SubmitTime=self.now(),
            Answer=answer,
        )
        self.put("HIT", slot["HITId"], submitted=self.tables["HIT"][slot["HITId"]].get("submitted", 0) + 1)
        return _page(200, message="Your HIT was submitted.")
