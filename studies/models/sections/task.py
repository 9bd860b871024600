from collections.abc import Mapping
from contextlib import AbstractContextManager

from django.core.exceptions import ValidationError
from django.db.models import BooleanField, CharField, JSONField, PositiveIntegerField, TextChoices, TextField
from django.utils.translation import gettext as _

from studies.languages import catalogues, voices
from studies.models.sections.base import Section, between

STANDARD = "Empty it to go back to the standard text."


class TaskSettings(Section):
    BUILT_IN = ("answers_per_pair", "block_size", "blocks_per_person", "practice_trials")

    class Devices(TextChoices):
        ANY = "any", "Any device"
        COMPUTER = "computer", "Computers only"
        NO_PHONE = "no-phone", "Computers and tablets"
        PHONE = "phone", "Phones only"

    language = CharField(
        max_length=20, default="en", validators=[catalogues.validate_language],
        help_text="Of all that participants read: en, or the model-translated de, es, fr or ja. "
        "Any other, such as pt-BR, needs a wording file.",
    )  # fmt: skip
    question = CharField(max_length=300, blank=True, help_text=STANDARD)
    answers_per_pair = PositiveIntegerField(
        default=3, validators=between(1, 100), help_text="Each from a different person."
    )
    block_size = PositiveIntegerField(
        "pairs per block",
        default=30,
        validators=between(1, 500),
        help_text="A block is what one participant answers at one sitting.",
    )
    blocks_per_person = PositiveIntegerField(default=1, validators=between(1, 1000))
    practice_trials = PositiveIntegerField(
        default=3, validators=between(0, 20), help_text="Easy pairs at the start, with the right answer shown."
    )
    exposure_ms = PositiveIntegerField(
        "exposure limit, ms", default=0, help_text="Photos are hidden after this long. 0 leaves them up."
    )
    mask = BooleanField(default=False, help_text="After a limited exposure, cover the photos briefly with noise.")
    devices = CharField(max_length=10, choices=Devices, default=Devices.ANY, help_text="Checked before consent.")
    least_photo_px = PositiveIntegerField(
        "least photo size, px", default=0, validators=between(0, 760),
        help_text="Checked before consent and each pair. A phone gives about 180 upright and 280 on its side.",
    )  # fmt: skip
    contact = CharField(max_length=500, blank=True, help_text="Whom participants can write to, and how.")
    consent = TextField(blank=True, help_text=STANDARD)
    instructions = TextField(blank=True, help_text=STANDARD)
    debrief = TextField(blank=True, help_text=STANDARD)
    about_you = TextField(
        "questions about the participant", blank=True,
        help_text="One a line, all optional. List any choices after it: Your gender | woman | man | another",
    )  # fmt: skip
    wording = TextField(
        blank=True, validators=[catalogues.validate_wording],
        help_text="A wording file, which replaces any words on any screen, or adds a language.",
    )  # fmt: skip
    launched_wording = JSONField(default=dict, editable=False, help_text="Pairlab's translation, as it was at launch.")
    lease_minutes = PositiveIntegerField(
        default=10,
        validators=between(1, 1440),
        help_text="An idle participant's seat is offered again after this.",
    )
    sittings_per_address = PositiveIntegerField(
        default=250, validators=between(1, 100_000),
        help_text="Unfinished or excluded sittings that one network address may start in an hour on a link.",
    )  # fmt: skip

    class Meta:
        abstract = True

    def clean(self) -> None:
        if fault := self.wording_fault():
            raise ValidationError(fault)

    def wording_fault(self) -> str:
        """Why participants would meet English in a study that is not in English, if they would."""
        missing = catalogues.untranslated(self.language, self.wording)
        if not missing:
            return ""
        return (
            f"Pairlab has no wording in “{self.language}”, so a wording file must give all of it. "
            f"Entries still empty: {len(missing)}, starting with “{missing[0]}”."
        )

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in cls._meta.fields if field.editable]

    @property
    def messages(self) -> Mapping[str, str]:
        """What stands in for Pairlab's English."""
        return {**catalogues.shipped(self.language), **self.launched_wording, **catalogues.messages_in(self.wording)}

    def speaking(self, *, html: bool = False) -> AbstractContextManager[None]:
        """Within this, gettext gives the study's words."""
        return voices.speaking(self.language, self.messages, html=html)

    @property
    def asked_question(self) -> str:
        """What people, and any model that answers pairs, are asked."""
        trait = self.dataset.trait.lower()  # type: ignore[attr-defined]
        with self.speaking():
            usual = {"bmi": _("Which person is more overweight?"), "age": _("Which person is older?")}
            return self.question or usual.get(trait) or _("Which person has the higher %(trait)s?") % {"trait": trait}
