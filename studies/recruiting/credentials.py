"""Marketplace credentials, encrypted with the site's secret key so that a database dump holds none."""

import base64
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from django.utils.crypto import salted_hmac

from studies.errors import Refusal
from studies.models import Recruitment
from studies.recruiting.route import is_loopback

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


@dataclass(frozen=True)
class Access:
    endpoint: str
    project: str
    key_id: str = field(repr=False)
    secret: str = field(repr=False)

    def scrub(self, text: str) -> str:
        """Services sometimes quote a credential back in an error."""
        for credential in filter(None, (self.secret, self.key_id)):
            text = text.replace(credential, "[hidden]")
        return text


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    key = salted_hmac("pairlab.credentials", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def seal(key_id: str, secret: str) -> str:
    return _cipher().encrypt(json.dumps([key_id, secret]).encode()).decode()


def access_of(recruitment: Recruitment) -> Access:
    """Every marketplace call starts here, so a simulated study gets neither a credential nor a real host."""
    from cryptography.fernet import InvalidToken

    if recruitment.study.simulated:
        if not is_loopback(recruitment.endpoint):
            raise Refusal("A simulated study recruits only from a stand-in on this machine.")
        return Access(recruitment.endpoint, "rehearsal", "SIMULATEDKEY", "simulated-secret")
    account = recruitment.account
    if not account:
        raise Refusal(f"This study has no {recruitment} account. Choose one in its recruiting set-up.")
    try:
        key_id, secret = json.loads(_cipher().decrypt(account.sealed))
    except InvalidToken:
        raise Refusal(
            f"The site's secret key has changed, so enter the credentials of “{account.name}” again."
        ) from None
    return Access(account.endpoint, account.project, key_id, secret)
