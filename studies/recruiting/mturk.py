"""Mechanical Turk, through boto3."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlencode
from xml.sax.saxutils import escape

from django.db.models import Count
from django.utils import timezone
from django.utils.translation import gettext as _

from studies.errors import Refusal
from studies.models import ERASED, Bar, Batch, Participant, Payment, Place, Recruitment, Sitting
from studies.recruiting import mturk_replies as replies
from studies.recruiting.credentials import Access
from studies.recruiting.market import (
    CONNECT_SECONDS,
    LISTING_SETTINGS,
    REPLY_SECONDS,
    Declined,
    Lost,
    Market,
    Posting,
    Shape,
    Submission,
)
from studies.recruiting.route import CENT, HandOff, Visitor, allowed_minutes, is_loopback, origin, to_cent

PRODUCTION = "https://mturk-requester.us-east-1.amazonaws.com"
SANDBOX = "https://mturk-requester-sandbox.us-east-1.amazonaws.com"
WORKER_SITES = {PRODUCTION: "https://www.mturk.com", SANDBOX: "https://workersandbox.mturk.com"}
CLOSING = (
    "Amazon announced that Mechanical Turk closes for good on 30 September 2026. "
    "Expect its endpoints not to answer, and recruit through Prolific or a link instead."
)
SCHEMAS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas"
PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
LOCALE, APPROVAL_RATE = "00000000000000000071", "000000000000000000L0"
APPROVED_COUNT, ADULT = "00000000000000000040", "00000000000000000060"
MASTERS, SANDBOX_MASTERS = "2F1QJWKUDD8XADTFD2Q0G6UTO95ALH", "2ARFPLSP75KLA8M8DH1HTEQVJT3SY6"
MTURK_ID, WORKER_ID = re.compile(r"[A-Z0-9]{1,64}"), re.compile(r"A[A-Z0-9]{1,63}")
LIFETIME = timedelta(days=30)
CLOCK_SKEW = timedelta(minutes=15)
CREDENTIAL_ERRORS = {"UnrecognizedClientException", "InvalidSignatureException", "AccessDeniedException"}


@lru_cache(maxsize=16)
def _client(access: Access) -> Any:
    import boto3
    from botocore.config import Config

    # botocore's own retries would hide whether a call that moves money was made twice.
    config = Config(
        retries={"total_max_attempts": 1},
        connect_timeout=CONNECT_SECONDS,
        read_timeout=REPLY_SECONDS,
        defaults_mode="standard",
        proxies={} if is_loopback(access.endpoint) else None,
    )
    return boto3.client(
        "mturk", region_name="us-east-1", endpoint_url=access.endpoint, config=config,
        aws_access_key_id=access.key_id, aws_secret_access_key=access.secret,
    )  # fmt: skip


def _receipt(answer_xml: str) -> str:
    """The sitting that the task page put in the assignment's answer. The worker could have typed anything."""
    from defusedxml import ElementTree

    try:
        answers = ElementTree.fromstring(answer_xml)
    except (ElementTree.ParseError, ValueError):
        return ""
    fields = {one.findtext("{*}QuestionIdentifier"): one.findtext("{*}FreeText", "") for one in answers}
    return fields.get("sitting", "")[:20]


class MTurk(Market):
    site = "Mechanical Turk"
    settings = (*LISTING_SETTINGS, "countries", "masters")
    batch_limit = 9  # A tenth assignment doubles the fee.
    most_live = 25 * batch_limit  # Each open HIT costs a call on every sync.
    lists_bonuses_at_once = True

    @property
    def worker_site(self) -> str:
        return WORKER_SITES.get(self.recruitment.endpoint) or origin(self.recruitment.endpoint)

    def identify(self, query: Mapping[str, str]) -> Visitor:
        if query.get("assignmentId") == PREVIEW:
            return Visitor(preview=True)
        worker = self.read_id(query, "workerId", WORKER_ID)
        assignment, hit = (self.read_id(query, name, MTURK_ID) for name in ("assignmentId", "hitId"))
        if query.get("turkSubmitTo", "").rstrip("/") != self.worker_site:
            raise Refusal(_("This link did not come from Mechanical Turk. Please open the HIT there."))
        # MTurk names a worker only once they submit, so the HIT is all that can be checked now.
        batches = self.recruitment.batches
        known = batches.filter(remote_id=hit).exists()
        if not known and not batches.filter(remote_id="", attempted=True).exists():
            raise Refusal(_("This HIT is not part of the study."))
        return Visitor(worker, assignment, {"hit": hit}, confirmed=known)

    def hand_off(self, sitting: Sitting) -> HandOff:
        fields = {"assignmentId": sitting.place_id, "sitting": str(sitting.pk)}
        return HandOff(
            "form", f"{self.worker_site}/mturk/externalSubmit", fields, site=self.site,
            button=_("Submit to %(site)s") % {"site": self.site},
            note=_("To be paid, press the button: it hands your work in."),
        )  # fmt: skip

    def way_back(self) -> str:
        return _("Please return the HIT on Mechanical Turk. That does not count against you.")

    def handed_in(self, sitting: Sitting, worker_id: str) -> bool:
        # Asked afresh: a worker can accept the next HIT long before the next sync.
        try:
            found = self.read(replies.OneAssignment, self.request("get_assignment", AssignmentId=sitting.place_id))
        except Refusal as error:
            return not isinstance(error, Declined)
        return found.assignment.worker_id == worker_id

    def entry_url(self) -> str:
        return f"{super().entry_url()}?{urlencode({'via': self.recruitment.pk})}"

    def faults(self) -> dict[str, str]:
        faults = super().faults()
        if self.recruitment.currency != "USD":
            faults["currency"] = "Mechanical Turk pays in USD only."
        if not all(re.fullmatch("[A-Z]{2}", code) for code in self._countries()):
            faults["countries"] = "Use two-letter codes, such as US, CA."
        return faults

    def notes(self) -> list[str]:
        return [CLOSING] if self.recruitment.endpoint in WORKER_SITES else []

    def fee(self, amount: Decimal) -> Decimal:
        return max(CENT, to_cent(amount / 5))

    def place_cost(self, places: int) -> Decimal:
        masters_fee = to_cent(self.recruitment.reward / 20) if self.recruitment.masters else 0
        return super().place_cost(places) + masters_fee

    def request(self, operation: str, **parameters: Any) -> Any:
        from botocore import exceptions, parsers

        try:
            reply = getattr(_client(self.access), operation)(**parameters)
        except (exceptions.EndpointConnectionError, exceptions.ConnectTimeoutError):
            raise self.unreachable() from None
        except exceptions.ClientError as error:
            name, status = (
                error.response["Error"].get("Code"),
                error.response["ResponseMetadata"]["HTTPStatusCode"],
            )
            status = 429 if name == "ThrottlingException" else 403 if name in CREDENTIAL_ERRORS else status
            detail = error.response["Error"].get("Message") or f"HTTP {status}"
            raise self.failure(status, detail, error.response.get("TurkErrorCode", "")) from None
        except (exceptions.BotoCoreError, parsers.ResponseParserError) as error:
            raise self.failure(0, f"the connection failed ({type(error).__name__}).") from None
        # botocore reads any web page, such as a notice of closure, as an empty success.
        if "json" not in reply["ResponseMetadata"]["HTTPHeaders"].get("content-type", ""):
            raise self.failure(0, "it sent a web page, not the API's JSON.")
        return reply

    def _all(self, shape: type[Shape], operation: str, key: str, **parameters: Any) -> Iterator[Shape]:
        while True:
            page = self.call(operation, MaxResults=100, **parameters)
            yield from (self.read(shape, one) for one in page.get(key, []))
            if not page.get("NextToken"):
                return
            parameters["NextToken"] = page["NextToken"]

    def balance(self) -> tuple[Decimal, str]:
        return self.ask(replies.Balance, "get_account_balance").available_balance, "USD"

    def _countries(self) -> list[str]:
        return self.recruitment.countries.upper().replace(",", " ").split()

    def _qualification(self) -> str:
        """The qualification whose holders cannot see this recruitment's HITs."""
        recruitment = self.recruitment
        if not recruitment.qualification_id:
            name = f"Pairlab {recruitment.study.key} {recruitment.pk}"
            owned = self._all(
                replies.Qualification, "list_qualification_types", "QualificationTypes",
                Query=name, MustBeRequestable=False, MustBeOwnedByCaller=True,
            )  # fmt: skip
            made = next((one for one in owned if one.name == name), None) or self.ask(
                replies.CreatedQualification, "create_qualification_type", Name=name, QualificationTypeStatus="Active",
                Description="Has already taken part in this study, or a related one. Not a judgment of work.",
            ).qualification_type  # fmt: skip
            recruitment.qualification_id = made.qualification_type_id
            recruitment.save(update_fields=["qualification_id"])
        return recruitment.qualification_id

    def keep_out(self) -> None:
        recruitment = self.recruitment
        on_mturk = Place.objects.filter(batch__recruitment__route=Recruitment.Via.MTURK)
        on_mturk = on_mturk.exclude(worker_id__startswith=ERASED)
        earlier = on_mturk.filter(batch__recruitment__study__in=recruitment.exclude_studies)
        done = Participant.objects.filter(
            study=recruitment.study,
            worker_id__in=on_mturk.filter(batch__recruitment__study=recruitment.study).values("worker_id"),
        )
        done = done.alias(blocks=Count("sittings")).filter(blocks__gte=recruitment.study.blocks_per_person)
        workers = {*earlier.values_list("worker_id", flat=True), *done.values_list("worker_id", flat=True)}
        for worker in sorted(workers - set(recruitment.bars.values_list("worker_id", flat=True))):
            qualification = self._qualification()
            with suppress(Declined):  # A closed worker account, say. The task page still turns them away.
                self.call(
                    "associate_qualification_with_worker", QualificationTypeId=qualification,
                    WorkerId=worker, IntegerValue=1, SendNotification=False,
                )  # fmt: skip
            Bar.objects.create(recruitment=recruitment, worker_id=worker)

    def _requirements(self) -> list[dict[str, Any]]:
        recruitment = self.recruitment
        masters = SANDBOX_MASTERS if recruitment.endpoint == SANDBOX else MASTERS
        locales = [{"Country": code} for code in self._countries()]
        at_least = "GreaterThanOrEqualTo"
        wanted: list[tuple[object, str, str, dict[str, Any]]] = [
            (True, self._qualification(), "DoesNotExist", {}),
            (locales, LOCALE, "In", {"LocaleValues": locales}),
            (rate := recruitment.min_approval_rate, APPROVAL_RATE, at_least, {"IntegerValues": [rate]}),
            (count := recruitment.min_approved, APPROVED_COUNT, at_least, {"IntegerValues": [count]}),
            (recruitment.masters, masters, "Exists", {}),
            (recruitment.adult_content, ADULT, "EqualTo", {"IntegerValues": [1]}),
        ]
        guarded = {"ActionsGuarded": "DiscoverPreviewAndAccept"}
        return [
            {"QualificationTypeId": type_id, "Comparator": comparator, **guarded, **values}
            for applies, type_id, comparator, values in wanted
            if applies
        ]

    def create(self, batch: Batch) -> str:
        title, description = self.listing()
        if self.recruitment.adult_content:
            title = f"WARNING: may contain adult content. {title}"[:128]
        hit_type = self.ask(
            replies.HitType, "create_hit_type",
            Title=title, Description=description, Keywords="research, photos, judgment",
            Reward=f"{self.recruitment.reward:.2f}", QualificationRequirements=self._requirements(),
            AssignmentDurationInSeconds=60 * allowed_minutes(self.recruitment),
            AutoApprovalDelayInSeconds=3600 * (self.recruitment.review_hours + 72),
        ).hit_type_id  # fmt: skip
        question = (
            f'<ExternalQuestion xmlns="{SCHEMAS}/2006-07-14/ExternalQuestion.xsd">'
            f"<ExternalURL>{escape(self.entry_url())}</ExternalURL><FrameHeight>0</FrameHeight>"
            "</ExternalQuestion>"
        )
        try:
            created = self.ask(
                replies.CreatedHit, "create_hit_with_hit_type",
                HITTypeId=hit_type, MaxAssignments=batch.size, Question=question,
                LifetimeInSeconds=int(LIFETIME.total_seconds()),
                RequesterAnnotation=batch.token.hex, UniqueRequestToken=batch.token.hex,
            )  # fmt: skip
        except Declined as refusal:
            if refusal.code.lower().endswith("hitalreadyexists"):
                raise Lost("Mechanical Turk has a HIT that it does not list yet.") from None
            raise
        return created.hit.hit_id

    def find(self, batch: Batch) -> str:
        # Tokens are forgotten after a day; the annotation is not.
        hits = self._all(replies.NamedHit, "list_hits", "HITs")
        return next((hit.hit_id for hit in hits if hit.requester_annotation == batch.token.hex), "")

    def inspect(self, batch: Batch) -> Posting:
        hit = self.ask(replies.OneHit, "get_hit", HITId=batch.remote_id).hit
        size = hit.max_assignments
        if hit.hit_status == "Disposed":
            return Posting("over", size, untouched=True)
        live = hit.hit_status == "Assignable" or hit.expiration > timezone.now() + CLOCK_SKEW
        return Posting(
            "open" if live else "paused", size, hit.number_of_assignments_pending,
            untouched=hit.number_of_assignments_available == size,
        )  # fmt: skip

    def grow(self, batch: Batch, posting: Posting) -> None:
        self.call(
            "create_additional_assignments_for_hit", HITId=batch.remote_id,
            NumberOfAdditionalAssignments=batch.size - posting.size,
            UniqueRequestToken=f"{batch.token.hex}-{posting.size}",
        )  # fmt: skip

    def start(self, batch: Batch, posting: Posting) -> None:
        self.call("update_expiration_for_hit", HITId=batch.remote_id, ExpireAt=timezone.now() + LIFETIME)

    def halt(self, batch: Batch, posting: Posting, for_good: bool) -> None:
        if posting.state == "open":
            # A new time on each call: MTurk can refuse one that it has seen.
            self.call("update_expiration_for_hit", HITId=batch.remote_id, ExpireAt=timezone.now() - LIFETIME)

    def submissions(self, batch: Batch) -> Iterator[Submission]:
        for one in self._all(replies.Assignment, "list_assignments_for_hit", "Assignments", HITId=batch.remote_id):
            yield Submission(one.assignment_id, one.worker_id, one.status, _receipt(one.answer))

    def status(self, place: Place) -> Place.Status:
        return self.ask(replies.OneAssignment, "get_assignment", AssignmentId=place.remote_id).assignment.status

    def approve(self, place: Place) -> None:
        self.call("approve_assignment", AssignmentId=place.remote_id)

    def reject(self, place: Place, reason: str, category: str) -> None:
        self.call("reject_assignment", AssignmentId=place.remote_id, RequesterFeedback=reason)

    def bonuses(self, place: Place) -> list[Decimal]:
        paid = self._all(replies.Bonus, "list_bonus_payments", "BonusPayments", AssignmentId=place.remote_id)
        return [bonus.bonus_amount for bonus in paid]

    def prepare_bonus(self, place: Place, payment: Payment) -> tuple[Callable[[], object], Decimal]:
        return partial(self._send_bonus, place, payment), payment.fee

    def _send_bonus(self, place: Place, payment: Payment) -> None:
        try:
            self.call(
                "send_bonus", WorkerId=place.worker_id, AssignmentId=place.remote_id, Reason=payment.reason,
                BonusAmount=f"{payment.amount:.2f}", UniqueRequestToken=payment.token.hex,
            )  # fmt: skip
        except Declined as refusal:
            # MTurk remembers the token: an earlier try went through.
            if not re.search("duplicate|already been processed", f"{refusal.code} {refusal}", re.IGNORECASE):
                raise
