"""Routes where the researcher posts a link, and pays from a list."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from functools import cached_property
from typing import Literal
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from studies.errors import Refusal
from studies.models import Invitation, Participant, Payment, Sitting, Study
from studies.recruiting import prolific
from studies.recruiting.route import ID, PAY_SETTINGS, HandOff, Route, Visitor, https_host, to_cent

TOOK_PART = gettext_lazy("You took part in a related study, so this one is not open to you. Thank you anyway.")
ENDINGS = ("completion_code", "redirect_url")


def invitations_of(study: Study) -> QuerySet[Invitation]:
    """An invitation is to the study, and outlives the route that it was made on."""
    return Invitation.objects.filter(recruitment__study=study)


def labels_of(study: Study, ids: Collection[str] | None = None) -> dict[str, str]:
    """The labels of invited participants, by their id: all, or those with these ids."""
    labelled = invitations_of(study).exclude(label="").annotate(worker=Invitation.WORKER_ID)
    return dict((labelled if ids is None else labelled.filter(worker__in=ids)).values_list("worker", "label"))


class OpenLink(Route):
    """Anyone may come. With an id parameter, it serves any panel that puts an id in the link."""

    settings: tuple[str, ...] = (*PAY_SETTINGS, "fee_percent", "id_parameter", *ENDINGS, "exclude_studies")
    needs_public_address = False
    default_id_parameter = ""
    id_form: re.Pattern[str] | None = None
    academic_fee = Decimal(0)
    redirect_host = ""
    list_columns: tuple[str, ...] = ("participant", "amount", "currency", "kind", "reason")

    @property
    def id_parameter(self) -> str:
        return self.recruitment.id_parameter or self.default_id_parameter

    @property
    def anonymous(self) -> bool:
        return not self.id_parameter

    @property
    def has_export(self) -> bool:
        return not self.anonymous

    @property
    def kind_of_id(self) -> str:
        return self.site or self.id_parameter

    def made_link(self, query: Mapping[str, str]) -> bool:
        return not self.anonymous and self.id_parameter in query and "via" not in query

    def identify(self, query: Mapping[str, str]) -> Visitor:
        if self.anonymous:
            return Visitor(anonymous=True)
        form = self.id_form if self.id_form and not self.recruitment.study.earlier_rules else ID
        worker = self.read_id(query, self.id_parameter, form)
        return Visitor(worker, arrival={"id": worker})

    def redirect(self, worker_id: str) -> str:
        return self.recruitment.redirect_url.replace("{id}", quote(worker_id, safe=""))

    def hand_off(self, sitting: Sitting) -> HandOff:
        paid_by_code = self.anonymous and self.recruitment.reward
        code = sitting.pay_code if paid_by_code else self.recruitment.completion_code
        url = self.redirect(sitting.arrival.get("id", ""))
        if url and self.site:
            return self.redirection(url, code)
        kind: Literal["redirect", "code", "none"] = "redirect" if url else "code" if code else "none"
        return HandOff(kind, url, code=code, site=self.site, button=_("Continue") if url else "", note=self.claim())

    def claim(self) -> str:
        """How a finisher comes by their pay, where no platform takes them back."""
        contact = self.recruitment.study.contact if self.recruitment.reward else ""
        if self.site:
            return _("Enter your completion code on %(site)s to be paid.") % {"site": self.site}
        if not self.recruitment.reward:
            return ""
        if not self.anonymous:
            return _("The researchers can see that you have finished, and will arrange your pay.")
        if contact:
            return _("To claim your pay, keep your completion code and send it to: %(contact)s") % {"contact": contact}
        return _("To claim your pay, keep your completion code and send it to whoever gave you this study's link.")

    def faults(self) -> dict[str, str]:
        recruitment, faults = self.recruitment, {}
        host = https_host(recruitment.redirect_url)
        if recruitment.redirect_url and not host:
            faults["redirect_url"] = "Give a whole address that starts with https://."
        elif host and self.redirect_host and not f".{host}".endswith(f".{self.redirect_host}"):
            faults["redirect_url"] = f"{self.site} takes people back at {self.redirect_host}, not {host}."
        if self.site and not (recruitment.completion_code or recruitment.redirect_url):
            needed = next(name for name in ENDINGS if name in self.settings)
            faults[needed] = f"Copy this from {self.site}, so that it can tell who finished."
        if not re.fullmatch(r"[A-Za-z0-9_-]*", recruitment.id_parameter) or self.id_parameter == "via":
            faults["id_parameter"] = "Use letters, digits, hyphens and underscores, and not the word “via”."
        if self.anonymous and recruitment.exclude_studies:
            faults["exclude_studies"] = "Earlier participants can be recognised only with an id parameter."
        if self.anonymous and recruitment.reward and recruitment.completion_code:
            faults["completion_code"] = "Leave this empty: a paid open link gives each person their own code."
        if self.minimum_hourly and recruitment.currency not in self.minimum_hourly:
            faults["currency"] = f"{self.site} pays in {' or '.join(self.minimum_hourly)}."
        return faults

    def fee(self, amount: Decimal) -> Decimal:
        percent = self.recruitment.fee_percent
        return to_cent(amount * (self.academic_fee if percent is None else percent) / 100)

    def notes(self) -> list[str]:
        if not self.recruitment.reward:
            return []
        notes = ["Pairlab moves no money on this route: you pay people from its payment lists."]
        if self.site:
            notes.append(f"Post the same reward and number of places on {self.site}. Its fee is an estimate.")
        elif self.anonymous:
            notes.append("An open link cannot stop one person from taking part, and claiming pay, twice.")
        return notes

    def list_header(self, payment: Payment) -> tuple[str, ...]:
        """The column names of a list of payments like this one."""
        return self.list_columns

    def list_row(self, payment: Payment) -> tuple[object, ...]:
        return payment.worker_id, payment.amount, self.recruitment.currency, payment.kind, payment.reason


class Invitations(OpenLink):
    settings = (*PAY_SETTINGS, *ENDINGS)
    default_id_parameter = "invitation"
    list_columns = (*OpenLink.list_columns, "label")

    @property
    def has_export(self) -> bool:
        return False

    def identify(self, query: Mapping[str, str]) -> Visitor:
        invitation = invitations_of(self.recruitment.study).filter(token=self.read_id(query, "invitation")).first()
        if not invitation:
            raise Refusal(_("This invitation is not valid. Please check that you copied the whole link."))
        if invitation.label and (earlier := self.recruitment.exclude_studies):
            same = Invitation.objects.filter(recruitment__study__in=earlier, label__iexact=invitation.label)
            if Participant.objects.filter(study__in=earlier, worker_id__in=[one.worker_id for one in same]).exists():
                raise Refusal(str(TOOK_PART))
        return Visitor(invitation.worker_id, arrival={"id": invitation.worker_id})

    @cached_property
    def labels(self) -> dict[str, str]:
        return labels_of(self.recruitment.study)

    def list_row(self, payment: Payment) -> tuple[object, ...]:
        return *super().list_row(payment), self.labels.get(payment.worker_id, "")


class Connect(OpenLink):
    site = "CloudResearch Connect"
    settings = (*PAY_SETTINGS, "fee_percent", *ENDINGS, "exclude_studies")
    needs_public_address = True
    default_id_parameter = "participantId"
    id_form = re.compile(r"[A-Za-z0-9-]{20,40}")  # Connect does not publish one, so this is loose.
    minimum_hourly = {"USD": Decimal("7.50")}
    academic_fee = Decimal(25)
    redirect_host = "cloudresearch.com"
    list_columns = ("Participant or Assignment", "Message")

    def way_back(self) -> str:
        return _("Please return the project on Connect, so that your place is freed.")

    def list_header(self, payment: Payment) -> tuple[str, ...]:
        # With an amount, a list of rewards would also pass as an upload of bonuses, and pay everyone twice.
        who, message = self.list_columns
        return (who, message) if payment.kind == Payment.Kind.REWARD else (who, "Amount", message)

    def list_row(self, payment: Payment) -> tuple[object, ...]:
        if payment.kind == Payment.Kind.REWARD:
            return payment.worker_id, payment.reason
        return payment.worker_id, payment.amount, payment.reason


class ProlificLink(OpenLink):
    site = "Prolific"
    settings = (*PAY_SETTINGS, "fee_percent", "completion_code", "exclude_studies")
    needs_public_address = True
    default_id_parameter = "PROLIFIC_PID"
    id_form = prolific.OBJECT_ID
    minimum_hourly = prolific.MINIMUM_HOURLY
    academic_fee = Decimal("33.34")
    list_columns = ()  # Prolific's bulk boxes take bare lines: ids to approve, or id,amount for bonuses.

    def redirect(self, worker_id: str) -> str:
        return prolific.completion_url(self.recruitment.completion_code)

    def way_back(self) -> str:
        return prolific.return_advice()

    def entry_url(self) -> str:
        return f"{super().entry_url()}?{prolific.ID_PARAMETERS}"

    def list_row(self, payment: Payment) -> tuple[object, ...]:
        return (payment.worker_id,) if payment.kind == Payment.Kind.REWARD else (payment.worker_id, payment.amount)


class Sona(OpenLink):
    site = "SONA"
    settings = ("minutes", "id_parameter", "redirect_url", "exclude_studies")
    needs_public_address = True
    default_id_parameter = "id"
    id_form = re.compile(r"[1-9][0-9]{1,6}")
    redirect_host = "sona-systems.com"
    list_columns = ("survey_code",)

    def way_back(self) -> str:
        return _("You can cancel your sign-up in SONA.")

    def _credit(self) -> dict[str, str]:
        return dict(parse_qsl(urlsplit(self.recruitment.redirect_url).query))

    def redirect(self, worker_id: str) -> str:
        # SONA shows researchers the address with a placeholder for the code, which this replaces.
        query = urlencode({**self._credit(), "survey_code": worker_id})
        return urlsplit(self.recruitment.redirect_url)._replace(query=query).geturl()

    def faults(self) -> dict[str, str]:
        faults = super().faults()
        if "redirect_url" not in faults and not {"experiment_id", "credit_token"} <= self._credit().keys():
            faults["redirect_url"] = "Paste SONA's client-side completion URL, with its credit_token."
        return faults

    def entry_url(self) -> str:
        return f"{super().entry_url()}?{self.id_parameter}=%SURVEY_CODE%"

    def list_row(self, payment: Payment) -> tuple[object, ...]:
        return (payment.worker_id,)
