from django.db.models import CharField

from studies.models.sections.base import Section


class EthicsSettings(Section):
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
        abstract = True
