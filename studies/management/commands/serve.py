from typing import Any

from django.contrib.auth.models import User

from pairlab.launcher import Site
from studies.errors import Refusal
from studies.management.running import SiteCommand


class Command(SiteCommand):
    help = "Run the site, its workers and its scheduler."

    def handle(self, *args: Any, **options: Any) -> None:
        with Site(options["host"], options["port"]) as site:
            if not site.owned:
                raise Refusal(f"This data folder's site is already running, at {site.url}/admin/")
            self.say(f"Admin: {site.url}/admin/")
            if not User.objects.exists():
                self.say(self.new_login("admin"))
            self.stay_up(site)
