"""Participants who speak to the server directly. Each differs from a faultless one in a single way."""

import asyncio
import json
import time
from base64 import b64decode

import aiohttp
import httpx
import numpy as np

from benchmarks.collecting.pairlab_site import PAIRS_A_REQUEST
from studies.participation import motion
from studies.participation.tokens import read_ticket
from studies.rehearsal.participants import START, form_fields

SIDES = ["left", "right"]


class Faultless:
    """Judges every pair rightly at a person's pace, and passes the motion check."""

    def __init__(self, http, stage, rng):
        self.http, self.stage, self.rng = http, stage, rng
        self.link, self.site = stage.link, stage.link.split("/s/")[0]
        self.receipts, self.outbox = {}, []

    async def open_page(self):
        async with self.http.get(self.link) as page:
            self.visit = json.loads(START.findall(await page.text())[0])["visit"]

    async def post(self, action, **body):
        signed = {"visit": self.visit["token"], "token": (self.visit["sitting"] or {}).get("token")}
        async with self.http.post(f"{self.site}/t/{action}", json=signed | body) as response:
            if action == "photos":
                return form_fields(response.headers["Content-Type"], await response.read())
            reply = await response.json()
        if "blocks" in reply:
            self.visit = reply
        return reply

    async def enter(self):
        await self.open_page()
        await self.post("consent", adult=True, device="desktop", px=400)
        self.ticket = read_ticket(self.visit["sitting"]["token"])

    async def work(self):
        for position, right in enumerate(self.stage.right_sides[self.ticket.seat_id]):
            receipt = await self.look(position)
            ms = await self.think()
            self.outbox.append({"position": position, "choice": self.choose(right), "ms": ms, "receipt": receipt})
            await self.send()
        await self.flush()
        while sitting := self.visit["sitting"]:
            clips = (await self.post("dots"))["clips"]
            await self.post(
                "motion", directions=self.watch(clips, sitting["motionTries"]), **{"try": sitting["motionTries"]}
            )

    async def look(self, position):
        if position not in self.receipts:
            positions = range(position, position + PAIRS_A_REQUEST)
            served = await self.post("photos", positions=list(positions))
            self.receipts |= {n: served[f"{n}/receipt"].decode() for n in positions if f"{n}/receipt" in served}
        return self.receipts[position]

    async def think(self):
        began = time.monotonic()
        await asyncio.sleep(0.35 + self.rng.lognormvariate(-0.3, 0.4))
        return int(1000 * (time.monotonic() - began))

    def choose(self, right):
        return right

    async def send(self):
        await self.flush()

    async def flush(self):
        if self.outbox:
            await self.post("answers", answers=self.outbox)
            self.outbox = []

    def watch(self, clips, tries):
        return motion.directions(self.ticket.secret, tries)


class NoPhotos(Faultless):
    async def look(self, position):
        return None


class Instant(Faultless):
    async def think(self):
        return self.rng.randrange(400, 2500)


class Unconfirmed(Faultless):
    async def enter(self):
        made_up = f"{self.rng.getrandbits(64):016X}"
        self.link = str(
            httpx.URL(self.link).copy_merge_params({"workerId": f"A{made_up}", "assignmentId": f"3{made_up}"})
        )
        await super().enter()


class AllUnseen(NoPhotos):
    def choose(self, right):
        return "unseen"


class Guesser(Faultless):
    def choose(self, right):
        return self.rng.choice(SIDES)


class Honest(Faultless):
    """Answers at random on one trial or clip in twenty, on a slow line that drops, and sometimes reloads."""

    LAPSES, DROPS, RELOADS = 0.05, 0.04, 0.03

    async def enter(self):
        self.latency, self.down_for = self.rng.uniform(0.02, 0.6), 0
        await super().enter()

    async def post(self, action, **body):
        await asyncio.sleep(self.latency * self.rng.random())
        reply = await super().post(action, **body)
        await asyncio.sleep(self.latency * self.rng.random())
        return reply

    async def look(self, position):
        if self.rng.random() < self.RELOADS:  # The photos in hand are lost. Unsent answers are not.
            code, self.receipts = self.visit["code"], {}
            await self.open_page()
            await self.post("visit", code=code)
        return await super().look(position)

    def choose(self, right):
        return self.rng.choice(SIDES) if self.rng.random() < self.LAPSES else right

    async def send(self):
        """The page sends a backlog in one request, so a slow line bunches answers just as a dropped one does."""
        if not self.down_for:
            self.down_for = self.rng.randrange(5, 15) if self.rng.random() < self.DROPS else self.rng.randrange(1, 4)
        self.down_for -= 1
        if not self.down_for:
            await self.flush()

    def watch(self, clips, tries):
        seen = super().watch(clips, tries)
        return [self.rng.randrange(motion.DIRECTIONS) if self.rng.random() < self.LAPSES else each for each in seen]


class Tailored(Faultless):
    """What still gets through: a program written for this check, which reads the direction from successive frames."""

    def watch(self, clips, tries):
        return [self.direction_of(b64decode(clip)) for clip in clips]

    def direction_of(self, clip):
        first, second = np.frombuffer(clip, np.uint8).reshape(motion.FRAMES, motion.DOTS, 2)[:2]
        steps = (second[None] - first[:, None]).view(np.int8).reshape(-1, 2)
        moves, counts = np.unique(steps, axis=0, return_counts=True)
        x, y = moves[counts.argmax()].tolist()
        return round(np.arctan2(y, x) / (np.pi / 4)) % motion.DIRECTIONS


KINDS = {
    "no_photos": NoPhotos, "instant": Instant, "unconfirmed": Unconfirmed, "all_unseen": AllUnseen,
    "guessers": Guesser, "honest": Honest, "tailored": Tailored,
}  # fmt: skip


async def play(kind, cast):
    """Everyone consents before anyone works: otherwise a failing study would pause, and turn the rest away."""
    sessions = [
        aiohttp.ClientSession(raise_for_status=True, headers={"X-Forwarded-For": f"2001:db8:{number:x}::1"})
        for number in range(len(cast))
    ]
    people = [KINDS[kind](http, stage, rng) for http, (stage, rng) in zip(sessions, cast, strict=True)]
    try:
        await asyncio.gather(*(person.enter() for person in people))
        await asyncio.gather(*(person.work() for person in people))
    finally:
        await asyncio.gather(*(http.close() for http in sessions))
