"""Real worker processes, woken through a real broker."""

import os
import shutil
import sys
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from celery import Celery
from django.db import connection
from django.utils import timezone

from studies.models import Chunk
from studies.scoring import control
from tests.scoring.conftest import bars, predictions_of, stored_path, study_of
from tests.services import Redis, Service, wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def redis_url():
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server on PATH")
    with Redis() as redis:
        yield redis.url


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
            app.send_task("studies.score", queue="scoring")
        environment = os.environ | {
            "DJANGO_SETTINGS_MODULE": "pairlab.settings",
            "PAIRLAB_HOME": str(tmp_path),
            "PAIRLAB_DATABASE_URL": url,
            "PAIRLAB_REDIS_URL": redis_url,
        }
        command = ["-m", "celery", "-A", "pairlab.celery", "worker", "-Q", "scoring", "--pool", "solo"]
        return workers.enter_context(Service([sys.executable, *command, "--without-mingle"], None, env=environment))

    with ExitStack() as workers:
        yield start


def test_the_default_recipe_runs_in_a_worker_without_redis(start_worker):
    study = study_of(bars(people=10))
    control.start(study)
    start_worker()
    wait_until(lambda: control.status(study).stage in ("Scored", "Stopped"))
    assert len(predictions_of(study.contestants.get(recipe="default"))) == 20


def test_workers_share_chunks_over_redis_and_a_killed_one_costs_only_its_own(enter, redis_url, start_worker):
    study = study_of(bars())
    contestant = enter(study)
    control.start(study)
    first = Chunk.objects.order_by("pk")[0]
    # A pipe in a photo's place holds its reader in the middle of the first chunk.
    path = stored_path(study.dataset.photos.get(digest=first.digests[3]))
    photo = path.read_bytes()
    path.unlink()
    os.mkfifo(path)
    stuck = start_worker(redis_url)
    wait_until(lambda: Chunk.objects.get(pk=first.pk).attempts)

    start_worker(redis_url)
    wait_until(lambda: control.status(study).done == 32)
    stuck.kill()
    path.unlink()
    path.write_bytes(photo)
    Chunk.objects.filter(pk=first.pk).update(free_at=timezone.now())
    with Celery(broker=redis_url, set_as_current=False) as app:
        app.send_task("studies.score", queue="scoring")

    wait_until(lambda: control.status(study).finished)
    assert list(Chunk.objects.order_by("pk").values_list("attempts", flat=True)) == [2, 1, 1, 1, 1, 1]
    assert len(predictions_of(contestant)) == 40
