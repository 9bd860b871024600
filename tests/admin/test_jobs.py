import errno
import time
from unittest.mock import Mock

import pytest
from django.db import OperationalError
from django.utils import timezone

from studies import tasks
from studies.jobs import queue, runner
from studies.models import Job
from tests.admin.conftest import work
from tests.factories import draft_study, make_dataset


@pytest.fixture
def study(db):
    return draft_study(make_dataset(pictures=None))


def fall_silent(job, **fields):
    Job.objects.filter(pk=job.pk).update(alive_at=timezone.now() - 2 * queue.SILENT_FOR, **fields)


def test_a_job_asked_for_and_delivered_twice_runs_once(study):
    job = queue.start(Job.Kind.PREPARE, study)
    assert queue.start(Job.Kind.PREPARE, study) == job
    tasks.run_job(job.pk)
    tasks.run_job(job.pk)
    assert Job.objects.values_list("state", "attempt").get() == ("done", 1)


def test_a_dead_workers_job_is_resumed_and_a_live_ones_is_not(study):
    dead, live = queue.start(Job.Kind.PREPARE, study), queue.start(Job.Kind.PLAN, study)
    Job.objects.update(state="running", attempt=1)
    fall_silent(dead)
    queue.resume_stale()
    work()
    assert dict(Job.objects.values_list("pk", "state")) == {dead.pk: "done", live.pk: "running"}
    assert study.pairs.filter(kind="scored").count() == 24


def test_a_job_that_keeps_killing_its_worker_is_given_up(study):
    fall_silent(queue.start(Job.Kind.PREPARE, study), state="running", attempt=queue.MAX_ATTEMPTS)
    queue.resume_stale()
    assert "died 3 times" in Job.objects.get(state="failed").error


def test_a_crash_is_shown_without_its_details(study, monkeypatch):
    monkeypatch.setitem(tasks.WORK, Job.Kind.PLAN, lambda job, progress: {}["a private path"])
    tasks.run_job(queue.start(Job.Kind.PLAN, study).pk)
    assert Job.objects.get().error == "Something went wrong (KeyError). The server's log has details."


@pytest.mark.django_db(transaction=True)
def test_progress_reaches_the_database_while_a_job_runs(study, monkeypatch):
    def wait_to_see(job, progress):
        progress(3, 10)
        for _ in range(3000):
            if seen := Job.objects.filter(total__gt=0).values("state", "done", "total").first():
                return seen
            time.sleep(0.01)

    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setitem(tasks.WORK, Job.Kind.PLAN, wait_to_see)
    tasks.run_job(Job.objects.create(kind=Job.Kind.PLAN, study=study, dataset=study.dataset).pk)
    assert Job.objects.get().result == {"state": "running", "done": 3, "total": 10}


@pytest.mark.parametrize("outage", [OSError(errno.ENOSPC, "No space left"), OperationalError("connection lost")])
def test_a_job_outlasts_any_number_of_outages(study, monkeypatch, outage):
    job = queue.start(Job.Kind.PREPARE, study)
    with monkeypatch.context() as patch:
        patch.setitem(tasks.WORK, Job.Kind.PREPARE, Mock(side_effect=outage))
        for _ in range(queue.MAX_ATTEMPTS + 1):
            work()
            fall_silent(job)
            queue.resume_stale()
    work()
    assert Job.objects.values_list("state", "error").get() == ("done", "")
