"""The one interface to every way of recruiting."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from ipaddress import ip_address
from typing import Literal
from urllib.parse import urlsplit

from django.conf import settings
from django.urls import reverse
from django.utils.translation import gettext as _

from studies.errors import Refusal
from studies.models import Recruitment, Sitting, Study

CENT = Decimal("0.01")
ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}")
PAY_SETTINGS = ("reward", "currency", "budget", "minutes")


@dataclass(frozen=True)
class Visitor:
    """Who arrived. Anonymous visitors and previews have no `worker_id`."""

    worker_id: str = ""
    place_id: str = ""
    arrival: dict[str, str] = field(default_factory=dict)
    confirmed: bool = False
    preview: bool = False
    anonymous: bool = False
    recruitment_id: int = 0


@dataclass(frozen=True)
class HandOff:
    """How a finished participant goes back: a form to post, a redirect, or only a code to show.

    `button` is the label of the form or redirect, and `note` says how their pay reaches them.
    """

    kind: Literal["form", "redirect", "code", "none"]
    url: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    code: str = ""
    site: str = ""
    button: str = ""
    note: str = ""


class Route(ABC):
    site = ""
    settings: tuple[str, ...] = PAY_SETTINGS
    needs_public_address = True
    minimum_hourly: Mapping[str, Decimal] = {}

    def __init__(self, recruitment: Recruitment) -> None:
        self.recruitment = recruitment

    @property
    def anonymous(self) -> bool:
        """Whether its link says nothing of who the visitor is."""
        return False

    @property
    def kind_of_id(self) -> str:
        """Routes with the same kind know a person by the same id."""
        return self.site

    @property
    def has_export(self) -> bool:
        """Whether its ids can be checked only against a file from the platform."""
        return False

    @abstractmethod
    def made_link(self, query: Mapping[str, str]) -> bool:
        """Whether a visitor's link is of the kind that this route gives out."""

    @abstractmethod
    def identify(self, query: Mapping[str, str]) -> Visitor: ...

    @abstractmethod
    def hand_off(self, sitting: Sitting) -> HandOff:
        """The address comes from the study's settings, never from the visitor's URL."""

    @abstractmethod
    def faults(self) -> dict[str, str]:
        """What is wrong with the settings, by field."""

    @abstractmethod
    def fee(self, amount: Decimal) -> Decimal:
        """What is charged on top of a bonus or compensation."""

    def place_cost(self, places: int) -> Decimal:
        """One place's reward and fee, in a study of this many."""
        return self.recruitment.reward + self.fee(self.recruitment.reward)

    def handed_in(self, sitting: Sitting, worker_id: str) -> bool:
        """Whether a finished sitting may already have been claimed, and so cannot move to another place."""
        return True

    def redirection(self, url: str, code: str) -> HandOff:
        """The hand-off to a platform that has to be told who finished."""
        site = {"site": self.site}
        note = _("Press the button, so that %(site)s knows that you have finished.") % site
        if code:
            note += " " + _("If that does not work, enter your completion code there.")
        return HandOff("redirect", url, code=code, site=self.site, button=_("Return to %(site)s") % site, note=note)

    def way_back(self) -> str:
        """What someone who will not finish should do on the platform."""
        return ""

    def notes(self) -> list[str]:
        """What a researcher should know before launch."""
        return []

    def entry_url(self) -> str:
        """The address to give the marketplace or the participants."""
        return task_url(self.recruitment.study)

    def read_id(self, query: Mapping[str, str], name: str, pattern: re.Pattern[str] = ID) -> str:
        value = query.get(name, "").strip()
        if pattern.fullmatch(value):
            return value
        if self.site:
            advice = _("Please open the study from %(site)s.") % {"site": self.site}
        else:
            advice = _("Please open the study with the whole link that you were given.")
        raise Refusal(f"{_('This link does not say who you are.')} {advice}")


def to_cent(amount: Decimal, rounding: str = ROUND_HALF_UP) -> Decimal:
    return amount.quantize(CENT, rounding)


def allowed_minutes(recruitment: Recruitment) -> int:
    """How long a participant may hold a paid place: far longer than the task, and above Prolific's floor."""
    return max(30, 4 * (recruitment.minutes or 0))


def task_url(study: Study) -> str:
    public = "" if study.simulated else settings.PAIRLAB_PUBLIC_URL
    return (public or settings.PAIRLAB_LOCAL_URL) + reverse("task:arrive", args=[study.key])


def https_host(url: str) -> str:
    """The host of a plain HTTPS address, or "" for anything that a browser might read another way."""
    match = re.fullmatch(r"https://([A-Za-z0-9.-]+)(:\d{1,5})?([/?#][^\s\\]*)?", url)
    return match[1].lower() if match else ""


def is_loopback(url: str) -> bool:
    return bool(re.fullmatch(r"http://(127\.0\.0\.1|localhost|\[::1\]):\d{1,5}", url))


def is_public(url: str) -> bool:
    host = https_host(url)
    try:
        return ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith((".localhost", ".local", ".internal", ".lan"))


def origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
