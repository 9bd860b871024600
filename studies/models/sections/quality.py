import secrets

from django.db.models import BooleanField, CharField, FloatField, PositiveIntegerField, TextChoices

from studies.models.sections.base import Section, between


def new_secret() -> str:
    return secrets.token_hex(16)


class QualitySettings(Section):
    class CatchKind(TextChoices):
        SHAPES = "shapes", "A star and a circle"
        FACES = "faces", "Very easy pairs of faces"

    BUILT_IN = ("catch_trials", "catch_kind")
    # The settings that a study under the earlier rules never chose.
    ADDED = ("catch_kind", "motion_check", "exclude_automated", "min_judged_share")

    secret = CharField(max_length=32, default=new_secret, editable=False, help_text="Sides and orders come from it.")
    earlier_rules = BooleanField(
        default=False, editable=False, help_text="It launched before the server checked deliveries and identity."
    )

    catch_trials = PositiveIntegerField(
        default=7, validators=between(0, 20), help_text="Very easy trials hidden in each block, to check attention."
    )
    catch_kind = CharField(
        max_length=6,
        choices=CatchKind,
        default=CatchKind.SHAPES,
        help_text="Faces take people from the ends of the range, and honest participants miss some.",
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
    min_judged_share = FloatField(
        default=0.5,
        validators=between(0, 1),
        help_text="A sitting that judged a smaller share of its pairs is excluded.",
    )
    motion_check = BooleanField(
        default=True,
        help_text="Moving dots after the last pair, which a screenshot cannot read. A supervised lab may do without.",
    )
    exclude_automated = BooleanField(
        "exclude automated browsers", default=True, help_text="Those that say so, or whose presses a script made."
    )

    class Meta:
        abstract = True

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in cls._meta.fields if field.editable]
