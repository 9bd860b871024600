"""The two ways of running Pairlab, each with the faults that can be done to it."""

import os
import subprocess
import time
from contextlib import ExitStack, suppress

import psutil

from tests.services import PAIRLAB, Service, free_port
from tests.stack import Stack

DISK_FULL_SECONDS = 12


class Deployed(Stack):
    """Two web processes and two scoring workers on PostgreSQL and Redis."""

    def __init__(self, folder):
        super().__init__(folder, web=2, scoring=2)
        self.ports, self.disk_fills = self.web_ports, 0

    def start(self):
        self.start_pairlab(PAIRLAB_WEB_PROCESSES="1", OMP_WAIT_POLICY="PASSIVE")
        self.targets = sorted(self.services)

    def kill(self, target):
        alive = self.services[target].process.poll() is None
        self.services[target].kill()
        return alive

    def restart_policy(self):
        """What `restart: unless-stopped` does."""
        for service in self.services.values():
            if service.process.poll() is not None:
                service.start()

    def fill_disk(self):
        pass


class Local(ExitStack):
    """`pairlab serve` on SQLite, in a small file system of its own where one can be mounted."""

    targets = ("launcher", "web", "web-process", "worker", "scheduler", "scoring")

    def __init__(self, folder):
        super().__init__()
        self.home, self.ports, self.disk_fills = folder / "home", [free_port()], 0
        self.log = self.home / "site.log"

    def __enter__(self):
        self.home.mkdir()
        self.mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", self.home]).returncode == 0
        if self.mounted:
            self.callback(subprocess.run, ["umount", "--lazy", self.home])
        subprocess.run([PAIRLAB, "migrate", "-v0"], env=self.environment_of("shell"), check=True)
        return self

    def environment_of(self, name):
        local = {"PAIRLAB_HOME": str(self.home), "PAIRLAB_LOCAL_URL": f"http://127.0.0.1:{self.ports[0]}"}
        return os.environ | local | {"DJANGO_SETTINGS_MODULE": "pairlab.settings", "PAIRLAB_DATABASE_URL": ""}

    def start(self):
        command = [PAIRLAB, "serve", "--port", str(self.ports[0])]
        self.launcher = self.enter_context(Service(command, self.ports[0], env=self.environment_of("site")))

    def kill(self, target):
        with suppress(psutil.Error):
            launcher = psutil.Process(self.launcher.process.pid)
            found = [launcher]
            if target != "launcher":
                found = [child for child in launcher.children() if target.split("-")[0] in child.cmdline()]
            if target == "web-process":
                found = [process for web in found for process in web.children()]
            if found:
                found[-1].kill()
                return True
        return False

    def restart_policy(self):
        """Only the launcher is restarted from outside, as a service manager would."""
        if self.launcher.process.poll() is not None:
            self.launcher.start()

    def fill_disk(self):
        if not self.mounted:
            return
        # Space that the site frees meanwhile is taken too.
        with (self.home / "filler").open("wb", buffering=0) as filler:
            deadline = time.monotonic() + DISK_FULL_SECONDS
            while time.monotonic() < deadline:
                try:
                    filler.write(bytes(2**20))
                except OSError:
                    time.sleep(0.01)
        (self.home / "filler").unlink()
        self.disk_fills += 1
