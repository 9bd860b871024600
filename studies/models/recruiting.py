import secrets
import uuid
from decimal import Decimal

from django.db import models
from django.db.models import BooleanField, CharField, DateTimeField, DecimalField, PositiveIntegerField, Q
from django.db.models.functions import Cast, Concat

from studies.models.moves import Moving
from studies.models.sections.base import between
from studies.models.study import Study
from studies.models.teams import Team

ZERO = Decimal("0.00")


def new_code() -> str:
    return secrets.token_hex(4).upper()


def new_invitation() -> str:
    return secrets.token_hex(12)


class Account(models.Model):
    """A team's credentials at a marketplace. They go to this endpoint only, which never changes."""

    class Marketplace(models.TextChoices):
        PROLIFIC = "prolific", "Prolific"
        MTURK = "mturk", "Mechanical Turk"

    team = models.ForeignKey(Team, models.CASCADE, related_name="accounts")
    name = CharField(max_length=100)
    marketplace = CharField(max_length=10, choices=Marketplace)
    endpoint = CharField(max_length=200)
    project = CharField(max_length=64, blank=True)
    sealed = models.TextField(editable=False, help_text="The credentials, encrypted.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "name"], name="one_account_per_name")]
        permissions = [("choose_endpoint", "Can point an account at any address")]

    def __str__(self) -> str:
        return f"{self.name} ({self.get_marketplace_display()})"


class Recruitment(models.Model):
    """One route by which a study gets and pays its people. The study's latest is its current one."""

    class Via(models.TextChoices):
        LINK = "link", "Open link"
        INVITATIONS = "invitations", "Single-use invitations"
        PROLIFIC = "prolific", "Prolific"
        PROLIFIC_LINK = "prolific-link", "A study made by hand on Prolific"
        CONNECT = "connect", "CloudResearch Connect"
        SONA = "sona", "SONA"
        MTURK = "mturk", "Mechanical Turk"

    study = models.ForeignKey(Study, models.CASCADE, related_name="recruitments")
    route = CharField(max_length=20, choices=Via, default=Via.LINK)
    account = models.ForeignKey(Account, models.SET_NULL, null=True, blank=True, related_name="recruitments")

    reward = DecimalField(
        max_digits=8, decimal_places=2, default=ZERO, validators=between(0, 1000),
        help_text="For one block, in whole units of the currency: 0.90 is ninety cents or pence.",
    )  # fmt: skip
    currency = CharField(max_length=3, default="USD", help_text="Its three-letter code, such as USD or GBP.")
    budget = DecimalField(
        max_digits=12, decimal_places=2, null=True, blank=True, validators=between(0, 10**9),
        help_text="The most to commit, with fees, replacements and bonuses. Empty adds a fifth to the total.",
    )  # fmt: skip
    fee_percent = DecimalField(
        "platform fee, %", max_digits=5, decimal_places=2, null=True, blank=True, validators=between(0, 200),
        help_text="Empty assumes the platform's academic rate.",
    )  # fmt: skip
    minutes = PositiveIntegerField(
        null=True, blank=True, validators=between(1, 600), help_text="Empty estimates it from the task."
    )
    review_hours = PositiveIntegerField(
        default=0, validators=between(0, 480),
        help_text="Finished work is approved after this long. You can reject it only until then.",
    )  # fmt: skip

    title = CharField(max_length=128, blank=True, help_text="What people see in the marketplace's list.")
    description = models.TextField(max_length=2000, blank=True, help_text="Empty describes the task.")
    countries = CharField(max_length=200, blank=True, help_text="Two-letter codes, such as US, CA.")
    min_approval_rate = PositiveIntegerField("minimum approval rate, %", default=0, validators=between(0, 100))
    min_approved = PositiveIntegerField("minimum approved tasks", default=0)
    masters = BooleanField("Masters only", default=False)
    adult_content = BooleanField("the photos may be explicit", default=False)
    screeners = models.TextField(
        blank=True,
        help_text="One a line: Prolific's name for it, then its choices or range. "
        "For example, “Fluent languages | English” or “Age | 18 | 65”.",
    )
    exclude_studies = models.JSONField(default=list, blank=True)

    id_parameter = CharField(max_length=50, blank=True, help_text="The part of the link that carries each person's id.")
    completion_code = CharField(max_length=64, blank=True, help_text="Shown to everyone who finishes.")
    redirect_url = CharField(
        "redirect address", max_length=1000, blank=True,
        help_text="Where people go when they finish. {id} stands for the person's id.",
    )  # fmt: skip

    endpoint = CharField(max_length=200, blank=True, editable=False)
    posted_url = CharField(max_length=200, blank=True, editable=False, help_text="The site's address at its launch.")
    place_cost = DecimalField(max_digits=10, decimal_places=2, default=ZERO, editable=False)
    confirmed_at = DateTimeField(null=True, editable=False, help_text="Nothing is spent before it is set.")
    retired = BooleanField(default=False, editable=False, help_text="The study moved to another route.")
    qualification_id = CharField(max_length=64, blank=True, editable=False)
    error = models.TextField(blank=True, editable=False, help_text="What held up the last sync.")
    sync_at = DateTimeField(null=True, editable=False, help_text="When the sweep next looks at it.")
    settled_at = DateTimeField(null=True, editable=False)
    reconciled_at = DateTimeField(null=True, editable=False, help_text="When its platform's export was last read.")
    restored_at = DateTimeField(null=True, editable=False, help_text="What it paid just before then may be unrecorded.")
    paused_because = models.TextField(blank=True, editable=False, help_text="Why Pairlab paused the study by itself.")
    resumed_at = DateTimeField(null=True, editable=False, help_text="Failures before it are not counted again.")

    def __str__(self) -> str:
        return self.get_route_display()

    def money(self, amount: Decimal) -> str:
        return f"{amount:,.2f} {self.currency}"


class Batch(models.Model):
    """Paid places posted together: one HIT, or the study on Prolific. Recorded before it is posted."""

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="batches")
    token = models.UUIDField(default=uuid.uuid4)
    remote_id = CharField(max_length=64, blank=True, db_index=True)
    attempted = BooleanField(default=False, help_text="The marketplace may have it, whatever it replied.")
    size = PositiveIntegerField(help_text="Places that the budget is reserved for.")
    taken = PositiveIntegerField(default=0, help_text="Places used up.")
    working = PositiveIntegerField(default=0, help_text="Places that someone holds now.")
    started = BooleanField(default=False, help_text="Pairlab last asked it to recruit, not to halt.")
    recruiting = BooleanField(default=False, help_text="Until the marketplace is read to say otherwise.")
    stopped_there = BooleanField(default=False, help_text="Someone stopped it on the marketplace's own site.")
    paused_there = BooleanField(default=False, help_text="Someone paused it there, or it ran out of time.")
    ended = BooleanField(default=False, help_text="No more work can come in.")

    def __str__(self) -> str:
        return f"posting {self.remote_id}" if self.remote_id else "unposted batch"

    @property
    def halted_there(self) -> bool:
        return self.stopped_there or self.paused_there


class Place(models.Model):
    """An assignment or submission, as the marketplace reports it."""

    class Status(models.TextChoices):
        ACTIVE = "active"
        SUBMITTED = "submitted"
        APPROVED = "approved"
        REJECTED = "rejected"
        RETURNED = "returned"
        TIMED_OUT = "timed out"

    HANDED_IN = (Status.SUBMITTED, Status.APPROVED, Status.REJECTED)
    UNDECIDED = (Status.ACTIVE, Status.SUBMITTED)

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="places")
    remote_id = CharField(max_length=128)
    worker_id = CharField(max_length=128, db_index=True)
    status = CharField(max_length=10, choices=Status)
    receipt = CharField(max_length=20, blank=True, help_text="The sitting that its hand-off named.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["remote_id", "batch"], name="one_place_per_id")]

    def __str__(self) -> str:
        return self.remote_id


class Bar(models.Model):
    """A worker who has been given the qualification that hides a recruitment's HITs."""

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="bars")
    worker_id = CharField(max_length=128)

    def __str__(self) -> str:
        return f"bar {self.pk}"


class Payment(Moving):
    """A line of the ledger. A sitting has one reward, which compensation replaces, and any bonuses."""

    class Kind(models.TextChoices):
        REWARD = "reward"
        COMPENSATION = "compensation"
        BONUS = "bonus"

    class State(models.TextChoices):
        OWED = "owed"
        UNKNOWN = "unknown", "Outcome unknown"
        SENT = "sent"
        CONFIRMED = "confirmed"
        STRANDED = "stranded", "To compensate"
        HELD = "held", "To review"
        REJECTING = "rejecting"
        REJECTED = "rejected"
        CANCELLED = "cancelled"

    # The marketplace's own record can end a payment from any open state.
    _OPEN = (State.OWED, State.UNKNOWN, State.SENT, State.STRANDED, State.HELD, State.REJECTING)
    REACHED_FROM = {
        State.OWED: [State.UNKNOWN, State.STRANDED, State.HELD],
        State.UNKNOWN: [State.OWED, State.SENT],  # From sent, only by a restore.
        State.SENT: [State.UNKNOWN, State.OWED, State.CONFIRMED],  # From the last two, only on a payment list.
        State.STRANDED: [State.OWED, State.UNKNOWN, State.SENT, State.CANCELLED],
        State.HELD: [State.OWED, State.SENT, State.CANCELLED],  # From sent, only off a payment list.
        State.REJECTING: [State.OWED, State.HELD],
        State.CONFIRMED: [*_OPEN, State.REJECTED, State.CANCELLED],
        State.REJECTED: [*_OPEN, State.CANCELLED],
        State.CANCELLED: [*_OPEN, State.REJECTED],
    }
    NEEDING_A_DECISION = (State.UNKNOWN, State.STRANDED, State.HELD)
    SETTLED = (State.CONFIRMED, State.REJECTED, State.CANCELLED)

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="payments", db_index=False)
    sitting = models.OneToOneField("Sitting", models.SET_NULL, null=True, related_name="payment")
    place = models.ForeignKey(Place, models.SET_NULL, null=True, related_name="payments")
    worker_id = CharField(max_length=128)
    kind = CharField(max_length=12, choices=Kind, default=Kind.REWARD)
    state = CharField(max_length=10, choices=State, default=State.OWED)
    amount = DecimalField(max_digits=8, decimal_places=2)
    fee = DecimalField(max_digits=8, decimal_places=2)
    reason = models.TextField(blank=True, help_text="What the participant is told.")
    category = CharField(max_length=30, blank=True, help_text="Of a rejection.")
    note = models.TextField(blank=True, help_text="Why it stands where it does.")
    token = models.UUIDField(default=uuid.uuid4)
    seen_before = PositiveIntegerField(
        null=True, help_text="Bonuses of this amount that the marketplace listed before this one was sent."
    )
    unexplained = PositiveIntegerField(
        db_default=0, default=0, help_text="Listed bonuses of this amount that the ledger lacked when it held this one."
    )
    list_number = PositiveIntegerField(null=True, help_text="The payment list that it went out on.")
    in_export = BooleanField(db_default=False, default=False, help_text="Its platform's export lists the person.")
    created_at = DateTimeField(auto_now_add=True)
    sent_at = DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["place"], condition=Q(kind="reward"), name="one_reward_per_place"),
            models.UniqueConstraint(
                fields=["recruitment", "worker_id", "amount", "reason"],
                condition=Q(kind="bonus") & ~Q(state="cancelled"),
                name="one_bonus_per_reason",
            ),
        ]
        indexes = [models.Index(fields=["recruitment", "state"], name="payments_by_state")]

    def __str__(self) -> str:
        return f"payment {self.pk}"

    def move(self, to: str, **changes: object) -> bool:
        """Change state unless someone else has since this row was read, and say whether it changed.

        A move to the state that it has makes only the other changes.
        """
        as_read = Payment.objects.filter(pk=self.pk, state=self.state, kind=self.kind)
        if not (as_read.update(**changes) if to == self.state else as_read.move(to, **changes)):
            return False
        for name, value in (changes | {"state": to}).items():
            setattr(self, name, value)
        return True


class Invitation(models.Model):
    """A personal link. It admits one participant, who may come back through it."""

    recruitment = models.ForeignKey(Recruitment, models.CASCADE, related_name="invitations")
    token = CharField(max_length=24, default=new_invitation, unique=True)
    label = CharField(max_length=200, blank=True)

    WORKER_ID = Concat(models.Value("invitation-"), Cast("pk", CharField()))

    def __str__(self) -> str:
        return self.worker_id

    @property
    def worker_id(self) -> str:
        return f"invitation-{self.pk}"
