"""Real PostgreSQL and Redis servers on loopback, in folders of their own.

`python -m tests.services COMMAND...` runs a command with PAIRLAB_DATABASE_URL set to a fresh PostgreSQL.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

PAIRLAB = str(Path(sys.executable).with_name("pairlab"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} seconds")
        time.sleep(0.1)
    return result


def listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


class Service:
    """A server process and all its children."""

    def __init__(self, command, port, **options):
        self.command, self.port, self.options = command, port, options

    def start(self):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(self.command, start_new_session=True, **quiet | self.options)

    def ready(self):
        return self.port is None or listening(self.port)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __enter__(self):
        self.start()
        wait_until(self.ready)
        return self

    def __exit__(self, *_):
        self.kill()


class Redis(Service):
    def __init__(self):
        port = free_port()
        super().__init__(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port)
        self.url = f"redis://127.0.0.1:{port}/0"


class S3(Service):
    """rclone's S3 server, which checks signatures, over a folder."""

    def __init__(self, folder):
        port = free_port()
        (folder / "photos").mkdir(parents=True)
        super().__init__(["rclone", "serve", "s3", folder, f"--addr=127.0.0.1:{port}", "--auth-key=key,secret"], port)
        self.environment = {
            "PAIRLAB_S3_BUCKET": "photos",
            "PAIRLAB_S3_ENDPOINT": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": "key",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def postgres_programs():
    """Debian keeps them off PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return next((Path(each).parent for each in found if each), None)


class Postgres(Service):
    def __init__(self, *settings):
        self.programs, self.folder, port = postgres_programs(), tempfile.mkdtemp(prefix="pairlab-pg-"), free_port()
        # PostgreSQL will not run as root.
        options = {"cwd": self.folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        if "user" in options:
            shutil.chown(self.folder, "nobody")
        initdb = [
            self.programs / "initdb",
            "-D",
            self.folder,
            "-U",
            "pairlab",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        command = [self.programs / "postgres", "-D", self.folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        super().__init__([*command, *(f"--{setting}" for setting in settings)], port, **options)
        self.url = f"postgres://pairlab@127.0.0.1:{port}/postgres"

    def kill(self):
        """Its children lead sessions of their own, and would otherwise keep the next one from starting."""
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process(self.process.pid).children()
            super().kill()
            for child in children:
                with suppress(psutil.NoSuchProcess):
                    child.kill()

    def ready(self):
        check = [self.programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port), "-U", "pairlab"]
        return subprocess.run(check).returncode == 0

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()
        shutil.rmtree(self.folder)


if __name__ == "__main__":
    with Postgres("fsync=off") as postgres:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | {"PAIRLAB_DATABASE_URL": postgres.url}).returncode)
