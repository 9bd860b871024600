import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

PAUSE_AFTER_ERROR_SECONDS = 10


class Child:
    """One of the site's processes. `arguments` start with its role."""

    def __init__(self, arguments: list[str], environment: dict[str, str], log: Path) -> None:
        self.arguments, self.environment, self.log = arguments, environment, log
        self._start()

    def revive(self) -> None:
        """Start it again if it has died, but not in a tight loop if it cannot start."""
        status = self.process.poll()
        if status is None or (status > 0 and time.monotonic() - self.started_at < PAUSE_AFTER_ERROR_SECONDS):
            return
        self.kill()
        self._start()
        print(f"The {self.arguments[0]} process stopped and was restarted. See {self.log}", file=sys.stderr)

    def kill(self) -> None:
        """End it and anything that it started."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()

    def _start(self) -> None:
        self.started_at = time.monotonic()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "pairlab.roles", *self.arguments],
                env=os.environ | self.environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
