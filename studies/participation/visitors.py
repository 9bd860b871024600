"""What little is known of a visitor: their code on an open link, their network, and plain signs of automation."""

import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv6Address, IPv6Network

from django.utils.crypto import salted_hmac

from studies.models import Study

OPEN = "open:"
# Codes of 32 digits were once part of a personal address, and still lead back to their sittings.
CODE = re.compile(r"[0-9a-f]{16}|[0-9a-f]{32}")
LOOK_ALIKES = str.maketrans("oil", "011")


def new_worker_id() -> str:
    return OPEN + secrets.token_hex(8)


def worker_id_of(code: object) -> str:
    """The id behind a return code as someone typed it, or "" if it cannot be one."""
    digits = re.sub(r"[\W_]", "", str(code)).lower().translate(LOOK_ALIKES)
    return OPEN + digits if CODE.fullmatch(digits) else ""


def code_of(worker_id: str) -> str:
    return "-".join(re.findall("....", worker_id.removeprefix(OPEN).upper()))


def scrambled(study: Study, text: str) -> str:
    return salted_hmac(study.key, text, algorithm="sha256").hexdigest()[:32]


def network_of(address: str) -> str:
    """One IPv6 subscriber has a whole /64 to choose addresses from."""
    with suppress(ValueError):
        parsed = IPv6Address(address)
        return str(parsed.ipv4_mapped or IPv6Network((int(parsed), 64), strict=False))
    return address


def signs_of_automation(headers: Mapping[str, str], reported: object) -> list[str]:
    """Only what a browser says of itself. Nothing here could tell one person's browser from another's."""
    found = {
        "webdriver": isinstance(reported, list) and "webdriver" in reported,
        "headless": "headless" in headers.get("User-Agent", "").lower(),
        "agent": "Signature-Agent" in headers,  # Web Bot Auth, by which agents name themselves.
    }
    return [sign for sign, shown in found.items() if shown]
