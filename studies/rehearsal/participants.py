"""Simulated participants, who take the real task over HTTP."""

import html
import json
import math
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

import httpx
import numpy as np

from studies.errors import Refusal
from studies.models import Pair, Sitting, Trial
from studies.participation import motion, timing
from studies.participation.stimuli import PAIRS_AT_ONCE
from studies.participation.tokens import read_ticket

START = re.compile(r'<script id="start" type="application/json">(.*?)</script>', re.DOTALL)
NOTICE = re.compile(r'<p id="notice-text">(.*?)</p>', re.DOTALL)
# In standard deviations of the trait, chosen to resemble the paper's people.
SHARED_ERROR, OWN_ERROR, LAPSE_RATE = 0.5, 0.42, 0.03
SHOWN_PX = 400
SIMULATED_MS = 6 * 3600 * 1000  # Longer than any sitting claims to take.
STAR, CIRCLE = (0, math.inf), (0, -math.inf)  # As photos: nobody who looks mistakes them.


class Refused(Refusal):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class TaskClient:
    """Makes the requests that the task page's script makes.

    What a person would see comes from the database, and simulated time passes at once: receipts are signed anew,
    dated earlier. Both take the site's own files and key, so no visitor can do likewise.
    """

    def __init__(self, http: httpx.Client, link: str) -> None:
        """On an open link, a return code after "#" stands for the one that a browser remembers."""
        self.http, self.link = http, link
        self.visit: dict[str, Any] = {}
        self.sitting: dict[str, Any] = {}  # The latest block, with its `state`, row `id` and any `handOff`.

    @property
    def entry(self) -> str | None:
        """The token to consent with, if a block is on offer."""
        return self.visit["token"] if self.visit.get("offer") else None

    def arrive(self) -> "TaskClient":
        address, _, code = self.link.partition("#")
        response = self.http.get(address, follow_redirects=True)
        if response.is_client_error:
            raise Refused(html.unescape(NOTICE.findall(response.text)[0]), response.status_code)
        self.link, self.sitting = str(response.url), {}
        self._follow(json.loads(START.findall(response.raise_for_status().text)[0]).get("visit") or {})
        if code and self.visit["code"]:
            self.post("visit", code=code)
        if self.visit.get("code"):
            self.link += f"#{self.visit['code']}"
        if self.visit.get("notice") and not self.sitting:
            raise Refused(self.visit["notice"], 410 if self.visit["reason"] == "closed" else 409)
        return self

    def post(self, action: str, /, **body: Any) -> dict[str, Any]:
        reply = self._send(action, body).json()
        if "blocks" in reply:
            self._follow(reply)
        return reply

    def consent(self) -> "TaskClient":
        self.post("consent", adult=True, device="desktop", px=SHOWN_PX)
        return self

    def unanswered(self) -> list[int]:
        return sorted(set(range(self.sitting["trials"])) - {*self.sitting["answered"], *self.sitting["void"]})

    def photos(self, positions: list[int], stage: str = "trial") -> dict[str, bytes]:
        response = self._send("photos", {"stage": stage, "positions": positions})
        return form_fields(response.headers["Content-Type"], response.content)

    def photo(self, position: int, side: str) -> httpx.Response:
        picture = self.photos([position]).get(f"{position}/{side}")
        return httpx.Response(200 if picture else 404, content=picture)

    def answer(self, position: int, choice: str, ms: int = 1500) -> int:
        return self.answer_all([(position, choice, ms)])

    def answer_all(self, choices: list[tuple[int, str, int]]) -> int:
        """Send each position's choice and response time in one request, and return how many were new."""
        secret = read_ticket(self.sitting["token"]).secret
        answers = [
            {"position": position, "choice": choice, "ms": ms, "px": SHOWN_PX, "input": "mouse"}
            | {"receipt": backdated_receipt(secret, position), "exposed": self.sitting["exposureMs"]}
            for position, choice, ms in choices
        ]
        stored = self.post("answers", answers=answers)["stored"]
        self.sitting["answered"] += [answer["position"] for answer in answers]
        return stored

    def finish(self) -> dict[str, Any]:
        """Pass any motion check, and return the hand-off."""
        if tries := self.sitting.get("motionTries"):
            seen = motion.directions(read_ticket(self.sitting["token"]).secret, tries)
            self.post("motion", directions=seen, **{"try": tries})
        elif "token" in self.sitting:
            self.post("finish")
        return self.sitting["handOff"]

    def shown(self) -> list[tuple[tuple[int, float], ...]]:
        return shown_in(read_ticket(self.sitting["token"]).seat_id)

    def _send(self, action: str, body: dict[str, Any]) -> httpx.Response:
        signed = {"visit": self.visit.get("token"), "token": self.sitting.get("token")}
        response = self.http.post(urljoin(self.link, f"/t/{action}"), json=signed | body)
        if response.is_client_error:
            raise Refused(response.json()["error"], response.status_code)
        return response.raise_for_status()

    def _follow(self, visit: dict[str, Any]) -> None:
        self.visit = visit
        if sitting := visit.get("sitting"):
            self.sitting = sitting | {"state": "started", "id": read_ticket(sitting["token"]).sitting_id}
        elif visit.get("blocks") or visit.get("withdrawn"):
            last = visit["blocks"][-1] if visit["blocks"] else {"id": "", "handOff": None}
            if last["id"] and "id" not in self.sitting:
                self.sitting["id"] = Sitting.objects.get(secret=last["id"]).pk
            state = "withdrawn" if visit["withdrawn"] else "finished"
            self.sitting |= {"state": state, "handOff": last["handOff"], "motionTries": 0}
        else:
            self.sitting = {}


def shown_in(seat_id: int) -> list[tuple[tuple[int, float], ...]]:
    """Each trial's left and right photo, as id and value. A real participant has to judge by eye."""
    trials = Trial.objects.filter(seat_id=seat_id).order_by("position")
    photos = "pair__photo_a", "pair__photo_a__value", "pair__photo_b", "pair__photo_b__value"
    shown: list[tuple[tuple[int, float], ...]] = []
    for a_on_left, catch_answer, kind, a, of_a, b, of_b in trials.values_list(
        "a_on_left", "catch_answer", "pair__kind", *photos
    ):
        if catch_answer and kind != Pair.Kind.CATCH:
            shown.append((STAR, CIRCLE) if catch_answer == "left" else (CIRCLE, STAR))
        else:
            shown.append(((a, of_a), (b, of_b)) if a_on_left else ((b, of_b), (a, of_a)))
    return shown


def backdated_receipt(secret: str, position: int) -> str:
    return timing.receipt(secret, position, timing.now_ms() - SIMULATED_MS)


def form_fields(content_type: str, content: bytes) -> dict[str, bytes]:
    """The parts of a reply with photos, by name."""
    parts = content.split(b"--" + content_type.partition("boundary=")[2].encode())[1:-1]
    split = (part.partition(b"\r\n\r\n") for part in parts)
    return {head.split(b'"')[1].decode(): body.removesuffix(b"\r\n") for head, _, body in split}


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
        """Fetch the photos and answer. A pair that does not arrive is passed over as unseen."""
        shown, waiting = task.shown(), task.unanswered()[:stop_after]
        for first in range(0, len(waiting), PAIRS_AT_ONCE):
            positions = waiting[first : first + PAIRS_AT_ONCE]
            arrived, choices = task.photos(positions), []
            for position in positions:
                choice, ms = self.judge(*shown[position]) if f"{position}/left" in arrived else ("unseen", 0)
                choices.append((position, choice, ms))
            task.answer_all(choices)

    def _impression(self, photo_id: int, value: float) -> float:
        shared = np.random.default_rng(photo_id).normal(0, SHARED_ERROR)
        return value / self.spread + shared + self.rng.normal(0, OWN_ERROR)
