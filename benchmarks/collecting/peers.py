"""oTree and Turkle, each in an environment of its own and on loopback."""

import html
import json
import os
import re
import secrets
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import psycopg
from platformdirs import user_cache_path

from benchmarks.collecting.load import SITTINGS, TRIALS, Load, typical
from tests.services import Postgres, Service, free_port

HERE = Path(__file__).parent


def install(name, *packages):
    programs = user_cache_path("pairlab") / "peers" / name / "bin"
    if not (programs / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        subprocess.run([programs / "pip", "install", "--quiet", *packages], check=True, capture_output=True)
        (programs / "installed").touch()
    return programs


async def sit_in_otree(http, link, load):
    async with http.get(link) as page:
        socket = html.unescape(re.findall(r'id="otree-live" data-socket-url="(.*?)"', await page.text())[0])
    async with http.ws_connect(str(page.url.origin()) + socket) as live:
        for position in range(TRIALS):
            with load.saving():
                await live.send_json({"position": position, "choice": "left", "ms": 1400})
                await live.receive_json()
    async with http.post(page.url) as end:
        await end.read()


def otree(folder, rounds):
    programs, port = install("otree", "otree==6.0.15"), free_port()
    project = shutil.copytree(HERE / "otree_site", folder / "otree")
    (project / "_static").mkdir()
    environment = {"PATH": str(programs), "OTREE_PRODUCTION": "1"}

    def rows():
        with closing(sqlite3.connect(project / "db.sqlite3")) as database:
            return database.execute("SELECT COUNT(*) FROM pairs_answer").fetchone()[0]

    def measure():
        session = {"session_config_name": "pairs", "num_participants": SITTINGS}
        link = httpx.post(f"http://127.0.0.1:{port}/api/sessions", json=session, timeout=60).json()["session_wide_url"]
        before = rows()
        return Load().run(sit_in_otree, [link] * SITTINGS, lambda: rows() - before)

    with Service([programs / "otree", "prodserver", f"127.0.0.1:{port}"], port, cwd=project, env=environment):
        return typical(measure, rounds)


async def work_in_turkle(http, session_key, load, site, batch):
    """Take tasks until none is left, without loading the list of batches that Turkle then leads to."""
    http.cookie_jar.update_cookies({"sessionid": session_key})
    while True:
        async with http.get(f"{site}/batch/{batch}/accept_next_task/", allow_redirects=False) as accepted:
            task = accepted.headers["Location"]
        if "assignment" not in task:
            return
        for page in (task, task.replace("assignment/", "assignment/iframe/")):
            async with http.get(site + page) as response:
                await response.read()
        with load.saving():
            answers = {f"choice{n}": "left" for n in range(20)}
            async with http.post(site + task, data=answers, allow_redirects=False) as response:
                await response.read()


def turkle(rounds):
    """Its best over two crowd sizes and two server sizes."""
    programs, results = install("turkle", "turkle==3.1.0", "gunicorn", "psycopg[binary]"), []
    with Postgres() as postgres, psycopg.connect(postgres.url, autocommit=True) as database:
        environment = os.environ | {"DJANGO_SETTINGS_MODULE": "settings", "TURKLE_SECRET": secrets.token_hex()}
        options = {"cwd": HERE / "turkle_site", "env": environment | {"TURKLE_DATABASE_PORT": str(postgres.port)}}
        run = partial(subprocess.run, check=True, stdout=subprocess.PIPE, **options)
        run([programs / "python", "-m", "django", "migrate", "--skip-checks"])
        done = """SELECT 20 * COUNT(*) FROM turkle_taskassignment given JOIN turkle_task task ON task.id = task_id
                  WHERE given.completed AND batch_id = %s"""

        def measure(port, people):
            batch, keys = json.loads(run([programs / "python", "make_batch.py", str(people)]).stdout)
            work = partial(work_in_turkle, site=f"http://127.0.0.1:{port}", batch=batch)
            result = Load().run(work, keys, lambda: database.execute(done, [batch]).fetchone()[0], people)
            return result | {"participants": people}

        for workers in (2, 4):
            port = free_port()
            server = [programs / "gunicorn", "django.core.wsgi:get_wsgi_application()", "-b", f"127.0.0.1:{port}"]
            with Service([*server, "-w", str(workers)], port, **options):
                results += [typical(partial(measure, port, people), rounds) for people in (16, 64)]
    return max(results, key=lambda result: result["per_second"])
