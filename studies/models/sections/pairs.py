from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import CharField, PositiveIntegerField

from studies.design.bins import PAPER_BINS, Bins
from studies.errors import Refusal
from studies.models.sections.base import Section, between


def validate_bins(text: str) -> None:
    try:
        Bins.parse(text)
    except Refusal as refusal:
        raise ValidationError(str(refusal)) from refusal


class PairSettings(Section):
    class Split(models.TextChoices):
        ACROSS_PEOPLE = "across-people", "Across people: the table's split, or cross-fitting if it has none"
        WITHIN_PERSON = "within-person", "Within person: the model trains on a test person's other photos"
        CROSS_FIT = "cross-fit", "Cross-fit over all rows, whatever the table's split"

    class Crop(models.TextChoices):
        WHOLE = "whole", "The photo as supplied"
        FACE = "face", "The face, detected and aligned"
        EYES_BARRED = "eyes-barred", "The aligned face, with a bar over the eyes"
        MID_FACE = "mid-face", "The eyes and nose alone"
        MID_FACE_LANDMARKS = "mid-face-landmarks", "The eyes and nose alone, with their landmarks drawn"

    BUILT_IN = ("group", "labels", "bins", "per_cell", "seed", "split", "crop", "match", "file")

    group = CharField(
        "group column", max_length=100, blank=True,
        help_text="Its labels make the categories. Empty means gender, if the dataset has it; “none” pools all.",
    )  # fmt: skip
    labels = CharField(
        "labels to pair", max_length=500, blank=True,
        help_text="Such as “female, male”, where other groups are too small to fill their cells. Empty pairs all.",
    )  # fmt: skip
    bins = CharField(
        max_length=1000, default=PAPER_BINS, validators=[validate_bins],
        help_text="Gaps between the two values: LOW:HIGH:STEP, or edges such as 0,2,5,10.",
    )  # fmt: skip
    per_cell = PositiveIntegerField("pairs per category and bin", default=20, validators=between(1, 100_000))
    seed = PositiveIntegerField(default=0, help_text="Another number draws other pairs.")
    split = CharField(
        max_length=20,
        choices=Split,
        default=Split.ACROSS_PEOPLE,
        help_text="Which photos the model learns from, and which it is tested on.",
    )
    match = CharField(
        "hold equal within a pair", max_length=300, blank=True,
        help_text="Columns such as “expression”: both photos of a pair then have the same label. Empty for none.",
    )  # fmt: skip
    file = CharField(
        "own pairs", max_length=300, blank=True,
        help_text="A list of pairs that you brought, to use in place of drawn ones.",
    )  # fmt: skip
    crop = CharField(
        max_length=20, choices=Crop, default=Crop.WHOLE, help_text="People and models see the same picture."
    )

    class Meta:
        abstract = True
