from django.db import models

from studies.models.datasets import Photo
from studies.models.study import Study


class Contestant(models.Model):
    """A model entered in a study."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="contestants")
    name = models.CharField(max_length=100)
    recipe = models.CharField(max_length=200, default="default")
    primary = models.BooleanField(default=False)
    exploratory = models.BooleanField(default=False, editable=False)
    provenance = models.JSONField(default=dict, editable=False)

    def __str__(self) -> str:
        return self.name


class Prediction(models.Model):
    contestant = models.ForeignKey(Contestant, models.CASCADE, related_name="predictions")
    photo = models.ForeignKey(Photo, models.CASCADE, related_name="+")
    for_audit = models.BooleanField(default=False, help_text="From the audit's own folds.")
    value = models.FloatField()

    def __str__(self) -> str:
        return f"{self.value:g}"
