"""The operator's endpoints, and the consent and limits under which photos leave the site."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.db import transaction
from django.db.models import F, Q

from inference.answering.remote import Server
from studies.errors import Refusal
from studies.models import Action, Contestant, Dataset, Endpoint, SharingConsent, Study, Team
from studies.models.sealing import seal, unseal
from studies.phrases import counted
from studies.scoring import crops, trials

SET_BY_PAIRLAB = {"model", "messages", "stream"}


class EndpointForm(forms.ModelForm):
    key = forms.CharField(
        required=False, max_length=2000, widget=forms.PasswordInput(attrs={"autocomplete": "off"}),
        help_text="It is stored encrypted, and never shown again. Empty keeps the one that is stored.",
    )  # fmt: skip
    field_order = ["name", "url", "model", "key"]

    class Meta:
        model = Endpoint
        fields = ["name", "url", "model", "concurrency", "per_minute", "max_requests", "options"]
        widgets = {"options": forms.Textarea(attrs={"rows": 2})}

    def clean_name(self) -> str:
        return self.cleaned_data["name"].lower()

    def clean_url(self) -> str:
        url = self.cleaned_data["url"].rstrip("/").removesuffix("/chat/completions")
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and " " not in url
        except ValueError:
            usable = False
        if not usable or parts.username or parts.query or parts.fragment:
            raise forms.ValidationError("Give a plain address that begins with https:// or http://, with no key in it.")
        return url

    def clean_key(self) -> str:
        key = self.cleaned_data["key"]
        if not (key.isascii() and key.isprintable()):
            raise forms.ValidationError("The key holds characters that no key has. Paste it again.")
        return key

    def clean_options(self) -> dict[str, Any]:
        options = self.cleaned_data["options"] or {}
        if not isinstance(options, dict) or SET_BY_PAIRLAB & set(options):
            raise forms.ValidationError("Give a JSON object, without model, messages or stream.")
        return options

    def clean(self) -> None:
        stored = self.instance
        for name in ("name", "url", "model") if stored.pk else ():
            if self.cleaned_data.get(name, getattr(stored, name)) != getattr(stored, name):
                self.add_error(name, "This cannot change, since consent is recorded for it. Add another endpoint.")


@transaction.atomic
def save(form: EndpointForm, user: Any = None) -> Endpoint:
    _require_operator(user)
    endpoint = form.save(commit=False)
    if form.cleaned_data["key"] or not endpoint.pk:
        endpoint.sealed = seal(form.cleaned_data["key"])
    endpoint.save(update_fields=[*form.Meta.fields, "sealed"] if endpoint.pk else None)
    Action.log("credentials", Team.of_command_line(), f"Saved the endpoint {endpoint.name}: {endpoint}", user)
    return endpoint


@transaction.atomic
def remove(endpoint: Endpoint, user: Any = None) -> None:
    """Its consents go with it, so nothing more is sent. Answers stay."""
    _require_operator(user)
    Action.log("credentials", Team.of_command_line(), f"Removed the endpoint {endpoint.name}: {endpoint}", user)
    endpoint.delete()


def _require_operator(user: Any) -> None:
    """With no user it is the command line, which is the operator's."""
    if user and not user.is_superuser:
        raise Refusal("Only the site's operator can change its endpoints.")


def named(name: str) -> Endpoint:
    if endpoint := Endpoint.objects.filter(name=name.lower()).first():
        return endpoint
    others = ", ".join(Endpoint.objects.values_list("name", flat=True)) or "none"
    raise Refusal(
        f"This site has no endpoint “{name}”. It has: {others}. Its operator adds them, in the admin or with the "
        "command “pairlab endpoint”."
    )


def server_of(endpoint: Endpoint) -> Server:
    (key,) = unseal(endpoint.sealed, f"the endpoint “{endpoint.name}”")
    return Server(endpoint.url, endpoint.model, key, endpoint.concurrency, endpoint.per_minute, endpoint.options)


def facts(endpoint: Endpoint) -> dict[str, str]:
    """What must be the same for two replies to be one model's."""
    decoding = Server(endpoint.url, endpoint.model, options=endpoint.options).decoding
    return {"endpoint": str(endpoint), "decoding": json.dumps(decoding, sort_keys=True)}


def consent_for(dataset: Dataset, endpoint: Endpoint) -> SharingConsent | None:
    return dataset.sharing_consents.filter(endpoint=endpoint).first()


@transaction.atomic
def record_consent(dataset: Dataset, endpoint: Endpoint | None, statement: str, user: Any = None) -> None:
    """With no endpoint, it is for an export of trials."""
    if not (statement := " ".join(statement.split())):
        raise Refusal("Say what in the dataset's consent or licence covers showing its photos to an outside model.")
    recorded_by = user.get_username() if user else ""
    if endpoint:
        dataset.sharing_consents.filter(endpoint=endpoint).delete()
    dataset.sharing_consents.get_or_create(endpoint=endpoint, statement=statement, recorded_by=recorded_by)
    Action.log("consent", dataset, f"Its consent covers {endpoint or 'an export of trials'}: {statement}", user)


@transaction.atomic
def withdraw_consent(dataset: Dataset, endpoint: Endpoint, user: Any = None) -> None:
    if dataset.sharing_consents.filter(endpoint=endpoint).delete()[0]:
        Action.log("consent", dataset, f"Its photos no longer go to {endpoint}.", user)


@transaction.atomic
def spend_request(contestant: Contestant, endpoint: Endpoint) -> bool:
    """Count one request before it is sent, or say that it may not be."""
    allowed = Contestant.objects.filter(pk=contestant.pk, requests_left__gt=0)
    under_cap = Endpoint.objects.filter(Q(max_requests=0) | Q(requests_sent__lt=F("max_requests")), pk=endpoint.pk)
    if (
        consent_for(contestant.study.dataset, endpoint)
        and allowed.update(requests_left=F("requests_left") - 1, requests_sent=F("requests_sent") + 1)
        and under_cap.update(requests_sent=F("requests_sent") + 1)
    ):
        return True
    transaction.set_rollback(True)
    return False


def export_trials(study: Study, folder: Path, statement: str, user: Any = None) -> int:
    """Write the exact trials and pictures, for a model that is run elsewhere. Returns how many trials."""
    if not study.pairs.exists() or study.pilot_blocks:
        raise Refusal("Trials come from a main study whose pairs are built.")
    crops.require_all(study)
    record_consent(study.dataset, None, statement, user)
    return trials.write_trials(study, folder)


def disclosures(study: Study) -> list[str]:
    """For an ethics board: each way in which the photos go to an outside model."""
    sentences = []
    asked = study.contestants.filter(recipe__startswith="api:")
    requests = len({showing.trial for showing in trials.showings(study)}) if asked else 0
    for contestant in asked:
        endpoint = Endpoint.objects.filter(name=contestant.asked_name).first()
        receiver = endpoint or contestant.provenance.get("endpoint") or f"the endpoint “{contestant.asked_name}”"
        amount = f", in {counted(requests, 'request')} of two pictures each" if requests else ""
        consent = consent_for(study.dataset, endpoint) if endpoint else None
        unrecorded = "No more are sent" if contestant.requests_sent else "None is sent"
        basis = (
            _worded(consent)
            if consent
            else f"{unrecorded} until the dataset's owner records that its consent covers this."
        )
        sentences.append(
            f"The paired photos go to an outside model, {receiver}{amount}, with no name or label. {basis}"
        )
    for consent in study.dataset.sharing_consents.filter(endpoint=None):
        sentences.append(f"Photos of this dataset were exported for a model that is run elsewhere. {_worded(consent)}")
    return sentences


def _worded(consent: SharingConsent) -> str:
    who = f"The dataset's owner ({consent.recorded_by})" if consent.recorded_by else "The dataset's owner"
    return f"{who} recorded on {consent.at:%Y-%m-%d} that its consent covers this: “{consent.statement}”"
