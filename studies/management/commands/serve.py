from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from pairlab.launcher import USUAL_PORT
from pairlab.roles import ROLES, run_role
from studies import recruiting
from studies.errors import Refusal
from studies.management.running import SiteCommand
from studies.models import Recruitment, Study


class Command(SiteCommand):
    help = "Run the site, its workers and its scheduler."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--only", choices=ROLES, help="run one part, as a container does, after `pairlab migrate`")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["only"]:
            return run_role(options["only"], options["host"], options["port"] or USUAL_PORT)
        self.shown: set[int] = set()
        with self.site(options) as site:
            if not site.owned:
                raise Refusal(f"This data folder's site is already running, at {site.admin_url}")
            self.say(f"Admin: {site.admin_url}")
            if not User.objects.exists():
                self.say(self.new_login("admin"))
            self.stay_up(site, meanwhile=self.show_new_links)

    def show_new_links(self) -> None:
        """Of each study on an open link, as soon as it collects."""
        for study in Study.objects.filter(state=Study.State.COLLECTING, simulated=False):
            if recruiting.current(study).route == Recruitment.Via.LINK and study.pk not in self.shown:
                self.shown.add(study.pk)
                self.show_link(f"Link to “{study}”", recruiting.task_url(study))
