"""Who is in a team, and what the operator has granted them. Every change is logged."""

import secrets
from typing import Any

from django.contrib.auth.models import Permission, User
from django.db import transaction

from studies.errors import Refusal
from studies.models import Action, Membership, Role, Team
from studies.models.grants import Grant, require


@transaction.atomic
def create(name: str, owner: Any) -> Team:
    require(owner, Grant.TEAMS)
    team = Team.objects.create(name=name)
    team.memberships.create(user=owner, role=Role.OWNER)
    Action.log("team", team, "Started the team", owner)
    return team


@transaction.atomic
def add_member(team: Team, *, username: str, role: int, new: bool, by: Any) -> str:
    """Return the password of a new login, or "". A name in use is never taken for the new person's."""
    if new:
        require(by, Grant.LOGINS)
    username = User.normalize_username(username)
    user = User.objects.filter(username=username).first()
    if new and user:
        raise Refusal(f"Someone already logs in as “{username}”. Choose another name.")
    if not new and not user:
        raise Refusal(f"Nobody logs in as “{username}”. Check the spelling, or make them a login.")
    password = secrets.token_urlsafe(12) if new else ""
    user = user or User.objects.create_user(username, password=password)
    membership, added = team.memberships.get_or_create(user=user, defaults={"role": role})
    if not added:
        raise Refusal(f"{username} is already in this team.")
    Action.log("team", team, f"Added {username} as {membership}", by)
    return password


@transaction.atomic
def set_role(membership: Membership, role: int | None, by: Any) -> None:
    """With no role, the member leaves."""
    team = Team.objects.select_for_update().get(pk=membership.team_id)
    other_owners = team.memberships.filter(role=Role.OWNER).exclude(pk=membership.pk)
    if role != Role.OWNER and not team.command_line and not other_owners.exists():
        raise Refusal("A team needs an owner. Make someone else one first.")
    if role is None:
        membership.delete()
        Action.log("team", team, f"Removed {membership.user}", by)
    else:
        membership.role = role
        membership.save()
        Action.log("team", team, f"Made {membership.user} {membership}", by)


@transaction.atomic
def set_grant(username: str, grant: Grant, *, granted: bool) -> None:
    if not (user := User.objects.filter(username=username).first()):
        raise Refusal(f"Nobody logs in as “{username}”.")
    if user.is_superuser:
        raise Refusal(f"{username} is an operator of the site, and may do everything.")
    app, _, codename = grant.permission.partition(".")
    permission = Permission.objects.get(content_type__app_label=app, codename=codename)
    if granted != user.has_perm(grant.permission):
        (user.user_permissions.add if granted else user.user_permissions.remove)(permission)
        Action.log("team", Team.of_command_line(), f"{username} may {'now' if granted else 'no longer'} {grant.allows}")
