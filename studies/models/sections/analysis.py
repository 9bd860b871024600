from django.db.models import BooleanField, CharField, FloatField, PositiveIntegerField

from studies.models.sections.base import Section, between


class AnalysisSettings(Section):
    BUILT_IN = ("audit_group", "audit_pairs", "audit_people")

    margin = FloatField(
        "equivalence margin, points", default=5, validators=between(0.1, 50),
        help_text="A model this close to an individual person counts as equivalent.",
    )  # fmt: skip
    audit_group = CharField(max_length=100, blank=True, help_text="A column to audit for bias. Empty for none.")
    audit_pairs = PositiveIntegerField(
        default=2000, validators=between(2, 100_000), help_text="Pairs of close values across the audit's groups."
    )
    audit_people = BooleanField("put the audit's pairs to people too", default=False)

    class Meta:
        abstract = True
