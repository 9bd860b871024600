"""Real worker processes, woken through a real broker."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

import pytest
from celery import Celery
from django.db import connection
from django.utils import timezone

from studies.models import Chunk
from studies.scoring import jobs
from tests.scoring.conftest import bars, predictions_of, stored_path, study_of

pytestmark = pytest.mark.django_db(transaction=True)


@contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    pytest.fail("It never happened.")


@pytest.fixture
def redis_url(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on PATH")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with running("redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", cwd=tmp_path):
        yield f"redis://127.0.0.1:{port}"


@pytest.fixture
def start_worker(tmp_path):
    """Starts a worker on the test's database and store, and wakes one."""
    database = connection.settings_dict
    url = f"sqlite:///{database['NAME']}"
    if connection.vendor == "postgresql":
        user, password, host = (quote(database[key] or "", safe="") for key in ("USER", "PASSWORD", "HOST"))
        url = f"postgres://{user}:{password}@{host}:{database['PORT'] or 5432}/{database['NAME']}"

    def start(redis_url=""):
        with Celery(broker=redis_url or f"sqla+sqlite:///{tmp_path}/broker.sqlite3", set_as_current=False) as app:
            app.conf.broker_transport_options = {"max_retries": 20} if redis_url else {}
            app.send_task("studies.score", queue="scoring")
        environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "pairlab.settings",
            "PAIRLAB_HOME": str(tmp_path),
            "PAIRLAB_DATABASE_URL": url,
            "PAIRLAB_REDIS_URL": redis_url,
        }
        command = ["-m", "celery", "-A", "pairlab.celery", "worker", "-Q", "scoring", "--pool", "solo"]
        return workers.enter_context(running(sys.executable, *command, "--without-mingle", env=environment))

    with ExitStack() as workers:
        yield start


def test_the_default_recipe_runs_in_a_worker_without_redis(start_worker):
    study = study_of(bars(people=10))
    jobs.start(study)
    start_worker()
    wait_for(lambda: jobs.status(study).stage in ("Scored", "Stopped"))
    assert len(predictions_of(study.contestants.get(recipe="default"))) == 20


def test_workers_share_chunks_over_redis_and_a_killed_one_costs_only_its_own(enter, redis_url, start_worker):
    study = study_of(bars())
    contestant = enter(study)
    jobs.start(study)
    first = Chunk.objects.order_by("pk")[0]
    # A pipe in a photo's place holds its reader in the middle of the first chunk.
    path = stored_path(study.dataset.photos.get(digest=first.digests[3]))
    photo = path.read_bytes()
    path.unlink()
    os.mkfifo(path)
    stuck = start_worker(redis_url)
    wait_for(lambda: Chunk.objects.get(pk=first.pk).attempts)

    start_worker(redis_url)
    wait_for(lambda: jobs.status(study).done == 32)
    stuck.kill()
    stuck.wait()
    path.unlink()
    path.write_bytes(photo)
    Chunk.objects.filter(pk=first.pk).update(free_at=timezone.now())
    with Celery(broker=redis_url, set_as_current=False) as app:
        app.send_task("studies.score", queue="scoring")

    wait_for(lambda: jobs.status(study).finished)
    assert list(Chunk.objects.order_by("pk").values_list("attempts", flat=True)) == [2, 1, 1, 1, 1, 1]
    assert len(predictions_of(contestant)) == 40
