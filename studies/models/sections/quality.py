from django.db.models import BooleanField, FloatField, PositiveIntegerField

from studies.models.sections.base import Section, between


class QualitySettings(Section):
    BUILT_IN = ("catch_trials",)

    catch_trials = PositiveIntegerField(
        default=4, validators=between(0, 20), help_text="Very easy pairs hidden in each block, to check attention."
    )
    max_failed_catches = PositiveIntegerField(default=1, help_text="One failure flags; more than this excludes.")
    too_fast_ms = PositiveIntegerField(
        "too fast, ms", default=300, help_text="An answer quicker than this is too fast."
    )
    max_fast_share = FloatField(
        default=0.25,
        validators=between(0, 1),
        help_text="A sitting with a larger share of too-fast answers is excluded, and still paid.",
    )
    max_side_share = FloatField(
        default=0.9, validators=between(0.5, 1), help_text="Likewise, for choosing the same side."
    )
    max_skip_share = FloatField(default=0.5, validators=between(0, 1), help_text="Likewise, for skipping pairs.")
    max_away_seconds = PositiveIntegerField(default=60, help_text="More time away from the page flags.")
    exclude_away = BooleanField("exclude for time away", default=False)

    class Meta:
        abstract = True
