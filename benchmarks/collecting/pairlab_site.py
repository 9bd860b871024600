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
from studies.models import Answer  # noqa: E402
from studies.rehearsal.participants import START  # noqa: E402
from studies.scoring import control as scoring  # noqa: E402
from tests.factories import launched_study, make_dataset  # noqa: E402

PAPER = {"bins": PAPER_BINS, "per_cell": 20, "block_size": 30}


def open_study(dataset, **fields):
    # The driver cannot see the photos, so it guesses. Its sittings must still win their seats.
    study = launched_study(dataset, max_failed_catches=4, **PAPER | fields)
    scoring.cancel(study)
    return study


async def begin(http, link):
    async with http.get(link) as page:
        entry = json.loads(START.findall(await page.text())[0])["entry"]
    site = link.split("/s/")[0]

    async def post(action, **body):
        async with http.post(f"{site}/t/{action}", json=body) as response:
            return await response.json()

    return site, post, await post("consent", token=entry, adult=True, device="desktop")


async def sit(http, link, load, at_once):
    _, post, sitting = await begin(http, link)
    answers = [
        {"position": position, "choice": random.choice(["left", "right"]), "ms": 1400, "px": 400, "input": "key"}
        for position in range(sitting["trials"])
    ]
    for first in range(0, len(answers), at_once):
        with load.saving():
            await post("answers", token=sitting["token"], answers=answers[first : first + at_once])
    await post("finish", token=sitting["token"])


async def look(http, link, load):
    site, _, sitting = await begin(http, link)
    for position in range(sitting["trials"]):
        for side in ("left", "right"):
            with load.saving():
                async with http.get(f"{site}/t/photo/{sitting['token']}/trial/{position}/{side}") as photo:
                    await photo.read()


def answer(study, at_once):
    rows = Answer.objects.filter(sitting__study=study, sitting__state="won")
    before = rows.count()
    links = [recruiting.task_url(study)] * SITTINGS
    return Load().run(partial(sit, at_once=at_once), links, lambda: rows.count() - before)


def main(rounds):
    migrate()
    faces = make_dataset(450, pictures="faces")
    small = [open_study(faces) for _ in range(3 * (rounds + 1))]
    large = open_study(make_dataset(10_000, pictures=None), per_cell=2000)
    watched = open_study(faces, practice_trials=0)
    with Site(port=0):

        def photos():
            load = Load()
            return load.run(look, [recruiting.task_url(small.pop())] * 64, lambda: len(load.waits))

        results = {"photos": typical(photos, rounds)}
        results["each_answer"] = typical(lambda: answer(small.pop(), 1), rounds)
        results["each_answer_large"] = typical(lambda: answer(large, 1), rounds)
        results["blocks"] = typical(lambda: answer(small.pop(), 20), rounds)
        waits = waits_ms(recruiting.task_url(watched))
    print(json.dumps([results, {"median": round(statistics.median(waits)), "worst": round(max(waits))}]))


if __name__ == "__main__":
    main(int(sys.argv[1]))
