"""Credentials, encrypted with the site's secret key so that a database dump holds none."""

import base64
import json
from typing import TYPE_CHECKING

from django.utils.crypto import salted_hmac

from studies.errors import Refusal

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def _cipher() -> "Fernet":
    from cryptography.fernet import Fernet

    key = salted_hmac("pairlab.credentials", "", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))


def seal(*values: str) -> str:
    return _cipher().encrypt(json.dumps(values).encode()).decode()


def unseal(sealed: str, name: str = "this account") -> list[str]:
    from cryptography.fernet import InvalidToken

    try:
        return json.loads(_cipher().decrypt(sealed))
    except InvalidToken:
        raise Refusal(f"The site's secret key has changed, so enter the credentials of {name} again.") from None
