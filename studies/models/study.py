import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import BooleanField, CharField, FloatField, PositiveIntegerField, TextField

from studies.design.bins import PAPER_BINS, Bins
from studies.errors import Refusal
from studies.models.datasets import Dataset


def new_key() -> str:
    return secrets.token_urlsafe(12)


def between(low: float, high: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


def validate_bins(text: str) -> None:
    try:
        Bins.parse(text)
    except Refusal as refusal:
        raise ValidationError(str(refusal)) from refusal


class Study(models.Model):
    class State(models.TextChoices):
        DRAFT = "draft"
        READY = "ready"
        COLLECTING = "collecting"
        PAUSED = "paused"
        CLOSED = "closed"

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

    # The fields under each heading of a study file, which the admin groups the same way.
    SECTIONS = {
        "pairs": ["group", "labels", "bins", "per_cell", "seed", "split", "crop"],
        "task": [
            "question", "answers_per_pair", "block_size", "blocks_per_person", "practice_trials",
            "exposure_ms", "contact", "consent", "instructions", "debrief", "about_you",
            "lease_minutes", "sittings_per_address",
        ],
        "quality": [
            "catch_trials", "max_failed_catches", "too_fast_ms", "max_fast_share", "max_side_share",
            "max_skip_share", "max_away_seconds", "exclude_away",
        ],
        "analysis": ["margin", "audit_group", "audit_pairs", "audit_people"],
        "ethics": ["approval", "board_contact", "credit"],
    }  # fmt: skip

    name = CharField(max_length=200)
    dataset = models.ForeignKey(Dataset, models.PROTECT, related_name="studies")
    state = CharField(max_length=10, choices=State, default=State.DRAFT, editable=False)
    simulated = BooleanField(default=False, editable=False)
    rehearses = models.ForeignKey("self", models.SET_NULL, null=True, editable=False, related_name="rehearsals")
    pilot_of = models.ForeignKey("self", models.SET_NULL, null=True, editable=False, related_name="pilots")
    pilot_blocks = PositiveIntegerField(default=0, editable=False, help_text="Above 0, this is a pilot.")
    ids_kept_until = models.DateField(null=True, editable=False, help_text="As the consent page promises.")
    key = CharField(max_length=32, default=new_key, unique=True, editable=False)
    out_dir = TextField(blank=True, editable=False)
    out_files = models.JSONField(default=list, editable=False, help_text="What `pairlab run` wrote there.")
    run_settings = models.JSONField(default=dict, editable=False)
    declined = PositiveIntegerField(default=0, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    launched_at = models.DateTimeField(null=True, editable=False)
    closed_at = models.DateTimeField(null=True, editable=False)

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
    seed = PositiveIntegerField(default=0)
    split = CharField(max_length=20, choices=Split, default=Split.ACROSS_PEOPLE)
    crop = CharField(max_length=20, choices=Crop, default=Crop.WHOLE)

    question = CharField(max_length=300, blank=True, help_text="Empty asks the usual question for the trait.")
    answers_per_pair = PositiveIntegerField(default=3, validators=between(1, 100))
    block_size = PositiveIntegerField("pairs per block", default=30, validators=between(1, 500))
    blocks_per_person = PositiveIntegerField(default=1, validators=between(1, 1000))
    practice_trials = PositiveIntegerField(default=3, validators=between(0, 20))
    exposure_ms = PositiveIntegerField(
        "exposure limit, ms", default=0, help_text="Photos are hidden after this long. 0 leaves them up."
    )
    contact = CharField(max_length=500, blank=True, help_text="Whom participants can write to, and how.")
    consent = TextField(blank=True, help_text="Empty uses the standard text.")
    instructions = TextField(blank=True, help_text="Empty uses the standard text.")
    debrief = TextField(blank=True, help_text="Empty uses the standard text.")
    about_you = TextField(
        "questions about the participant", blank=True,
        help_text="One a line, all optional. List any choices after it: Your gender | woman | man | another",
    )  # fmt: skip
    lease_minutes = PositiveIntegerField(
        default=10,
        validators=between(1, 1440),
        help_text="An idle participant's seat is offered again after this.",
    )
    sittings_per_address = PositiveIntegerField(
        default=250, validators=between(1, 100_000),
        help_text="Unfinished or excluded sittings that one network address may start in an hour on a link.",
    )  # fmt: skip

    catch_trials = PositiveIntegerField(default=4, validators=between(0, 20))
    max_failed_catches = PositiveIntegerField(default=1, help_text="One failure flags; more than this excludes.")
    too_fast_ms = PositiveIntegerField("too fast, ms", default=300)
    max_fast_share = FloatField(default=0.25, validators=between(0, 1), help_text="Of answers; more excludes.")
    max_side_share = FloatField(default=0.9, validators=between(0.5, 1), help_text="Of answers; more excludes.")
    max_skip_share = FloatField(default=0.5, validators=between(0, 1), help_text="Of pairs; more excludes.")
    max_away_seconds = PositiveIntegerField(default=60, help_text="More time away from the page flags.")
    exclude_away = BooleanField("exclude for time away", default=False)

    margin = FloatField(
        "equivalence margin, points", default=5, validators=between(0.1, 50),
        help_text="A model this close to an individual person counts as equivalent.",
    )  # fmt: skip
    audit_group = CharField(max_length=100, blank=True, help_text="A column to audit for bias. Empty for none.")
    audit_pairs = PositiveIntegerField(default=2000, validators=between(2, 100_000))
    audit_people = BooleanField("put the audit's pairs to people too", default=False)

    approval = CharField(
        "ethics approval", max_length=300, blank=True,
        help_text="The board and its number for this study. The consent page shows it.",
    )  # fmt: skip
    board_contact = CharField(
        max_length=500, blank=True, help_text="Whom participants can complain to, outside the research team."
    )
    credit = CharField(
        "reward other than money", max_length=200, blank=True, help_text="Such as “half an hour of course credit”."
    )

    class Meta:
        verbose_name_plural = "studies"

    def __str__(self) -> str:
        return f"{self.name} (simulated)" if self.simulated else self.name

    @property
    def launched(self) -> bool:
        return self.launched_at is not None

    @property
    def group_column(self) -> str:
        """The column behind the categories, or "" where there is only `all`."""
        named = self.group.strip().lower()
        if not named:
            return "gender" if "gender" in self.dataset.group_columns else ""
        return "" if named == "none" else named

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for names in self.SECTIONS.values() for name in names}

    def move(self, to: State, **changes: object) -> bool:
        """Change state if the move is legal from the stored state, and say whether it was."""
        moved = Study.objects.filter(pk=self.pk, state__in=REACHED_FROM[to]).update(state=to, **changes)
        self.refresh_from_db()
        return bool(moved)


REACHED_FROM = {
    Study.State.DRAFT: [Study.State.READY],
    Study.State.READY: [Study.State.DRAFT],
    Study.State.COLLECTING: [Study.State.READY, Study.State.PAUSED],
    Study.State.PAUSED: [Study.State.COLLECTING],
    Study.State.CLOSED: [Study.State.COLLECTING, Study.State.PAUSED],
}
