from datetime import timedelta

from django.db import models
from django.utils import timezone


class Heartbeat(models.Model):
    """When a kind of background work last ran, on any machine."""

    SWEEP, SCORING = "sweep", "scoring"

    name = models.CharField(max_length=20, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def beat(cls, name: str) -> None:
        cls.objects.update_or_create(name=name, defaults={"at": timezone.now()})

    @classmethod
    def heard(cls, name: str, within: timedelta) -> bool:
        return cls.objects.filter(name=name, at__gt=timezone.now() - within).exists()
