from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import CommandParser

from pairlab.launcher import migrate
from studies.errors import Refusal
from studies.management.base import PairlabCommand
from studies.models.grants import Grant, may
from studies.operations import teams

GRANTS = {grant.name.lower(): grant for grant in Grant}


class Command(PairlabCommand):
    help = "Let a login do what reaches beyond its teams. With no arguments, list who may do what."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?")
        meanings = "; ".join(f"{name}: {grant.allows}" for name, grant in GRANTS.items())
        parser.add_argument("right", nargs="?", choices=GRANTS, help=meanings)
        parser.add_argument("--revoke", action="store_true", help="take it away instead")

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        if options["username"]:
            if not options["right"]:
                raise Refusal(f"Name the right too: {', '.join(GRANTS)}.")
            teams.set_grant(options["username"], GRANTS[options["right"]], granted=not options["revoke"])
        for user in User.objects.order_by("username"):
            held = [name for name, grant in GRANTS.items() if may(user, grant)]
            self.stdout.write(f"{user}: {', '.join(held) or 'none'}")
