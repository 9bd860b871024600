"""Prolific, through its HTTP API."""

import re
from collections.abc import Callable, Iterator, Mapping
from decimal import ROUND_UP, Decimal
from functools import lru_cache, partial
from html import escape
from itertools import count
from typing import Any, Literal
from urllib.parse import urlencode

from django.utils.translation import gettext as _

from studies.errors import Refusal
from studies.models import Batch, Payment, Place, Recruitment, Sitting
from studies.recruiting import prolific_replies as replies
from studies.recruiting.market import (
    CONNECT_SECONDS,
    LISTING_SETTINGS,
    REPLY_SECONDS,
    Declined,
    Market,
    Posting,
    Shape,
    Submission,
)
from studies.recruiting.route import HandOff, Visitor, allowed_minutes, is_loopback, to_cent
from studies.recruiting.screeners import resolve_screeners

API = "https://api.prolific.com"
SITE = "https://app.prolific.com"
ID_PARAMETERS = "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
PROLIFIC_ID = re.compile(r"[A-Za-z0-9]{1,64}")
OBJECT_ID = re.compile(r"[0-9a-f]{24}")
MINIMUM_HOURLY = {"GBP": Decimal(6), "USD": Decimal(8)}
REJECTION_CATEGORIES = (
    "OTHER", "NO_DATA", "NO_CODE", "BAD_CODE", "FAILED_CHECK", "FAILED_INSTRUCTIONS", "LOW_EFFORT",
    "TOO_QUICKLY", "TOO_SLOWLY", "MALINGERING", "UNSUPP_DEVICE",
)  # fmt: skip
PAGE_SIZE = 100
# Any other state is taken as recruiting, so that a stop is never believed on an unfamiliar word.
STUDY_STATES: dict[str, Literal["draft", "open", "paused", "over"]] = {
    "UNPUBLISHED": "draft", "PAUSED": "paused", "AWAITING REVIEW": "over", "COMPLETED": "over",
}  # fmt: skip


@lru_cache(maxsize=16)
def _client(endpoint: str) -> Any:
    import httpx

    timeout = httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS)
    return httpx.Client(base_url=f"{endpoint}/api/v1", timeout=timeout, trust_env=not is_loopback(endpoint))


def completion_url(code: str, site: str = SITE) -> str:
    return f"{site}/submissions/complete?{urlencode({'cc': code})}"


def return_advice() -> str:
    return _("Please return your submission on Prolific. That does not count against you.")


class Prolific(Market):
    site = "Prolific"
    settings = (*LISTING_SETTINGS, "screeners")
    minimum_hourly = MINIMUM_HOURLY
    using_up = (Place.Status.SUBMITTED, Place.Status.APPROVED)  # A rejected place is offered again.
    shortest_rejection = 100
    changes_late = True

    def identify(self, query: Mapping[str, str]) -> Visitor:
        session = query.get("SESSION_ID", "").strip()
        if session and not OBJECT_ID.fullmatch(session):
            return Visitor(preview=True)  # Prolific's preview makes no submission.
        worker, session = (self.read_id(query, name, PROLIFIC_ID) for name in ("PROLIFIC_PID", "SESSION_ID"))
        stranger = Refusal(_("Prolific does not know this link. Please open the study from Prolific."))
        place = Place.objects.filter(batch__recruitment=self.recruitment, remote_id=session).first()
        if not place:
            try:
                reply = self.request("GET", f"/submissions/{session}/", timeout=CONNECT_SECONDS)
                found = self.read(replies.SubmissionDetail, reply)
            except Refusal as error:
                if isinstance(error, Declined):
                    raise stranger from None
                # An outage must not turn away a real participant. Their sitting waits for Prolific's word.
                return Visitor(worker, session)
            batch = self.recruitment.batches.filter(remote_id=found.study_id).first()
            if not batch:
                raise stranger
            known = {"worker_id": found.participant, "status": found.place_status}
            place = batch.places.get_or_create(remote_id=session, defaults=known)[0]
            if batch.ended:  # Someone has reopened it there, and nothing else would have it looked at again.
                Recruitment.objects.filter(pk=self.recruitment.pk).update(settled_at=None, sync_at=None)
        if place.worker_id != worker:
            raise stranger
        if place.status in (Place.Status.RETURNED, Place.Status.TIMED_OUT):
            if not self.recruitment.sittings.filter(participant__worker_id=worker).exists():
                raise Refusal(_("Prolific has your place as returned or timed out, so it can no longer be paid."))
            return Visitor(worker, session)
        return Visitor(worker, session, confirmed=True)

    def hand_off(self, sitting: Sitting) -> HandOff:
        code, endpoint = self.recruitment.completion_code, self.recruitment.endpoint
        url = completion_url(code, endpoint if is_loopback(endpoint) else SITE)
        return self.redirection(url, code)

    def way_back(self) -> str:
        return return_advice()

    def entry_url(self) -> str:
        return f"{super().entry_url()}?via={self.recruitment.pk}&{ID_PARAMETERS}"

    def faults(self) -> dict[str, str]:
        faults = super().faults()
        if self.recruitment.currency not in MINIMUM_HOURLY:
            faults["currency"] = "Prolific pays in GBP or USD, whichever your workspace uses."
        return faults

    def notes(self) -> list[str]:
        self._filters()  # An unknown screener is refused now, not after the confirmation.
        return []

    def fee(self, amount: Decimal) -> Decimal:
        # At the quote's rate. Prolific gives the exact fee just before the bonus is sent.
        reward = self.recruitment.reward
        return to_cent(amount * (self.recruitment.place_cost - reward) / reward, ROUND_UP)

    def place_cost(self, places: int) -> Decimal:
        asked = {"reward": int(self.recruitment.reward * 100), "total_available_places": places}
        total = self.ask(replies.Cost, "POST", "/study-cost-calculator/", json=asked).total_cost
        return to_cent(total / places, ROUND_UP)

    def request(self, method: str, path: str, **named: Any) -> Any:
        import httpx

        headers = {"Authorization": f"Token {self.access.secret}"}
        try:
            reply = _client(self.access.endpoint).request(method, path, headers=headers, **named)
            if reply.is_success:
                return None if reply.status_code in (202, 204) else reply.json()
        except (httpx.ConnectError, httpx.ConnectTimeout):
            raise self.unreachable() from None
        except (httpx.HTTPError, ValueError) as error:
            raise self.failure(0, f"the connection failed ({type(error).__name__}).") from None
        try:
            detail = str(replies.Error.model_validate_json(reply.content).detail)
        except ValueError:
            detail = f"HTTP {reply.status_code}"
        raise self.failure(reply.status_code, detail, str(reply.status_code))

    def _all(self, shape: type[replies.Page[Shape]], path: str, **query: str) -> Iterator[Shape]:
        for number in count(1):
            try:
                page = self.ask(shape, "GET", path, params={**query, "page": number, "page_size": PAGE_SIZE})
            except Declined as refusal:
                if number > 1 and refusal.code == "404":
                    return
                raise
            yield from page.results
            if page.is_last:
                return

    def _workspace(self) -> str:
        return self.ask(replies.Project, "GET", f"/projects/{self.access.project}/").workspace

    def balance(self) -> tuple[Decimal, str]:
        funds = self.ask(replies.Balance, "GET", f"/workspaces/{self._workspace()}/balance/")
        return funds.available_balance, funds.currency_code

    def _filters(self) -> list[dict[str, Any]]:
        recruitment, filters = self.recruitment, []
        if recruitment.screeners.strip() and not recruitment.study.simulated:  # The stand-in lacks Prolific's list.
            query = {"workspace_id": self._workspace()}
            offered = self.ask(replies.Page[replies.Screener], "GET", "/filters/", params=query).results
            filters = resolve_screeners(recruitment.screeners, offered)
        if rate := recruitment.min_approval_rate:
            filters.append({"filter_id": "approval_rate", "selected_range": {"lower": rate, "upper": 100}})
        if approved := recruitment.min_approved:
            filters.append({"filter_id": "approval_numbers", "selected_range": {"lower": approved}})
        earlier = Batch.objects.filter(
            recruitment__study__in=[*recruitment.exclude_studies, recruitment.study_id],
            # Another account's studies are unknown to this one. The task page still turns their people away.
            recruitment__account=recruitment.account,
            recruitment__route=recruitment.route,
            places__isnull=False,
        )
        if blocked := sorted(set(earlier.values_list("remote_id", flat=True))):
            filters.append({"filter_id": "previous_studies_blocklist", "selected_values": blocked})
        return filters

    def create(self, batch: Batch) -> str:
        recruitment = self.recruitment
        title, description = self.listing()
        review = [{"action": "MANUALLY_REVIEW"}]
        draft = {
            "name": title,
            "internal_name": f"Pairlab {batch.token.hex}",
            "description": escape(description, quote=False),
            "project": self.access.project,
            "external_study_url": self.entry_url(),
            "prolific_id_option": "url_parameters",
            "completion_codes": [{"code": recruitment.completion_code, "code_type": "COMPLETED", "actions": review}],
            "total_available_places": batch.size,
            "estimated_completion_time": recruitment.minutes,
            "maximum_allowed_time": allowed_minutes(recruitment),
            "reward": int(recruitment.reward * 100),
            "filters": self._filters(),
        }
        if recruitment.adult_content:
            draft["content_warnings"] = ["explicit"]
        elif recruitment.study.dataset.trait == "bmi":
            draft["content_warnings"] = ["sensitive"]
            draft["content_warning_details"] = "The task asks for judgments of body weight."
        return self.ask(replies.NamedStudy, "POST", "/studies/", json=draft).id

    def find(self, batch: Batch) -> str:
        path = f"/projects/{self.access.project}/studies/"
        studies = self._all(replies.Page[replies.NamedStudy], path, ordering="-date_created")
        return next((one.id for one in studies if batch.token.hex in (one.internal_name or "")), "")

    def inspect(self, batch: Batch) -> Posting:
        study = self.ask(replies.Study, "GET", f"/studies/{batch.remote_id}/")
        state = STUDY_STATES.get(study.status, "open")
        size = study.total_available_places
        if state != "draft":
            return Posting(state, size, reward=to_cent(study.reward))
        # The quote has the account's fee and VAT, whereas a draft has its workspace's.
        cost = self.ask(replies.StudyCost, "GET", f"/studies/{batch.remote_id}/cost/", params={"is_projected": True})
        each = to_cent((cost.rewards + cost.fees + cost.tax) / size, ROUND_UP)
        return Posting(state, size, untouched=True, reward=to_cent(study.reward), place_cost=each)

    def grow(self, batch: Batch, posting: Posting) -> None:
        self.call("PATCH", f"/studies/{batch.remote_id}/", json={"total_available_places": batch.size})

    def _transition(self, batch: Batch, action: str) -> None:
        self.call("POST", f"/studies/{batch.remote_id}/transition/", json={"action": action})

    def start(self, batch: Batch, posting: Posting) -> None:
        self._transition(batch, "PUBLISH" if posting.state == "draft" else "START")

    def halt(self, batch: Batch, posting: Posting, for_good: bool) -> None:
        self._transition(batch, "STOP" if for_good else "PAUSE")

    def submissions(self, batch: Batch) -> Iterator[Submission]:
        query = {"study": batch.remote_id, "ordering": "started_at"}
        for one in self._all(replies.Page[replies.Submission], "/submissions/", **query):
            yield Submission(one.id, one.participant, one.place_status, was_handed_in=bool(one.completed_at))

    def _submission(self, place: Place) -> replies.SubmissionDetail:
        return self.ask(replies.SubmissionDetail, "GET", f"/submissions/{place.remote_id}/")

    def status(self, place: Place) -> Place.Status:
        return self._submission(place).place_status

    def approve(self, place: Place) -> None:
        self.call("POST", f"/submissions/{place.remote_id}/transition/", json={"action": "APPROVE"})

    def reject(self, place: Place, reason: str, category: str) -> None:
        decision = {"action": "REJECT", "message": reason, "rejection_category": category}
        self.call("POST", f"/submissions/{place.remote_id}/transition/", json=decision)

    def bonuses(self, place: Place) -> list[Decimal]:
        return self._submission(place).bonus_payments or []

    def explain_bonus(self, place: Place, reason: str) -> None:
        message = {"recipient_id": place.worker_id, "study_id": place.batch.remote_id, "body": reason}
        self.call("POST", "/messages/", json=message)

    def prepare_bonus(self, place: Place, payment: Payment) -> tuple[Callable[[], object], Decimal]:
        # Alone among Prolific's amounts, this one is in whole units.
        asked = {"study_id": place.batch.remote_id, "csv_bonuses": f"{place.remote_id},{payment.amount:.2f}"}
        bonus = self.ask(replies.PreparedBonus, "POST", "/submissions/bonus-payments/", json=asked)
        fee = to_cent(bonus.total_amount) - payment.amount
        return partial(self.call, "POST", f"/bulk-bonus-payments/{bonus.id}/pay/"), fee
