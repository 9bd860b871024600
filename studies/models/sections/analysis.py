from django.db.models import BooleanField, CharField, FloatField, PositiveIntegerField, TextChoices

from studies.models.sections.base import Section, between


class AnalysisSettings(Section):
    class Refusals(TextChoices):
        HALF = "half", "Half right, as a guess would be"
        WRONG = "wrong", "Wrong"
        LEFT_OUT = "left-out", "Left out of that model's figures"

    BUILT_IN = ("audit_group", "audit_pairs", "audit_people")

    primary_contrast = CharField(
        max_length=300, blank=True,
        help_text="The one comparison that leads the report: people-model, models, conditions, interaction or "
        "participants. Names may follow, as in “conditions: whole, mid-face”. Empty is the first that applies.",
    )  # fmt: skip
    participants_by = CharField(
        "compare participants by", max_length=300, blank=True,
        help_text="One of the “about you” questions that has choices, as it is worded there. Empty for none.",
    )  # fmt: skip
    refusals = CharField(
        max_length=10, choices=Refusals, default=Refusals.HALF,
        help_text="How a refusal or an unreadable reply counts, from a model that answers pairs.",
    )  # fmt: skip
    margin = FloatField(
        "equivalence margin, points", default=5, validators=between(0.1, 50),
        help_text="Two accuracies this close count as equivalent.",
    )  # fmt: skip
    audit_group = CharField(max_length=100, blank=True, help_text="A column to audit for bias. Empty for none.")
    audit_pairs = PositiveIntegerField(
        default=2000, validators=between(2, 100_000), help_text="Pairs of close values across the audit's groups."
    )
    audit_people = BooleanField("put the audit's pairs to people too", default=False)

    class Meta:
        abstract = True
