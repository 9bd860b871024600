"""Simulated participants, who take the real task over HTTP."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import httpx
import numpy as np

from studies.errors import Refusal
from studies.models import Trial
from studies.participation.tokens import read_ticket

START = re.compile(r'<script id="start" type="application/json">(.*?)</script>', re.DOTALL)
NOTICE = re.compile(r"</h1>\s*<p>(.*?)</p>", re.DOTALL)
# In standard deviations of the trait, chosen to resemble the paper's people.
SHARED_ERROR, OWN_ERROR, LAPSE_RATE = 0.5, 0.42, 0.03


class Refused(Refusal):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TaskClient:
    """Makes the requests that the task page's script makes."""

    def __init__(self, http: httpx.Client, link: str) -> None:
        self.http, self.link = http, link
        self.entry: str | None = None
        self.sitting: dict[str, Any] = {}

    def arrive(self) -> "TaskClient":
        response = self.http.get(self.link, follow_redirects=True)
        if response.is_client_error:
            raise Refused(NOTICE.findall(response.text)[0], response.status_code)
        start = json.loads(START.findall(response.raise_for_status().text)[0])
        self.link, self.entry, self.sitting = (
            str(response.url),
            start.get("entry"),
            start.get("sitting") or {},
        )
        return self

    def post(self, action: str, **body: Any) -> dict[str, Any]:
        response = self.http.post(urljoin(self.link, f"/t/{action}"), json={"token": self.sitting.get("token"), **body})
        if response.is_client_error:
            raise Refused(response.json()["error"], response.status_code)
        return response.raise_for_status().json()

    def consent(self) -> "TaskClient":
        self.sitting = self.post("consent", token=self.entry, adult=True, device="desktop")
        return self

    def unanswered(self) -> list[int]:
        return sorted(set(range(self.sitting["trials"])) - {*self.sitting["answered"], *self.sitting["void"]})

    def photo(self, position: int, side: str) -> httpx.Response:
        return self.http.get(urljoin(self.link, f"/t/photo/{self.sitting['token']}/trial/{position}/{side}"))

    def answer(self, position: int, choice: str, ms: int = 1500) -> int:
        answer = {"position": position, "choice": choice, "ms": ms, "px": 400, "input": "mouse"}
        stored = self.post("answers", answers=[answer])["stored"]
        self.sitting["answered"].append(position)
        return stored

    def finish(self) -> dict[str, Any]:
        """Return the hand-off."""
        self.sitting = self.post("finish")
        return self.sitting["handOff"]

    def shown(self) -> list[tuple[tuple[int, float], ...]]:
        """Each trial's left and right photo, as id and value. A real participant has to judge by eye."""
        trials = Trial.objects.filter(seat_id=read_ticket(self.sitting["token"]).seat_id).order_by("position")
        rows = trials.values_list(
            "a_on_left", "pair__photo_a", "pair__photo_a__value", "pair__photo_b", "pair__photo_b__value"
        )
        return [((a, of_a), (b, of_b))[:: 1 if a_on_left else -1] for a_on_left, a, of_a, b, of_b in rows]


@dataclass
class Observer:
    """Sees each photo's true value through an error that everyone shares and another of their own."""

    spread: float
    rng: np.random.Generator
    guesses: bool = False

    def judge(self, left: tuple[int, float], right: tuple[int, float]) -> tuple[str, int]:
        """The side chosen, and a made-up response time that is longer for close calls."""
        lead = self._impression(*left) - self._impression(*right)
        if self.guesses or self.rng.random() < LAPSE_RATE:
            lead = self.rng.normal()
        return "left" if lead > 0 else "right", int(500 + self.rng.lognormal(7.3 - 0.3 * min(abs(lead), 3), 0.35))

    def take(self, task: TaskClient, *, stop_after: int | None = None) -> None:
        shown = task.shown()
        for position in task.unanswered()[:stop_after]:
            for side in ("left", "right"):
                task.photo(position, side).raise_for_status()
            task.answer(position, *self.judge(*shown[position]))

    def _impression(self, photo_id: int, value: float) -> float:
        shared = np.random.default_rng(photo_id).normal(0, SHARED_ERROR)
        return value / self.spread + shared + self.rng.normal(0, OWN_ERROR)
