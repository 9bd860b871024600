"""Hold a crowd of participants at human pace on `pairlab serve`, photos and all, and watch errors and memory.

It uses the database that PAIRLAB_DATABASE_URL names, or else SQLite.
"""

import argparse
import asyncio
import json
import math
import os
import random
import resource
import statistics
import tempfile
import time
from collections import Counter

import aiohttp
import psutil

SECONDS_PER_PAIR = (1.5, 4.5)
ARRIVING_SECONDS = 60
SHORTEST_SITTING_SECONDS = 90
PER_CELL, BLOCKS = 600, 900


async def hold(link, stars, people, seconds, memory):
    from benchmarks.collecting.pairlab_site import PAIRS_A_REQUEST, Driver
    from studies.rehearsal.participants import form_fields

    waits, errors = [], []
    end = time.monotonic() + ARRIVING_SECONDS + seconds

    async def sit(http):
        driver = Driver(http, link, stars)
        positions = await driver.begin()
        for position in positions:
            if time.monotonic() > end:
                return
            if position % PAIRS_A_REQUEST == 0:
                served = form_fields(*await driver.photos(positions[position : position + PAIRS_A_REQUEST]))
            await asyncio.sleep(thinking := random.uniform(*SECONDS_PER_PAIR))
            answer = driver.answer(position, served[f"{position}/receipt"].decode(), int(thinking * 1000))
            started = time.monotonic()
            await driver.post("answers", token=driver.token, answers=[answer], renew=position % 10 == 9)
            waits.append(time.monotonic() - started)
        await driver.finish()

    async def person(number):
        await asyncio.sleep(random.uniform(0, ARRIVING_SECONDS))
        # Each has an address of their own, as the proxy in front of a public site reports it.
        headers = {"X-Forwarded-For": f"2001:db8:{number:x}::1"}
        while time.monotonic() < end:
            async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as http:
                try:
                    await sit(http)
                except (aiohttp.ClientError, TimeoutError) as error:
                    errors.append(type(error).__name__)
                    await asyncio.sleep(1)

    async def watch():
        while time.monotonic() < end:
            await asyncio.sleep(60)
            memory.append(sum(child.memory_info().rss for child in psutil.Process().children(recursive=True)) // 2**20)

    await asyncio.gather(watch(), *map(person, range(people)))
    return waits, errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=2000)
    parser.add_argument("--seconds", type=int, default=600, help="after a minute of arrivals")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(PAIRLAB_HOME=home, PAIRLAB_PROXIES="1")
        from benchmarks.collecting import pairlab_site as pairlab

        pairlab.migrate()
        sittings = options.people * (2 + options.seconds / SHORTEST_SITTING_SECONDS)
        faces = pairlab.make_dataset(1500, pictures="faces")
        study = pairlab.open_study(faces, per_cell=PER_CELL, answers_per_pair=math.ceil(sittings / BLOCKS))
        with pairlab.Site(port=0):
            memory = []
            link = pairlab.recruiting.task_url(study)
            waits, errors = asyncio.run(hold(link, pairlab.stars_of(study), options.people, options.seconds, memory))
        stored = pairlab.Answer.objects.filter(sitting__study=study).count()
        states = Counter(study.sittings.values_list("state", flat=True))
    quantiles = statistics.quantiles(waits, n=100)
    summary = {
        "people": options.people,
        "seconds": options.seconds,
        "errors": len(errors),
        "kinds": sorted(set(errors)),
    }
    summary |= {
        "answers": len(waits),
        "stored": stored,
        "sittings": states,
        "p95_ms": round(quantiles[94] * 1000),
        "p99_ms": round(quantiles[98] * 1000),
    }
    print(json.dumps(summary | {"memory_mb_by_minute": memory}))


if __name__ == "__main__":
    main()
