from datetime import timedelta
from typing import ClassVar

from django.db import models
from django.db.models import Q
from django.utils import timezone


class Leased(models.Model):
    """Work that one worker at a time holds on a lease. If the worker dies, the lease lapses and another takes it."""

    class State(models.TextChoices):
        OPEN = "open"
        DONE = "done"
        FAILED = "failed"

    LEASE: ClassVar[timedelta]
    MAX_DEATHS: ClassVar[int]
    MAX_FAILURES: ClassVar[int]

    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    attempts = models.PositiveIntegerField(default=0)
    unanswered = models.PositiveSmallIntegerField(default=0, help_text="Attempts whose worker never reported.")
    failures = models.PositiveSmallIntegerField(default=0, help_text="Attempts that ended in an error.")
    free_at = models.DateTimeField(default=timezone.now, help_text="When its worker's lease ends.")
    error = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def open(self) -> bool:
        return self.state == self.State.OPEN

    @classmethod
    def in_hand(cls) -> Q:
        """Selects the work that a worker holds now."""
        return Q(state=cls.State.OPEN, free_at__gt=timezone.now())

    @classmethod
    def free(cls) -> Q:
        """Selects the work that waits for a worker."""
        return Q(state=cls.State.OPEN, free_at__lte=timezone.now())
