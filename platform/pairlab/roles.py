"""The processes that make up a site: `python -m pairlab.roles ROLE`."""

import os
import signal
import sys
import threading

WEB_THREADS = 4
OPEN_FILES = 10_240
JOB_THREADS = 4
SWEEP_THREADS = 2  # One may be waiting for a marketplace.
_WORKER = ["worker", "--without-gossip", "--without-mingle", "--without-heartbeat"]
CELERY_ROLES = {
    "worker": [
        *_WORKER,
        "--queues=celery",
        "--pool=threads",
        f"--concurrency={JOB_THREADS + SWEEP_THREADS}",
        "--hostname=jobs@%h",
    ],
    "scoring": [*_WORKER, "--queues=scoring", "--pool=solo", f"--hostname=scoring-{os.getpid()}@%h"],
    "scheduler": ["beat"],
}
ROLES = ["web", *CELERY_ROLES]


def run_role(role: str, host: str = "127.0.0.1", port: int = 8000) -> None:
    if role == "web":
        from granian import Granian
        from granian.constants import Interfaces
        from granian.log import LogLevels

        from pairlab.web_worker import load_site

        _allow_many_connections()
        Granian(
            "pairlab.wsgi:application",
            address=host,
            port=port,
            interface=Interfaces.WSGI,
            workers=int(os.environ.get("PAIRLAB_WEB_PROCESSES") or min(os.cpu_count() or 1, 4)),
            blocking_threads=WEB_THREADS,
            backlog=4096,
            backpressure=4096,
            websockets=False,
            respawn_failed_workers=True,
            workers_kill_timeout=5,
            log_level=LogLevels.error,
        ).serve(target_loader=load_site, wrap_loader=False)
    else:
        from pairlab.celery import app

        os.environ["CELERY_SKIP_CHECKS"] = "1"  # They would load the whole admin. `pairlab doctor` runs them.
        if role == "scheduler":
            app.conf.update(CELERY_IMPORTS=[])  # It sends tasks by name, and need not load what they do.
        app.start(["--quiet", *CELERY_ROLES[role], "--loglevel=WARNING"])


def _allow_many_connections() -> None:
    """Each participant holds a connection open, and the usual limit on open files is 1,024 or less."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _die_with_launcher() -> None:
    """The launcher holds the other end of standard input, which closes however it ends."""
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_die_with_launcher, daemon=True).start()
    run_role(sys.argv[1], sys.argv[2], int(sys.argv[3]))
