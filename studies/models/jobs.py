from datetime import timedelta

from django.db import models
from django.db.models import Q
from django.utils import timezone

from studies.models.datasets import Dataset
from studies.models.leased import Leased
from studies.models.study import Study


class Job(Leased):
    """Long work that the admin asked for, on a dataset or on one of its studies."""

    class Kind(models.TextChoices):
        IMPORT = "import", "Reading the table and photos"
        CAPACITY = "capacity", "Checking which cells the data can fill"
        PLAN = "plan", "Working out precision and power"
        PREPARE = "prepare", "Building the pairs"
        REOPEN = "reopen", "Dropping the pairs"
        SCORE = "score", "Sharing out the scoring"
        REHEARSE = "rehearse", "Rehearsing with simulated participants"
        REPORT = "report", "Writing the report"
        DELETE = "delete", "Deleting"

    LEASE = timedelta(seconds=90)  # Its own long transaction can hold up a renewal.
    MAX_DEATHS = 3
    MAX_FAILURES = 1

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="jobs")
    study = models.ForeignKey(Study, models.CASCADE, null=True, related_name="jobs")
    kind = models.CharField(max_length=10, choices=Kind)
    options = models.JSONField(default=dict)
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    result = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["free_at"], condition=Q(state="open"), name="open_jobs")]

    def __str__(self) -> str:
        return self.get_kind_display()

    @property
    def unattended(self) -> bool:
        return self.attempts == 0 and timezone.now() - self.created_at > timedelta(seconds=15)
