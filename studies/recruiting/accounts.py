"""Taking a team's marketplace credentials. They can be replaced or removed, but never read back."""

import re
from typing import Any

from django import forms
from django.db import transaction
from django.db.models import Q

from studies.errors import Refusal
from studies.models import Account, Action, Payment, Recruitment, Team
from studies.models.grants import Grant, may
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

    def __init__(self, team: Team, data: Any = None, user: Any = None) -> None:
        """With no user it is the command line, which may do anything."""
        super().__init__(data)
        self.team, self.user = team, user
        if not may(user, Grant.ADDRESSES):
            self.fields["endpoint"].help_text = "“production”, or MTurk's “sandbox”."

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
        old = self.team.accounts.filter(name=given["name"]).first()
        granted = endpoint in NAMED_ENDPOINTS[marketplace].values() or (old and old.endpoint == endpoint)
        if not (granted or may(self.user, Grant.ADDRESSES)):
            self.add_error("endpoint", f"Give {' or '.join(NAMED_ENDPOINTS[marketplace])}. {Grant.ADDRESSES.refusal}")
        elif not (is_loopback(endpoint) or (is_public(endpoint) and not re.search("[?#]", endpoint))):
            self.add_error("endpoint", "Give a public https:// address, or http://127.0.0.1:PORT.")
        if old and (old.marketplace, old.endpoint) != (marketplace, endpoint):
            self.add_error("name", "An account with another marketplace or endpoint has this name.")
        elif old and old.project != given["project"] and old.recruitments.exclude(confirmed_at=None).exists():
            self.add_error("name", "Studies were launched in this account's project. Use a new name.")
        return given

    @transaction.atomic
    def save(self) -> Account:
        given = self.cleaned_data
        fields = {name: given[name] for name in ("marketplace", "endpoint", "project")}
        fields["sealed"] = seal(given["key_id"], given["secret"])
        account = self.team.accounts.update_or_create(name=given["name"], defaults=fields)[0]
        # Studies whose account was removed can be stopped and paid again.
        Recruitment.objects.filter(
            study__dataset__team=self.team, study__simulated=False, confirmed_at__isnull=False,
            account=None, route=account.marketplace, endpoint=account.endpoint,
        ).update(account=account, sync_at=None)  # fmt: skip
        Action.log("credentials", self.team, f"Saved {account}", self.user)
        return account


@transaction.atomic
def remove_account(account: Account, user: Any = None) -> None:
    """An account must first see its studies out, since nothing else can stop their postings or pay their people."""
    routes = account.recruitments.select_for_update(no_key=True).values_list("pk", flat=True)
    unsettled = Payment.objects.exclude(state__in=Payment.SETTLED).values("recruitment")
    launched = Recruitment.objects.filter(pk__in=list(routes), confirmed_at__isnull=False)
    if live := launched.filter(Q(settled_at=None) | Q(pk__in=unsettled)).first():
        raise Refusal(
            f"“{live.study}” still recruits or pays through this account. Close it and settle its ledger first. "
            "To replace the credentials, save the account again under the same name."
        )
    Action.log("credentials", account.team, f"Removed {account}", user)
    account.delete()
