from django.db import models


class Dataset(models.Model):
    """Labelled photos, imported whole or not at all."""

    name = models.CharField(max_length=200)
    trait = models.CharField(max_length=100, default="bmi")
    basis = models.TextField("consent or licence basis", blank=True)
    group_columns = models.JSONField(default=list, editable=False)
    has_people = models.BooleanField(default=False, editable=False)
    has_split = models.BooleanField(default=False, editable=False)
    drawn = models.BooleanField("drawn faces", default=False, editable=False)
    fingerprint = models.CharField(max_length=64, blank=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Photo(models.Model):
    class Split(models.TextChoices):
        TRAIN = "train"
        TEST = "test"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="photos")
    item = models.TextField(help_text="As the table names it.")
    person = models.TextField(help_text="The item itself, where the table has no person column.")
    value = models.FloatField()
    split = models.CharField(max_length=5, choices=Split, blank=True)
    groups = models.JSONField(default=dict)
    pairable = models.BooleanField(default=True, help_text="Whether participants may be shown it.")
    digest = models.CharField(max_length=64, help_text="SHA-256 of the stored JPEG.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "item"], name="one_photo_per_item")]

    def __str__(self) -> str:
        return self.item


def picture_name(dataset_id: int, digest: str, crop: str = "whole") -> str:
    """Where the store keeps a photo as people and models see it under a crop."""
    return f"photos/{dataset_id}/{crop}/{digest}.jpg"
