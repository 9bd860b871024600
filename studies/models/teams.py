from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.db.models.signals import post_migrate
from django.dispatch import receiver


class Role(models.IntegerChoices):
    """Each role may do all that the ones below it may."""

    VIEWER = 1, "Viewer: sees studies and downloads reports"
    EDITOR = 2, "Editor: also imports, designs, rehearses and pauses"
    OWNER = 3, "Owner: also launches, pays, erases and manages the team"


class Team(models.Model):
    """The people who share datasets, and the studies made from them."""

    name = models.CharField(max_length=200)
    command_line = models.BooleanField(default=False, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["command_line"], condition=Q(command_line=True), name="one_command_line_team"
            )
        ]

    def __str__(self) -> str:
        return self.name

    def role_of(self, user: Any) -> int:
        """0 for someone outside the team."""
        if self.command_line and user.is_superuser:
            return Role.OWNER
        return self.memberships.filter(user=user.pk).values_list("role", flat=True).first() or 0

    @classmethod
    def of_command_line(cls) -> "Team":
        """The team of whatever is made outside the admin. Superusers own it: they have the machine anyway."""
        return cls.objects.get(command_line=True)

    @classmethod
    def of(cls, user: Any, role: Role = Role.VIEWER) -> "models.QuerySet[Team]":
        """The teams in which a user has at least this role."""
        allowed = Q(pk__in=Membership.objects.filter(user=user.pk, role__gte=role).values("team"))
        return cls.objects.filter(allowed | Q(command_line=True) if user.is_superuser else allowed)


@receiver(post_migrate)
def make_command_line_team(app_config: Any, using: str, **_: Any) -> None:
    """Not a migration, since emptying the database must make it again."""
    if app_config.label == Team._meta.app_label:
        Team.objects.using(using).get_or_create(command_line=True, defaults={"name": "My lab"})


class Membership(models.Model):
    team = models.ForeignKey(Team, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.EDITOR)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["team", "user"], name="one_role_per_member")]

    def __str__(self) -> str:
        return Role(self.role).name.lower()


class Action(models.Model):
    """A line of a team's log. It names things in words, so that it outlives them."""

    team = models.ForeignKey(Team, models.CASCADE, related_name="actions")
    study = models.ForeignKey("Study", models.SET_NULL, null=True, related_name="actions")
    actor = models.CharField(max_length=150, blank=True, help_text="Empty for Pairlab itself or its command line.")
    kind = models.CharField(max_length=20)
    subject = models.TextField(blank=True)
    detail = models.TextField(blank=True)
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.kind

    @classmethod
    def log(cls, kind: str, subject: Any, detail: str = "", user: Any = None) -> "Action":
        """Record a launch, payment, export, erasure or the like, done to a study, a dataset or a team."""
        study = subject if hasattr(subject, "dataset") else None
        team = subject if isinstance(subject, Team) else (study.dataset if study else subject).team
        actor = user.get_username() if user else ""
        return cls.objects.create(team=team, study=study, actor=actor, kind=kind, subject=subject, detail=detail)
