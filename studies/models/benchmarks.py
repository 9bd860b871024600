from django.db import models

from studies.models.datasets import Dataset
from studies.models.scoring import Entrant


class Benchmark(models.Model):
    """Networks tested on a categorical column. Nothing here, or in `Classifier`, refers to a photo or a study."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="benchmarks", help_text="Its first source.")
    name = models.CharField(max_length=200)
    sources = models.JSONField(help_text="The id, name and column of each dataset.")
    mapping = models.JSONField(default=dict, help_text="The class of each label. Empty keeps the labels.")
    split = models.CharField(max_length=20)
    seed = models.PositiveIntegerField(default=0)
    drawn = models.BooleanField(default=False)
    fingerprint = models.CharField(max_length=64, blank=True, help_text="Of the file and data that it was run from.")
    counts = models.JSONField(default=dict, help_text="Its classes, and how many photos were used and left out.")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.name} (drawn faces)" if self.drawn else self.name


class Classifier(Entrant):
    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="classifiers")
    totals = models.JSONField(null=True, help_text="The confusion matrix, learning curves and the like, once tested.")

    class Meta:
        ordering = ["pk"]
