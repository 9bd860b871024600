import secrets

from django.db import models
from django.db.models import Q

from studies.models.moves import Moving
from studies.models.pairs import Pair
from studies.models.recruiting import Recruitment
from studies.models.sections.quality import new_secret
from studies.models.study import Study

OPEN_SEAT = Q(winner=None, retired=False)
IMPOSSIBLE = "impossible"


def new_pay_code() -> str:
    return secrets.token_hex(5).upper()


class Seat(models.Model):
    """One wanted answer to each pair of a block, in one condition."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="seats", db_index=False)
    block = models.PositiveIntegerField()
    condition = models.PositiveSmallIntegerField(default=0, help_text="Its place among the study's conditions.")
    number = models.PositiveIntegerField(help_text="Within its block. Odd seats mirror the sides of even ones.")
    makeup_round = models.PositiveSmallIntegerField(default=0, help_text="Above 0, only a newcomer may take it.")
    free_at = models.DateTimeField(help_text="When its lease ends.")
    firm = models.BooleanField(default=True, help_text="If not, its lease gives way once no other seat is free.")
    winner = models.OneToOneField("Sitting", models.SET_NULL, null=True, related_name="won_seat")
    retired = models.BooleanField(default=False, help_text="Never offered again: a make-up round covers it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "block", "condition", "number"], name="one_seat_per_number")
        ]
        indexes = [models.Index(fields=["study", "free_at", "id"], condition=OPEN_SEAT, name="open_seats")]

    def __str__(self) -> str:
        return f"block {self.block}, seat {self.number}"


class Trial(models.Model):
    """A pair at its place in a seat's running order. A catch trial with no pair in use shows two shapes."""

    seat = models.ForeignKey(Seat, models.CASCADE, related_name="trials", db_index=False)
    position = models.PositiveSmallIntegerField()
    pair = models.ForeignKey(Pair, models.SET_NULL, null=True, related_name="trials")
    void = models.BooleanField(db_default=False, help_text="Its pair was retired or erased. It only holds its place.")
    a_on_left = models.BooleanField()
    catch_answer = models.CharField(max_length=5, blank=True, help_text="The right side, on a catch trial.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["seat", "position"], name="one_trial_per_position")]

    def __str__(self) -> str:
        return f"trial {self.position}"


class Participant(models.Model):
    """One person in one study. Exports name them by number, never by `worker_id`."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="participants", db_index=False)
    worker_id = models.CharField(max_length=128, help_text="The route's id for them.")
    described = models.BooleanField(db_default=False, help_text="Has been through the questions about them.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "worker_id"], name="one_participant_per_id")]

    def __str__(self) -> str:
        return f"participant {self.pk}"


class Decline(models.Model):
    """Someone said no. It counts them once, and stops a consent of theirs that was still on its way."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="declines", db_index=False)
    mark = models.CharField(max_length=32, help_text="A keyed hash of their id.")
    entry_issued = models.BigIntegerField(help_text="Entries up to this one can no longer consent.")
    counted = models.BooleanField(help_text="Saying no to a further block is not counted.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "mark"], name="one_decline_per_mark")]

    def __str__(self) -> str:
        return f"decline {self.pk}"


class Sitting(Moving):
    """One participant's go at a block."""

    class State(models.TextChoices):
        STARTED = "started"
        LAPSED = "lapsed"  # It stood idle, and its paid place went to someone else.
        PENDING = "pending"  # Sound, and waiting for the marketplace to say who did it.
        WON = "won"
        SURPLUS = "surplus"
        EXCLUDED = "excluded"
        WITHDRAWN = "withdrawn"
        ERASED = "erased"

    class Motion(models.TextChoices):
        PASSED = "passed"
        FAILED = "failed"
        DECLINED = "declined"

    UNFINISHED = (State.STARTED, State.LAPSED)
    SOUND = (State.PENDING, State.WON, State.SURPLUS)
    EMPTIED = (State.WITHDRAWN, State.ERASED)
    REACHED_FROM = {
        State.STARTED: [State.LAPSED],
        State.LAPSED: [State.STARTED],
        State.PENDING: [State.STARTED, State.EXCLUDED],
        State.WON: [State.STARTED, State.PENDING, State.SURPLUS, State.EXCLUDED],
        State.SURPLUS: [State.STARTED, State.PENDING, State.EXCLUDED],
        State.EXCLUDED: [State.STARTED, *SOUND],
        State.WITHDRAWN: [*UNFINISHED, *SOUND, State.EXCLUDED],
        State.ERASED: [*UNFINISHED, *SOUND, State.EXCLUDED, State.WITHDRAWN],
    }

    study = models.ForeignKey(Study, models.CASCADE, related_name="sittings", db_index=False)
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="sittings", db_index=False)
    seat = models.ForeignKey(Seat, models.CASCADE, related_name="sittings", help_text="The seat it was dealt.")
    state = models.CharField(max_length=10, choices=State, default=State.STARTED)
    flags = models.JSONField(default=list)
    excluded_by = models.JSONField(default=list, help_text="The flags whose rules keep it out of the main figure.")
    # A restored database gives out its ids again, so tokens and codes rest on these.
    secret = models.CharField(max_length=32, default=new_secret)
    pay_code = models.CharField(max_length=10, default=new_pay_code, help_text="Claims the pay on an open link.")

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="sittings")
    place_id = models.CharField(max_length=128, blank=True, help_text="The assignment or submission, as claimed.")
    arrival = models.JSONField(default=dict, help_text="What the route needs for its hand-off.")
    address_hash = models.CharField(max_length=32, blank=True)

    consent_version = models.CharField(max_length=16)
    consented_at = models.DateTimeField()
    active_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True, help_text="Set means pay is due, whatever the state.")
    device = models.CharField(max_length=10, blank=True)
    about_you = models.JSONField(default=dict)
    signs = models.JSONField(default=list, help_text="The plain signs of automation that it showed.")
    motion = models.CharField(max_length=8, choices=Motion, blank=True, help_text="Empty until the check ends.")
    motion_tries = models.PositiveSmallIntegerField(default=0, help_text="How many it has used.")
    shown = models.PositiveSmallIntegerField(null=True, help_text="Under brief exposure, the last position shown.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["participant", "seat"], name="one_sitting_per_seat")]
        indexes = [
            models.Index(fields=["study", "state"], name="sittings_by_state"),
            models.Index(fields=["study", "address_hash", "consented_at"], name="sittings_by_address"),
        ]

    def __str__(self) -> str:
        return f"sitting {self.pk}"

    @property
    def impossible(self) -> bool:
        """It cannot have been done in the page, so its pay waits for the researcher."""
        return IMPOSSIBLE in self.flags


class Answer(models.Model):
    class Choice(models.TextChoices):
        LEFT = "left"
        RIGHT = "right"
        SKIP = "skip"
        UNSEEN = "unseen", "No judgment was made"

    class Doubt(models.TextChoices):
        UNSERVED = "unserved", "Its photos were never delivered"
        EARLY = "early", "It arrived sooner than is possible"

    sitting = models.ForeignKey(Sitting, models.CASCADE, related_name="answers", db_index=False)
    trial = models.ForeignKey(Trial, models.CASCADE, related_name="answers")
    choice = models.CharField(max_length=6, choices=Choice)
    response_ms = models.PositiveIntegerField()
    away_ms = models.PositiveIntegerField(default=0)
    shown_px = models.PositiveSmallIntegerField(default=0, help_text="Side of each photo's frame, CSS pixels.")
    input = models.CharField(max_length=6, blank=True, help_text="key, mouse, touch or script")
    exposed_ms = models.PositiveIntegerField(null=True, help_text="Under brief exposure, the time measured on screen.")
    served_ms = models.BigIntegerField(null=True, help_text="When the server sent its photos, in ms since 1970.")
    received_ms = models.BigIntegerField(null=True, help_text="When the answer reached the server, likewise.")
    doubt = models.CharField(max_length=8, choices=Doubt, blank=True, db_default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["sitting", "trial"], name="one_answer_per_trial")]

    def __str__(self) -> str:
        return self.choice


class Tally(models.Model):
    """A large study's answers by cell, counted by the sweep because a page could not wait for it."""

    study = models.OneToOneField(Study, models.CASCADE, related_name="tally")
    winners = models.CharField(max_length=100, help_text="Changes whenever the counts would.")
    cells = models.JSONField()

    def __str__(self) -> str:
        return f"tally of study {self.study_id}"
