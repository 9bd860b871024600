"""Teams, their members and their log."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from studies.admin.access import address_of, page, posted, team_view
from studies.errors import Refusal
from studies.models import Role, Team
from studies.models.grants import Grant, may
from studies.operations import teams


class TeamForm(forms.Form):
    name = forms.CharField(max_length=200)


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int, initial=Role.EDITOR)


class MemberForm(RoleForm):
    field_order = ["username"]
    username = forms.CharField(max_length=150, validators=[UnicodeUsernameValidator()])
    new = forms.BooleanField(label="They have no login yet: make one", required=False)


def index(request: HttpRequest) -> HttpResponseBase:
    form = TeamForm(*posted(request))
    if form.is_valid():
        try:
            return redirect(address_of(teams.create(form.cleaned_data["name"], request.user)))
        except Refusal as refusal:
            messages.error(request, str(refusal))
    context = {"teams": Team.of(request.user).order_by("name"), "may_start": may(request.user, Grant.TEAMS)}
    return page(request, "admin/team/index.html", "Teams", form=form, **context)


@team_view(post=Role.OWNER)
def detail(request: HttpRequest, team: Team) -> HttpResponseBase:
    form = MemberForm(*posted(request))
    login: dict[str, Any] = {}
    if form.is_valid():
        # A new password is shown in this reply alone: a message would carry it in a cookie.
        password = teams.add_member(team, by=request.user, **form.cleaned_data)
        if not password:
            return redirect(address_of(team))
        login, form = {"username": form.cleaned_data["username"], "password": password}, MemberForm()
    if not may(request.user, Grant.LOGINS):
        del form.fields["new"]
        form.fields["username"].help_text = "Their login. The site's operator makes new ones."
    members = team.memberships.select_related("user").order_by("-role", "user__username")
    context = {"team": team, "members": members, "form": form, "login": login, "roles": list(Role)}
    return page(request, "admin/team/detail.html", team.name, **context)


@require_POST
@team_view(post=Role.OWNER)
def member(request: HttpRequest, team: Team, member_id: int) -> HttpResponseBase:
    membership, form = get_object_or_404(team.memberships, pk=member_id), RoleForm(request.POST)
    if not form.is_valid():
        raise Refusal("Choose a role.")
    teams.set_role(membership, None if "remove" in request.POST else form.cleaned_data["role"], request.user)
    messages.success(request, "The team is updated.")
    return redirect(address_of(team) if team.role_of(request.user) else "admin:teams")


@team_view()
def log(request: HttpRequest, team: Team) -> HttpResponseBase:
    actions, kinds = team.actions.order_by("-pk"), ["launch", "recruiting", "payment", "export", "erasure"]
    if (kind := request.GET.get("kind")) in kinds:
        actions = actions.filter(kind=kind)
    found = Paginator(actions, 100).get_page(request.GET.get("page"))
    return page(request, "admin/team/log.html", f"Log of {team}", team=team, actions=found, kinds=kinds)
