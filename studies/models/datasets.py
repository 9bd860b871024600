from pathlib import PureWindowsPath
from typing import Any

from django.db import models

from studies.models.teams import Team


class Dataset(models.Model):
    """Labelled photos, imported whole or not at all: no study can use one until it is `saved`."""

    class Measurement(models.TextChoices):
        MEASURED = "measured", "Measured, or taken from records"
        SELF_REPORTED = "self-reported", "Reported by the people pictured"

    team = models.ForeignKey(Team, models.PROTECT, related_name="datasets")
    name = models.CharField(max_length=200)
    trait = models.CharField(max_length=100, default="bmi")
    basis = models.TextField(
        "consent or licence basis", blank=True,
        help_text="What lets you show these photos to participants. A study cannot launch without it.",
    )  # fmt: skip
    measurement = models.CharField("the values were", max_length=15, choices=Measurement, blank=True)
    guardian_consent = models.BooleanField(
        "guardians consented for everyone under 18", default=False,
        help_text="Without it, anyone known to be under 18 is left out of pairs.",
    )  # fmt: skip
    group_columns = models.JSONField(default=list, editable=False)
    has_people = models.BooleanField(default=False, editable=False)
    has_split = models.BooleanField(default=False, editable=False)
    drawn = models.BooleanField(
        "the faces are drawn or generated, not photos of people", default=False,
        help_text="Every page and export then says so.",
    )  # fmt: skip
    fingerprint = models.CharField(max_length=64, blank=True, editable=False)
    options = models.JSONField(default=dict, editable=False, help_text="How its table was read.")
    upload = models.JSONField(default=dict, editable=False, help_text="The tables and columns to choose from.")
    summary = models.JSONField(default=dict, editable=False)
    saved = models.BooleanField(default=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.name} (drawn faces)" if self.drawn else self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.team_id = self.team_id or Team.of_command_line().pk
        super().save(*args, **kwargs)

    @property
    def default_group(self) -> str:
        """The column behind a study's categories unless it chooses one, or "" where there is none."""
        return "gender" if "gender" in self.group_columns else self.summary.get("default_group", "")

    @property
    def trait_label(self) -> str:
        return "BMI" if self.trait == "bmi" else self.trait


class LeftOut(models.Model):
    """A row of the table that is not in the dataset."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="left_out")
    row = models.PositiveIntegerField()
    item = models.TextField()
    person = models.TextField(blank=True, help_text="So that their erasure finds this row.")
    reason = models.TextField()

    def __str__(self) -> str:
        return f"row {self.row}: {self.reason}"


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
    minor = models.BooleanField(default=False, help_text="Known to be under 18.")
    pairable = models.BooleanField(default=True, help_text="Whether participants may be shown it.")
    digest = models.CharField(max_length=64, help_text="SHA-256 of the stored JPEG.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "item"], name="one_photo_per_item")]
        indexes = [models.Index(fields=["dataset", "digest"], name="photos_by_digest")]

    def __str__(self) -> str:
        return self.item

    @property
    def file_name(self) -> str:
        return PureWindowsPath(self.item).name


def picture_name(dataset_id: int, digest: str, crop: str = "whole") -> str:
    """Where the store keeps a photo as people and models see it under a crop."""
    return f"photos/{dataset_id}/{crop}/{digest}.jpg"
