"""The driver that every system shares: participants with no thinking time, each on a connection of their own."""

import asyncio
import statistics
import time
from contextlib import contextmanager

import aiohttp

PARTICIPANTS = 64
SITTINGS = 90  # the paper's 900 pairs, three answers each, in blocks of 30
TRIALS = 37  # with the catch trials


class Load:
    def __init__(self):
        self.waits, self.errors = [], 0

    @contextmanager
    def saving(self):
        """Time one request that stores answers."""
        started = time.perf_counter()
        yield
        self.waits.append(time.perf_counter() - started)

    def run(self, take_part, jobs, count_answers, participants=PARTICIPANTS):
        """Share `jobs` between the participants, and count what the database then holds."""

        async def participant(waiting):
            for job in waiting:
                cookies = aiohttp.CookieJar(unsafe=True)
                async with aiohttp.ClientSession(cookie_jar=cookies, raise_for_status=True) as http:
                    try:
                        await take_part(http, job, self)
                    except aiohttp.ClientError:
                        self.errors += 1

        async def everyone():
            waiting = iter(jobs)
            await asyncio.gather(*(participant(waiting) for _ in range(participants)))

        started = time.perf_counter()
        asyncio.run(everyone())
        seconds = time.perf_counter() - started
        p95 = statistics.quantiles(self.waits, n=20)[-1]
        stored = count_answers()
        return {
            "per_second": round(stored / seconds),
            "p95_ms": round(p95 * 1000),
            "stored": stored,
            "errors": self.errors,
        }


def typical(measure, rounds):
    """The median round by speed, after one to warm up, with the errors of them all."""
    results = [measure() for _ in range(rounds + 1)]
    middle = sorted(results[1:], key=lambda result: result["per_second"])[rounds // 2]
    return middle | {"errors": sum(result["errors"] for result in results)}
