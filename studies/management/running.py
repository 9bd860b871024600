"""What `serve`, `run` and `demo` share: a site, progress bars, and the steps of a study."""

import io
import os
import secrets
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path
from typing import Any

import segno
from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import CommandError, CommandParser
from django.db import DatabaseError
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from pairlab.launcher import Site
from pairlab.reach import LOOPBACK, Reach
from studies.errors import Refusal
from studies.lifecycle import stopping
from studies.lifecycle.run_folders import writing_report
from studies.management.base import PairlabCommand
from studies.models import Study
from studies.reports.study import write_report
from studies.scoring import contestants
from studies.scoring import control as scoring

POLL_SECONDS = 0.5
PROVE_EVERY_SECONDS = 60


@contextmanager
def _uninterrupted(excuse: str) -> Iterator[Callable[[], None]]:
    def explain(*_: object) -> None:
        with suppress(OSError):  # The terminal may have closed.
            os.write(2, f"{excuse}\n".encode())

    usual = {number: signal.signal(number, explain) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        yield explain
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


class SiteCommand(PairlabCommand):
    proved_at = -inf
    address_notes: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default=LOOPBACK, help="the address to listen on (loopback)")
        parser.add_argument("--port", type=int, help="by default, the last one used, or 8000, or any that is free")
        way_in = parser.add_mutually_exclusive_group()
        way_in.add_argument("--room", action="store_true", help="let phones on this computer's network take part")
        way_in.add_argument("--public-url", default="", metavar="URL", help="the HTTPS address of a tunnel to --port")
        parser.add_argument("--open-admin", action="store_true", help="let the admin be reached that way too")

    @contextmanager
    def site(self, options: dict[str, Any]) -> Iterator[Site]:
        reach = Reach.asked(**{name: options[name] for name in ("host", "port", "public_url", "room", "open_admin")})
        with Site(**vars(reach)) as site:
            try:
                if site.owned:
                    self.address_notes = stopping.pause_unreachable()
                    self.say_all(self.address_notes)
                yield site
            finally:
                if site.owned and stopping.under_way().exists():
                    with _uninterrupted("Seeing to any open posting before the site stops. Please wait.") as explain:
                        if stopping.under_way().filter(recruitments__endpoint__gt="").exists():
                            explain()  # A marketplace can be slow to answer.
                        notes = stopping.pause_for_stop()
                    self.say_all(notes)

    def mind_postings(self, site: Site, only: Study | None = None) -> None:
        """Now and then, pause postings whose link is dead and resume those whose link works again."""
        if time.monotonic() - self.proved_at < PROVE_EVERY_SECONDS:
            return
        self.proved_at = time.monotonic()
        notes = stopping.resume_after_stop(only) + (stopping.pause_unreachable() if site.owned else [])
        self.say_all([note for note in notes if note not in self.address_notes])
        self.address_notes = notes

    def say_all(self, lines: list[str]) -> None:
        for line in lines:
            self.say(line)

    def show_link(self, label: str, link: str) -> None:
        """In a room, with a code for phones to scan."""
        self.say(f"{label}: {link}")
        if link.startswith("http://") and link.startswith(f"{settings.PAIRLAB_PUBLIC_URL}/"):
            segno.make_qr(link).terminal(drawn := io.StringIO(), compact=True)
            self.say(drawn.getvalue())

    def execute(self, *args: Any, **options: Any) -> str | None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # A closed terminal, unless under nohup.
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        try:
            return super().execute(*args, **options)
        except KeyboardInterrupt:
            raise CommandError("Stopped. Nothing is lost: run the same command to carry on.", returncode=130) from None

    def say(self, text: str) -> None:
        self.stdout.write(text)
        self.stdout.flush()

    @contextmanager
    def bar(self, label: str) -> Iterator[Callable[[int, int], None]]:
        columns = TextColumn("{task.description:<18}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
        with Progress(*columns, console=Console(), refresh_per_second=4) as progress:
            task = progress.add_task(label, total=None, visible=False)
            yield lambda done, total: progress.update(task, completed=done, total=total, visible=True)

    def wait_for(self, label: str, status: Callable[[], Any]) -> None:
        """Show the progress of a worker's job, whose status has done, total, finished and error."""
        with self.bar(label) as show:
            while True:
                now = status()
                show(now.done, now.total)
                if now.error:
                    raise Refusal(now.error)
                if now.finished:
                    return
                time.sleep(POLL_SECONDS)

    def report(self, study: Study, out: Path) -> None:
        """The people's side is written even if a model has failed."""
        try:
            self.wait_for("Scoring photos", lambda: scoring.status(study))
        except Refusal as failure:
            self._write_report(study, out)
            raise Refusal(f"The report lacks a model. {failure} Run the same command to try it again.") from None
        self._write_report(study, out)

    def _write_report(self, study: Study, out: Path) -> None:
        self.say_all(scoring.status(study).notes)
        with writing_report(study, out) as staging:
            command = write_report(study, staging, shown_as=out)
            contestants.write_fitted(study, staging)
        self.say(f"\nReport: {out.resolve() / 'report.html'}\nThe same numbers, from its files:\n  {command}")

    def new_login(self, username: str) -> str:
        password = secrets.token_urlsafe(12)
        user, _ = User.objects.get_or_create(username=username, defaults={"is_staff": True, "is_superuser": True})
        user.set_password(password)
        user.save()
        return f"Username: {username}\nPassword: {password}"

    def stay_up(self, site: Site, meanwhile: Callable[[], None] = lambda: None) -> None:
        self.say(f"Log: {site.log}\nPress Ctrl-C to stop.")
        try:
            while True:
                with suppress(DatabaseError):  # The site rides out a full disk, so this must too.
                    self.mind_postings(site)
                    meanwhile()
                time.sleep(4 * POLL_SECONDS)
        except KeyboardInterrupt:
            self.say("Stopping.")
