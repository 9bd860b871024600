from urllib.parse import urlsplit

from django.db import models
from django.db.models import PositiveIntegerField

from studies.models.datasets import Dataset
from studies.models.sections.base import between


class Endpoint(models.Model):
    """A model behind a server that speaks OpenAI's chat protocol. Consent is given for its address and model, so
    neither ever changes."""

    name = models.SlugField(max_length=60, unique=True, help_text="Studies enter it as api:NAME.")
    url = models.CharField("address", max_length=300, help_text="As far as /v1, such as http://127.0.0.1:11434/v1.")
    model = models.CharField(max_length=200, help_text="As the server names it.")
    sealed = models.TextField(editable=False, help_text="The key, encrypted.")
    concurrency = PositiveIntegerField("requests at once", default=16, validators=between(1, 256))
    per_minute = PositiveIntegerField("requests a minute", default=0, help_text="0 is no limit.")
    max_requests = PositiveIntegerField("requests in all", default=0, help_text="Over every study. 0 is no limit.")
    options = models.JSONField(
        default=dict, blank=True,
        help_text='Added to each request, as JSON. null leaves one out: {"max_tokens": null, "seed": 1}.',
    )  # fmt: skip
    requests_sent = PositiveIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return f"{self.model} at {urlsplit(self.url).netloc}"


class SharingConsent(models.Model):
    """A dataset's owner's word that its consent covers showing the photos to an outside model."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="sharing_consents")
    endpoint = models.ForeignKey(
        Endpoint, models.CASCADE, null=True, related_name="consents", help_text="Empty for an export of trials."
    )
    statement = models.TextField()
    recorded_by = models.CharField(max_length=150, blank=True, help_text="Empty for the command line.")
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "endpoint"], name="one_consent_per_endpoint")]

    def __str__(self) -> str:
        return self.statement
