"""Participants who retry as the task page does, and a marketplace that counts every request to pay."""

import random
import re
import secrets
import threading
import time
from collections import Counter

import httpx
from django.db import Error as DatabaseError
from django.db import connection

from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.participants import Refused, TaskClient

QUITTER_SHARE = 0.1


class CountingMTurk(LocalMTurk):
    """A second request counts as a double payment, though MTurk itself would have refused it."""

    def __init__(self, state_file):
        super().__init__(state_file)
        self.asked_to_pay = Counter()

    def ApproveAssignment(self, asked):
        self.asked_to_pay["reward", asked["AssignmentId"]] += 1
        return super().ApproveAssignment(asked)

    def SendBonus(self, asked):
        self.asked_to_pay["bonus", asked["AssignmentId"]] += 1
        return super().SendBonus(asked)


class Crowd:
    def __init__(self, market, ports, pause, seed):
        self.market, self.ports, self.pause, self.rng = market, ports, pause, random.Random(seed)
        self.acknowledged, self.handed_in, self.refusals = {}, [], []
        self.stopped, self.answered_at = threading.Event(), time.monotonic()

    def work(self):
        with httpx.Client(timeout=10) as http:
            while not self.stopped.wait(0.5):
                worker = {"workerId": f"ASIM{secrets.token_hex(6).upper()}"}
                accepted = http.post(f"{self.market}/worker/accept", data=worker)
                if accepted.is_success and not self._sit(http, accepted.json()):
                    http.post(
                        f"{self.market}/worker/return", data=worker | {"assignmentId": accepted.json()["assignmentId"]}
                    )

    def _sit(self, http, hit):
        task = TaskClient(http, hit["taskUrl"])
        try:
            self._insist(task, task.arrive)
            self._insist(task, task.consent)
            positions, shown = task.unanswered(), self._insist(task, task.shown)
            quits = self.rng.random() < QUITTER_SHARE
            for position in positions[: self.rng.randrange(len(positions))] if quits else positions:
                (_, left), (_, right) = shown[position]
                choice = "left" if left > right else "right"
                self._insist(task, task.answer, position, choice)
                self.acknowledged[task.sitting["id"], position] = choice
                self.answered_at = time.monotonic()
                time.sleep(self.pause)
            if quits:
                return False
            hand_off = self._insist(task, task.finish)
        except Refused as refusal:
            self.refusals.append(str(refusal))
            return False
        http.post(hand_off["url"], data=hand_off["fields"]).raise_for_status()
        self.handed_in.append(hit["assignmentId"])
        return True

    def _insist(self, task, request, *arguments):
        while not self.stopped.is_set():
            task.link = re.sub(r":\d+/", f":{self.rng.choice(self.ports)}/", task.link, count=1)
            try:
                return request(*arguments)
            except (httpx.HTTPError, DatabaseError):
                connection.close()
                time.sleep(0.3)
        raise Refused("The run ended first.", 0)
