"""Pairlab as `pairlab serve` runs it, on whichever database the environment names. Prints one line of JSON."""

import json
import os
import random
import statistics
import sys
from functools import partial

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "pairlab.settings"
django.setup()

from benchmarks.collecting.load import SITTINGS, Load, typical  # noqa: E402
from benchmarks.collecting.next_pair import waits_ms  # noqa: E402
from pairlab.launcher import Site, migrate  # noqa: E402
from studies import recruiting  # noqa: E402
from studies.design.bins import PAPER_BINS  # noqa: E402
from studies.models import Answer, Trial  # noqa: E402
from studies.participation import motion  # noqa: E402
from studies.participation.tokens import read_ticket  # noqa: E402
from studies.rehearsal.participants import START, backdated_receipt  # noqa: E402
from studies.scoring import control as scoring  # noqa: E402
from tests.factories import launched_study, make_dataset  # noqa: E402

PAPER = {"bins": PAPER_BINS, "per_cell": 20, "block_size": 30}
PAIRS_A_REQUEST = 5  # As the page asks for them.


def open_study(dataset, **fields):
    study = launched_study(dataset, **PAPER | fields)
    scoring.cancel(study)
    return study


def stars_of(study):
    """What a driver with no eyes has to be told to pass the catch trials: the side, by seat and position."""
    catches = Trial.objects.filter(seat__study=study).exclude(catch_answer="")
    return {(seat, position): side for seat, position, side in catches.values_list("seat", "position", "catch_answer")}


class Driver:
    """One participant's requests, with every check of the server's on."""

    def __init__(self, http, link, stars):
        self.http, self.link, self.site, self.stars = http, link, link.split("/s/")[0], stars

    async def begin(self):
        async with self.http.get(self.link) as page:
            entry = json.loads(START.findall(await page.text())[0])["visit"]["token"]
        self.visit = await self.post("consent", visit=entry, adult=True, device="desktop", px=400)
        self.token = self.visit["sitting"]["token"]
        self.ticket = read_ticket(self.token)
        return list(range(self.ticket.trials))

    async def post(self, action, **body):
        async with self.http.post(f"{self.site}/t/{action}", json=body) as response:
            return await response.json()

    async def photos(self, positions):
        async with self.http.post(f"{self.site}/t/photos", json={"token": self.token, "positions": positions}) as reply:
            return reply.headers["Content-Type"], await reply.read()

    def answer(self, position, receipt, ms=1400):
        choice = self.stars.get((self.ticket.seat_id, position)) or random.choice(["left", "right"])
        return {"position": position, "choice": choice, "ms": ms, "px": 400, "input": "key", "receipt": receipt}

    async def finish(self):
        await self.post("dots", token=self.token)
        seen = {"try": motion.TRIES, "directions": motion.directions(self.ticket.secret, motion.TRIES)}
        await self.post("motion", visit=self.visit["token"], token=self.token, **seen)


async def sit(http, link, load, stars, at_once, photos):
    """It takes no time to think, so like a rehearsal it dates its receipts earlier, with the site's own key."""
    driver = Driver(http, link, stars)
    positions = await driver.begin()
    for first in range(0, len(positions), at_once):
        if photos and first % PAIRS_A_REQUEST == 0:
            await driver.photos(positions[first : first + PAIRS_A_REQUEST])
        answers = [driver.answer(n, backdated_receipt(driver.ticket.secret, n)) for n in positions[first:][:at_once]]
        with load.saving():
            await driver.post("answers", token=driver.token, answers=answers)
    await driver.finish()


def answer(study, at_once, photos=False):
    """Only answers that reach the main figure are counted."""
    rows = Answer.objects.filter(sitting__study=study, sitting__state="won")
    before = rows.count()
    take_part = partial(sit, stars=stars_of(study), at_once=at_once, photos=photos)
    return Load().run(take_part, [recruiting.task_url(study)] * SITTINGS, lambda: rows.count() - before)


def main(rounds):
    migrate()
    faces = make_dataset(450, pictures="faces")
    small = [open_study(faces) for _ in range(3 * (rounds + 1))]
    large = open_study(make_dataset(10_000, pictures=None), per_cell=2000)
    watched = open_study(faces, practice_trials=0)
    with Site(port=0):
        results = {"with_photos": typical(lambda: answer(small.pop(), 1, photos=True), rounds)}
        results["each_answer"] = typical(lambda: answer(small.pop(), 1), rounds)
        results["each_answer_large"] = typical(lambda: answer(large, 1), rounds)
        results["blocks"] = typical(lambda: answer(small.pop(), 20), rounds)
        waits = waits_ms(recruiting.task_url(watched))
    print(json.dumps([results, {"median": round(statistics.median(waits)), "worst": round(max(waits))}]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
