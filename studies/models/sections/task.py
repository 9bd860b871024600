from django.db.models import CharField, PositiveIntegerField, TextField

from studies.models.sections.base import Section, between

STANDARD = "Empty it to go back to the standard text."


class TaskSettings(Section):
    BUILT_IN = ("answers_per_pair", "block_size", "blocks_per_person", "practice_trials")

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
    contact = CharField(max_length=500, blank=True, help_text="Whom participants can write to, and how.")
    consent = TextField(blank=True, help_text=STANDARD)
    instructions = TextField(blank=True, help_text=STANDARD)
    debrief = TextField(blank=True, help_text=STANDARD)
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

    class Meta:
        abstract = True
