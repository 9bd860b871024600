"""Where a rehearsal's simulated participants come from: the study's own route, with a stand-in for a marketplace."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import httpx
from django.conf import settings

from studies import recruiting
from studies.models import Recruitment, Sitting, Study
from studies.participation import standing
from studies.recruiting.links import OpenLink
from studies.rehearsal.mturk import LocalMTurk
from studies.rehearsal.prolific import WAITING, LocalProlific

Via = Recruitment.Via


class Crowd(Protocol):
    def take_place(self) -> str | None:
        """A newcomer's link to the study, if a place is open."""

    def hand_in(self, link: str, hand_off: dict[str, Any]) -> None: ...

    def free_places(self) -> None:
        """Give back the places of all who have not finished. Call it while nobody is at work."""


@contextmanager
def crowd_for(study: Study, http: httpx.Client) -> Iterator[Crowd]:
    recruitment, journal = recruiting.current(study), settings.PAIRLAB_HOME / "rehearsals" / study.key
    if recruitment.route == Via.MTURK:
        with LocalMTurk(journal) as mturk:
            recruiting.use_stand_in(study, mturk.url)
            yield MTurkCrowd(mturk, http)
    elif recruitment.route == Via.PROLIFIC:
        with LocalProlific(journal) as prolific:
            prolific.currency = recruitment.currency
            recruiting.use_stand_in(study, prolific.url)
            yield ProlificCrowd(prolific)
    else:
        yield LinkCrowd(recruitment)


class MTurkCrowd:
    def __init__(self, mturk: LocalMTurk, http: httpx.Client) -> None:
        self.mturk, self.http = mturk, http

    def take_place(self) -> str | None:
        worker = {"workerId": f"ASIM{secrets.token_hex(6).upper()}"}
        return self.http.post(f"{self.mturk.url}/worker/accept", data=worker).json().get("taskUrl")

    def hand_in(self, link: str, hand_off: dict[str, Any]) -> None:
        self.http.post(hand_off["url"], data=hand_off["fields"]).raise_for_status()

    def free_places(self) -> None:
        for held in list(self.mturk.tables["Assignment"].values()):
            if held["AssignmentStatus"] == "Accepted":
                whose = {"workerId": held["WorkerId"], "assignmentId": held["AssignmentId"]}
                self.http.post(f"{self.mturk.url}/worker/return", data=whose)


class ProlificCrowd:
    def __init__(self, prolific: LocalProlific) -> None:
        self.prolific = prolific

    def take_place(self) -> str | None:
        return self.prolific.take_place(secrets.token_hex(12))

    def hand_in(self, link: str, hand_off: dict[str, Any]) -> None:
        self.prolific.set_status(httpx.URL(link).params["SESSION_ID"], WAITING)

    def free_places(self) -> None:
        for key, held in list(self.prolific.tables["submission"].items()):
            if held["status"] == "ACTIVE":
                self.prolific.set_status(key, "RETURNED")


class LinkCrowd:
    """Nobody follows a hand-off, which would lead to the real platform."""

    def __init__(self, recruitment: Recruitment) -> None:
        self.recruitment = recruitment

    def take_place(self) -> str | None:
        route, link = recruiting.route_of(self.recruitment), recruiting.task_url(self.recruitment.study)
        assert isinstance(route, OpenLink)
        if route.anonymous:
            return link
        if self.recruitment.route == Via.INVITATIONS:
            made_up = self.recruitment.invitations.create().token
        elif self.recruitment.route == Via.SONA:
            made_up = str(10**6 + secrets.randbelow(9 * 10**6))
        else:
            made_up = secrets.token_hex(12)
        return f"{link}?{route.id_parameter}={made_up}"

    def hand_in(self, link: str, hand_off: dict[str, Any]) -> None:
        pass

    def free_places(self) -> None:
        """A real link waits for their leases to run out, which a rehearsal has no time for."""
        study = self.recruitment.study
        unfinished = study.sittings.filter(state__in=Sitting.UNFINISHED)
        for worker_id in unfinished.values_list("participant__worker_id", flat=True):
            standing.withdraw(study, worker_id)
