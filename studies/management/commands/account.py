import sys
from getpass import getpass
from typing import Any

from django.core.management.base import CommandParser

from pairlab.launcher import migrate
from studies.errors import Refusal
from studies.management.base import PairlabCommand
from studies.models import Account, Team
from studies.recruiting import mturk
from studies.recruiting.accounts import AccountForm, remove_account
from studies.recruiting.setup import refuse_faults


def ask(prompt: str) -> str:
    """Credentials are never arguments, which would show in the shell's history and the process list."""
    return getpass(f"{prompt}: ") if sys.stdin.isatty() else sys.stdin.readline()


class Command(PairlabCommand):
    help = "Store a marketplace's credentials, asked for or read a line at a time. With no name, list the accounts."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", help="what study files call it; reuse a name to replace its credentials")
        parser.add_argument("--marketplace", choices=Account.Marketplace.values, default="prolific")
        parser.add_argument("--project", default="", help="the id of the Prolific project to post in")
        parser.add_argument("--endpoint", default="production", help="production, sandbox (MTurk) or an address")
        parser.add_argument("--remove", action="store_true")

    def handle(self, *args: Any, **options: Any) -> None:
        migrate()
        team = Team.of_command_line()
        if options["remove"]:
            if not (account := team.accounts.filter(name=options["name"]).first()):
                raise Refusal("Name an account to remove. `pairlab account` lists them.")
            remove_account(account)
        elif options["name"]:
            on_mturk = options["marketplace"] == Account.Marketplace.MTURK
            options["key_id"] = ask("Access key id") if on_mturk else ""
            options["secret"] = ask("Secret access key" if on_mturk else "API token")
            form = AccountForm(team, options)
            refuse_faults(form)
            form.save()
        for account in team.accounts.order_by("name"):
            self.stdout.write(f"{account}: {account.endpoint}")
            if account.endpoint in mturk.WORKER_SITES:
                self.stdout.write(f"  {mturk.CLOSING}")
