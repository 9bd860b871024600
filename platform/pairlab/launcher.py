"""Runs the site, its workers and its scheduler as child processes, and restarts any that die."""

import os
import socket
import sqlite3
import threading
import time
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.management import call_command
from django.db import DatabaseError
from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from pairlab.children import Child
from pairlab.reach import LOOPBACK, Reach
from pairlab.roles import ROLES
from studies.errors import Refusal
from studies.jobs import leases
from studies.jobs.waking import send_after_commit
from studies.operations.identity import site_id
from studies.scoring.devices import worker_environments

USUAL_PORT = 8000
START_SECONDS = 90
PRUNE_EVERY_SECONDS = 600


def migrate() -> None:
    with FileLock(settings.PAIRLAB_HOME / "migrate.lock"):
        call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def _answers_as_this_site(url: str) -> bool:
    import httpx  # Slow to import, and most commands come here only to migrate.

    with suppress(httpx.HTTPError):
        return site_id() in httpx.get(f"{url}/health", timeout=10, trust_env=False).text
    return False


class Site:
    """A data folder has one site. Entering joins it if it is up, and takes over if its owner then leaves."""

    def __init__(self, host: str = LOOPBACK, port: int | None = None, **way_in: Any) -> None:
        self.reach = Reach(host, port, **way_in)
        self.log = settings.PAIRLAB_HOME / "site.log"
        self._broker = settings.PAIRLAB_HOME / "broker.sqlite3"
        self._lock = FileLock(settings.PAIRLAB_HOME / "site.lock", timeout=0, thread_local=False)
        self._children: list[Child] = []
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    @property
    def url(self) -> str:
        return settings.PAIRLAB_LOCAL_URL

    @property
    def admin_url(self) -> str:
        public = "" if self.reach.task_only else settings.PAIRLAB_PUBLIC_URL
        return f"{public or self.url}/admin/"

    @property
    def owned(self) -> bool:
        return self._lock.is_locked

    def __enter__(self) -> "Site":
        if settings.CELERY_BROKER_URL.startswith("redis") and _answers_as_this_site(self.url):
            return self  # A deployment's own services run it.
        self._take_over()
        self._supervisor.start()
        try:
            self._wait_until_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._supervisor.is_alive():
            self._supervisor.join()
        # Every task is safe to cut short, and waiting for a long one would keep the user waiting too.
        for child in self._children:
            child.kill()
        if self._children:
            self._port_lock.release()
        self._lock.release()

    def _take_over(self) -> None:
        with FileLock(settings.PAIRLAB_HOME / "starting.lock"):
            try:
                self._lock.acquire()
            except Timeout:
                return self._join()
            migrate()
            self._adopt(replace(self.reach, port=self._free_port()))
            self.reach.record(settings.PAIRLAB_HOME)
            if settings.CELERY_BROKER_URL.startswith("sqla+"):  # Then no other machine has workers.
                self._reset_broker()
                leases.free_all()
        send_after_commit("studies.sweep")  # What the last site left need not wait for the scheduler's first round.
        for role in ROLES:
            for environment in worker_environments() if role == "scoring" else [{}]:
                environment |= {"PAIRLAB_LOCAL_URL": self.url}
                self._children.append(Child([role, self.reach.host, str(self.reach.port)], environment, self.log))

    def _join(self) -> None:
        running, asked = Reach.of_last_site(settings.PAIRLAB_HOME), self.reach
        opened = asked.public_url or asked.room_address
        if opened and replace(asked, port=running.port) != running:
            raise Refusal(
                f"This data folder's site is already running, at {running.participants_url or running.local_url}, "
                "with other options. Stop it first, or leave them out here."
            )
        self._adopt(running)

    def _adopt(self, reach: Reach) -> None:
        """This process read its settings before it knew where the site would be."""
        self.reach = reach
        settings.PAIRLAB_LOCAL_URL, settings.PAIRLAB_TASK_ONLY = reach.local_url, reach.task_only
        settings.PAIRLAB_PUBLIC_URL = reach.participants_url or os.environ.get("PAIRLAB_PUBLIC_URL", "").rstrip("/")

    def _free_port(self) -> int:
        """The port asked for; or else last time's, so that links keep working; or else any."""
        host, asked = self.reach.host, self.reach.port
        last = urlsplit(settings.PAIRLAB_LOCAL_URL).port
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        for port in [asked] if asked is not None else [last or USUAL_PORT, 0]:
            with suppress(OSError, OverflowError), socket.create_server((host, port), family=family) as probe:
                # Until the server binds it, another data folder's launcher would find the same port free.
                found = probe.getsockname()[1]
                self._port_lock = FileLock(user_cache_path("pairlab") / f"port-{found}.lock", thread_local=False)
                self._port_lock.acquire(blocking=False)
                return found
        raise Refusal(f"Pairlab cannot listen on {host}, port {asked}. Is another program using it?")

    def _reset_broker(self) -> None:
        """Start the local queue empty, and make its tables before several processes race to."""
        from pairlab.celery import app

        with app.connection_for_write() as broker:
            for queue in ("celery", "scoring"):
                broker.default_channel.queue_declare(queue)
                broker.default_channel.queue_purge(queue)

    def _supervise(self) -> None:
        pruned_at = time.monotonic()
        while not self._stopping.wait(1):
            # A full disk can fail any of these. The next round tries again.
            with suppress(OSError, sqlite3.Error, DatabaseError, Refusal):
                if not self._children:
                    self._take_over()
                for child in self._children:
                    child.revive()
                if self._broker.exists() and time.monotonic() - pruned_at > PRUNE_EVERY_SECONDS:
                    pruned_at = time.monotonic()
                    with closing(sqlite3.connect(self._broker)) as broker, broker:
                        broker.execute("DELETE FROM kombu_message WHERE NOT visible")

    def _wait_until_up(self) -> None:
        address, deadline = urlsplit(self.url), time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((address.hostname, address.port or 0), timeout=1):
                return
            time.sleep(0.1)
        raise Refusal(f"The site did not start. {self.log} says why.")
