"""Taking a team's marketplace credentials. They can be replaced or removed, but never read back."""

import re
from typing import Any

from django import forms
from django.db import transaction

from studies.errors import Refusal
from studies.models import Account, Team
from studies.models.sealing import seal
from studies.recruiting import mturk, prolific
from studies.recruiting.route import is_loopback, is_public

NAMED_ENDPOINTS = {
    "prolific": {"production": prolific.API},
    "mturk": {"production": mturk.PRODUCTION, "sandbox": mturk.SANDBOX},
}


def _credential(label: str, **options: Any) -> forms.RegexField:
    return forms.RegexField(
        r"^[!-~]{4,500}\Z", label=label, strip=True, widget=forms.PasswordInput({"autocomplete": "off"}),
        error_messages={"invalid": "Paste it whole, with no spaces inside."}, **options,
    )  # fmt: skip


class AccountForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Reuse an account's name to replace its credentials.")
    marketplace = forms.ChoiceField(choices=Account.Marketplace.choices)
    secret = _credential("API token, or secret access key")
    project = forms.RegexField(
        r"^[A-Za-z0-9]{1,64}\Z", label="Project id", strip=True, required=False,
        help_text="Prolific only: the last part of the project's address.",
    )  # fmt: skip
    key_id = _credential("Access key id", required=False, help_text="Mechanical Turk only.")
    endpoint = forms.CharField(
        max_length=200, initial="production", help_text="“production”, MTurk's “sandbox”, or an address."
    )

    def __init__(self, team: Team, data: Any = None) -> None:
        super().__init__(data)
        self.team = team

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        if self.errors:
            return given
        marketplace = given["marketplace"]
        endpoint = NAMED_ENDPOINTS[marketplace].get(given["endpoint"].lower(), given["endpoint"].rstrip("/"))
        given["endpoint"] = endpoint
        needed = "project" if marketplace == Account.Marketplace.PROLIFIC else "key_id"
        if not given[needed]:
            self.add_error(needed, f"{Account.Marketplace(marketplace).label} needs this.")
        if not (is_loopback(endpoint) or (is_public(endpoint) and not re.search("[?#]", endpoint))):
            self.add_error("endpoint", "Give a public https:// address, or http://127.0.0.1:PORT.")
        old = self.team.accounts.filter(name=given["name"]).first()
        if old and (old.marketplace, old.endpoint) != (marketplace, endpoint):
            self.add_error("name", "An account with another marketplace or endpoint has this name.")
        elif old and old.project != given["project"] and old.recruitments.exclude(confirmed_at=None).exists():
            self.add_error("name", "Studies were launched in this account's project. Use a new name.")
        return given

    def save(self) -> Account:
        given = self.cleaned_data
        fields = {name: given[name] for name in ("marketplace", "endpoint", "project")}
        fields["sealed"] = seal(given["key_id"], given["secret"])
        return self.team.accounts.update_or_create(name=given["name"], defaults=fields)[0]


@transaction.atomic
def remove_account(account: Account) -> None:
    """An account that still works must first see its studies out."""
    if live := account.recruitments.filter(confirmed_at__isnull=False, settled_at=None, error="").first():
        raise Refusal(f"“{live.study}” still recruits or pays through this account.")
    account.delete()
