import os
import sqlite3
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from zipfile import ZipFile

import httpx
import psycopg
import pytest

from studies.rehearsal.participants import TaskClient
from tests.services import PAIRLAB, S3, Postgres, wait_until
from tests.site.conftest import needs
from tests.site.test_commands import printed, start
from tests.stack import DOCKER, Stack

REHEARSE_IN_A_JOB = """
from studies.models import Job
from studies.jobs import queue
from tests.factories import draft_study, launched_study, make_dataset
dataset = make_dataset(pictures="faces")
queue.start(Job.Kind.REHEARSE, draft_study(dataset, simulated=True))
print(launched_study(dataset).key)
"""


@needs("docker-compose")
@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_the_compose_file_is_valid_and_has_no_default_secret(profile):
    command = ["docker-compose", "--env-file", os.devnull, "--profile", profile, "config", "--services"]
    variables = dict.fromkeys(["DOMAIN", "SECRET_KEY", "DATABASE_PASSWORD", "REDIS_PASSWORD"], "x")
    path = {"PATH": os.environ["PATH"]}
    services = subprocess.run(command, cwd=DOCKER, env=path | variables, capture_output=True, text=True, check=True)
    assert [name for name in services.stdout.split() if "scoring" in name] == [
        "scoring" if profile == "cpu" else "scoring-gpu"
    ]
    for name in variables:
        assert subprocess.run(command, cwd=DOCKER, env=path | variables | {name: ""}, capture_output=True).returncode


@needs("postgres", "redis-server", "rclone", "caddy")
def test_the_compose_commands_run_a_study_sharing_only_database_broker_and_s3(tmp_path, settings):
    shared_key = {"PAIRLAB_SECRET_KEY": settings.SECRET_KEY}  # Simulated participants read their own tokens.
    with S3(tmp_path / "s3") as s3, Stack(tmp_path, s3.environment | shared_key) as stack:
        stack.start_pairlab()
        root_certificate = stack.start_https()
        # The launch fetches a photo through the proxy.
        trusting = f"import os; os.environ.update(SSL_CERT_FILE='{root_certificate}', PAIRLAB_TRUST_PUBLIC_URL='')"
        key = stack.run(["shell", "-v0", "-c", trusting + REHEARSE_IN_A_JOB]).strip()
        with psycopg.connect(stack.environment["PAIRLAB_DATABASE_URL"], autocommit=True) as database:

            def column(query):
                return [row[0] for row in database.execute(query)]

            states = "SELECT state FROM studies_job UNION SELECT state FROM studies_contestant"
            wait_until(lambda: set(column(states)) <= {"done", "failed"}, 240)
            assert column(states) == ["done"], stack.log.read_text()
            assert column("SELECT COUNT(*) FROM studies_sitting WHERE state = 'won'") == [6]
            assert column("SELECT COUNT(*) FROM studies_prediction") == [240]

        public = stack.environment["PAIRLAB_PUBLIC_URL"]
        with httpx.Client(verify=ssl.create_default_context(cafile=root_certificate), timeout=60) as http:
            assert TaskClient(http, f"{public}/s/{key}/").arrive().consent().photo(0, "left").content[:2] == b"\xff\xd8"
            login = http.get(f"{public}/admin/login/")
            assert "Secure" in login.headers["set-cookie"] and login.headers["strict-transport-security"]
            assert (
                http.get(stack.environment["PAIRLAB_LOCAL_URL"] + "/admin/").headers["location"] == f"{public}/admin/"
            )
        wait_until(
            lambda: (
                subprocess.run([PAIRLAB, "doctor", "--only", "sweep"], env=stack.environment_of("shell")).returncode
                == 0
            )
        )
        for name in ("web", "scoring"):
            stack.run(stack.described[name]["healthcheck"]["test"][2:])
        stack.run(["backup", str(tmp_path / "backup.zip")])
    assert len(list((tmp_path / "s3").rglob("*.jpg"))) == len(list(tmp_path.rglob("*.jpg"))) == 120
    assert sum(name.endswith(".jpg") for name in ZipFile(tmp_path / "backup.zip").namelist()) == 120


def dump(path):
    with closing(sqlite3.connect(path)) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        ours = [name for name in tables if name.startswith(("studies_", "auth_"))]
        return {name: sorted(database.execute(f"SELECT * FROM {name}"), key=str) for name in ours}


@needs("postgres")
@pytest.mark.usefixtures("shared_key")
def test_a_backup_made_while_collecting_moves_to_postgresql_and_carries_on(pairlab, study_path, environment, tmp_path):
    study_path.write_text(study_path.read_text().replace("block_size = 12", "block_size = 12\nanswers_per_pair = 100"))
    command, acknowledged, backed_up = ["run", study_path, "--out", tmp_path / "out"], [], threading.Event()

    def keep_answering():
        while not backed_up.wait(0.05):
            busy = TaskClient(http, link).arrive().consent()
            acknowledged.extend(busy.answer(position, "left") for position in range(16))

    with start(command, environment, tmp_path / "log"), httpx.Client(timeout=60) as http:
        link = printed(tmp_path / "log", r"Link: (\S+)")
        task = TaskClient(http, link).arrive().consent()
        task.answer(3, "right")
        # Shapes are drawn anew each time, and the order of trials is secret.
        of_faces = next(position for position in range(19) if f"{position}/shapes" not in task.photos([position]))
        photo = task.photo(of_faces, "left").content
        (thread := threading.Thread(target=keep_answering)).start()
        before = len(wait_until(lambda: acknowledged))
        pairlab("backup", "first.zip")
        backed_up.set()
        thread.join()
    assert len(acknowledged) > before and (tmp_path / "first.zip").stat().st_mode & 0o077 == 0
    assert "exists already" in pairlab("backup", "first.zip", refused=True)
    assert "already has datasets" in pairlab("restore", "first.zip", refused=True)

    with Postgres("fsync=off") as postgres, httpx.Client(timeout=60) as http:
        moved = {"PAIRLAB_HOME": str(tmp_path / "moved"), "PAIRLAB_DATABASE_URL": postgres.url}
        (tmp_path / "cut.zip").write_bytes((tmp_path / "first.zip").read_bytes()[:-5000])
        assert "not a whole Pairlab backup" in pairlab("restore", "cut.zip", refused=True, **moved)
        pairlab("restore", "first.zip", "--moved", **moved)
        pairlab("backup", "second.zip", **moved)
        first, second = (
            dump(ZipFile(tmp_path / f"{name}.zip").extract("database.sqlite3", tmp_path / name))
            for name in ("first", "second")
        )
        assert len(first["studies_answer"]) > before
        # PostgreSQL reorders the keys of JSON objects.
        for table in first:
            assert [sorted(str(row)) for row in first[table]] == [sorted(str(row)) for row in second[table]], table

        with start(command, environment | moved, tmp_path / "log"):
            link = printed(tmp_path / "log", r"Link: (\S+)")
            task = TaskClient(http, f"{link}#{task.visit['code']}").arrive()
            assert task.sitting["answered"] == [3] and task.photo(of_faces, "left").content == photo
            assert task.answer(4, "left") == 1 and TaskClient(http, link).arrive().consent().sitting["id"]


def test_a_wheel_runs_a_study_outside_the_checkout(pairlab, study_path, tmp_path):
    installed = tmp_path / "installed"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=DOCKER.parent, check=True
    )
    ZipFile(next(tmp_path.glob("*.whl"))).extractall(installed)
    where = "import studies, inference; print(studies.__file__, inference.__file__, settings.TEMPLATES)"
    used = pairlab("shell", "-v0", "-c", f"from django.conf import settings; {where}", PYTHONPATH=str(installed))
    assert used.count(str(installed)) == 3
    pairlab("run", study_path, "--rehearse", "--out", "out", PYTHONPATH=str(installed))
    assert len((tmp_path / "out/answers.csv").read_text().splitlines()) == 73
    assert (installed / "studies/static/task/task.js").exists()
