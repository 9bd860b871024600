import errno
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from django.db import OperationalError, connection
from django.utils import timezone

from pairlab.roles import JOB_THREADS, SWEEP_THREADS
from studies import tasks
from studies.jobs import leases, queue
from studies.models import Heartbeat, Job
from tests.admin.conftest import work
from tests.factories import draft_study, make_dataset


@pytest.fixture
def study(db):
    return draft_study(make_dataset(pictures=None))


def fall_silent(job, **fields):
    Job.objects.filter(pk=job.pk).update(free_at=timezone.now(), **fields)


def test_a_job_asked_for_and_delivered_twice_runs_once(study):
    job = queue.start(Job.Kind.PREPARE, study)
    assert queue.start(Job.Kind.PREPARE, study) == job
    work()
    work()
    assert Job.objects.values_list("state", "attempts").get() == ("done", 1)


def test_a_dead_workers_job_is_resumed_and_a_live_ones_is_not(study):
    dead, live = queue.start(Job.Kind.PREPARE, study), queue.start(Job.Kind.PLAN, study)
    Job.objects.update(free_at=timezone.now() + Job.LEASE, attempts=1, unanswered=1)
    fall_silent(dead)
    queue.resume_stale()
    work()
    assert dict(Job.objects.values_list("pk", "state")) == {dead.pk: "done", live.pk: "open"}
    assert study.pairs.filter(kind="scored").count() == 24


def test_a_job_that_keeps_killing_its_worker_is_given_up(study):
    fall_silent(queue.start(Job.Kind.PREPARE, study), unanswered=Job.MAX_DEATHS)
    work()
    assert "died 3 times" in Job.objects.get(state="failed").error


def test_a_job_that_stops_of_the_whole_site_cut_short_is_taken_up_at_once(study):
    queue.start(Job.Kind.PREPARE, study)
    for _ in range(Job.MAX_DEATHS + 1):
        assert leases.claim(Job.objects.filter(Job.free()).first)
        leases.free_all()
    work()
    assert Job.objects.get().state == "done"


def test_a_crash_is_shown_without_its_details(study, monkeypatch):
    monkeypatch.setitem(tasks.WORK, Job.Kind.PLAN, lambda job, progress: {}["a private path"])
    queue.start(Job.Kind.PLAN, study)
    work()
    assert Job.objects.get().error == "Something went wrong (KeyError). The server's log has details."


@pytest.mark.django_db(transaction=True)
def test_progress_reaches_the_database_while_a_job_runs(study, monkeypatch):
    def wait_to_see(job, progress):
        progress(3, 10)
        for _ in range(3000):
            if seen := Job.objects.filter(total__gt=0).values("state", "done", "total").first():
                return seen
            time.sleep(0.01)

    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setitem(tasks.WORK, Job.Kind.PLAN, wait_to_see)
    Job.objects.create(kind=Job.Kind.PLAN, study=study, dataset=study.dataset)
    work()
    assert Job.objects.get().result == {"state": "open", "done": 3, "total": 10}


@pytest.mark.parametrize("outage", [OSError(errno.ENOSPC, "No space left"), OperationalError("connection lost")])
def test_a_job_outlasts_any_number_of_outages(study, monkeypatch, outage):
    job = queue.start(Job.Kind.PREPARE, study)
    with monkeypatch.context() as patch:
        patch.setitem(tasks.WORK, Job.Kind.PREPARE, Mock(side_effect=outage))
        for _ in range(Job.MAX_DEATHS + 1):
            work()
            fall_silent(job)
            queue.resume_stale()
    work()
    assert Job.objects.values_list("state", "error").get() == ("done", "")


@pytest.mark.django_db(transaction=True)
def test_jobs_that_never_end_leave_a_thread_for_the_sweep(study, monkeypatch):
    def in_a_thread(task):
        task()
        connection.close()

    let_go, stuck = threading.Event(), 2 * (JOB_THREADS + SWEEP_THREADS)
    monkeypatch.setitem(tasks.WORK, Job.Kind.PLAN, lambda job, progress: {"let go": let_go.wait(60)})
    Job.objects.bulk_create(Job(kind=Job.Kind.PLAN, study=study, dataset=study.dataset) for _ in range(stuck))
    with ThreadPoolExecutor(JOB_THREADS + SWEEP_THREADS) as worker:
        for _ in range(stuck):
            worker.submit(in_a_thread, tasks.run_jobs)
        try:
            worker.submit(in_a_thread, tasks.run_sweep).result(30)
        finally:
            let_go.set()
    assert Heartbeat.objects.filter(name=Heartbeat.SWEEP).exists()
    assert [job.result for job in Job.objects.all()] == [{"let go": True}] * stuck
