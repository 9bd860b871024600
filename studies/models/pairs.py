from django.db import models

from studies.models.datasets import Photo
from studies.models.study import Study


class Allocation(models.Model):
    """A photo's fold in a study. The model for fold k trains on every other fold and predicts fold k."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="allocations")
    photo = models.ForeignKey(Photo, models.CASCADE, related_name="allocations")
    fold = models.SmallIntegerField()
    audit_fold = models.SmallIntegerField(
        null=True,
        help_text="Set where the test rows hold too few of a group, so the audit cross-fits all rows.",
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "photo"], name="one_fold_per_photo")]

    def __str__(self) -> str:
        return f"fold {self.fold}"


class Pair(models.Model):
    """Two photos, in no order. Only scored pairs have a category and a bin."""

    class Kind(models.TextChoices):
        SCORED = "scored"
        AUDIT = "audit"
        CATCH = "catch"
        PRACTICE = "practice"
        RETIRED = "retired"

    study = models.ForeignKey(Study, models.CASCADE, related_name="pairs")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.SCORED)
    number = models.PositiveIntegerField()
    category = models.TextField(blank=True)
    bin_low = models.FloatField(null=True)
    bin_high = models.FloatField(null=True)
    photo_a = models.ForeignKey(Photo, models.CASCADE, related_name="+")
    photo_b = models.ForeignKey(Photo, models.CASCADE, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "kind", "number"], name="one_pair_per_number")]

    def __str__(self) -> str:
        return f"{self.kind} pair {self.number}"
