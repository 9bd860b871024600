"""Choosing a route, its credentials and invitations, and the confirmation before launch."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import path
from django.views.decorators.debug import sensitive_post_parameters

from studies import recruiting
from studies.admin import ledger
from studies.admin.access import download, page, study_view, team_view
from studies.errors import Refusal
from studies.lifecycle import amend
from studies.lifecycle import launch as launching
from studies.models import Recruitment, Role, Study, Team
from studies.recruiting import lists, mturk
from studies.recruiting.accounts import AccountForm, remove_account
from studies.recruiting.links import invitations_of
from studies.recruiting.market import Market
from studies.recruiting.routes import ROUTES
from studies.recruiting.setup import RecruitmentForm, refuse_faults
from studies.reports.outlook import power_sentence


class InvitationsForm(forms.Form):
    labels = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}),
        help_text="One a line, such as a name or a student number. Pairlab sends no email.",
    )  # fmt: skip
    count = forms.IntegerField(label="Or this many, with no label", required=False, min_value=0)


def _in_words(recruitment: Recruitment) -> list[tuple[str, object]]:
    options = recruiting.options_of(recruitment) | ({"currency": recruitment.currency} if recruitment.reward else {})
    labels = {field.name: str(field.verbose_name) for field in Recruitment._meta.fields}
    return [
        (labels[name], ", ".join(value) if isinstance(value, list) else value)
        for name, value in options.items()
        if name != "route"
    ]


@study_view()
def setup(request: HttpRequest, study: Study) -> HttpResponseBase:
    """Before launch an editor chooses the route. After it, only an owner may."""
    needed = Role.OWNER if study.launched else Role.EDITOR
    if request.role >= needed:  # type: ignore[attr-defined]
        return _setup(request, study, may_change=True)
    return study_view(post=needed)(_setup)(request, study.pk, may_change=False)


def _setup(request: HttpRequest, study: Study, *, may_change: bool) -> HttpResponseBase:
    current = recruiting.current(study)
    route = request.GET.get("route", "")
    # A confirmed route is only shown. Picking one, while the study is paused, starts its successor.
    fixed = study.simulated or study.state in (Study.State.COLLECTING, Study.State.CLOSED)
    changeable = may_change and not fixed
    editing = changeable and (route in ROUTES or not current.confirmed_at)
    route = route if editing and route in ROUTES else current.route
    initial = forms.model_to_dict(current) if route == current.route else None
    form = RecruitmentForm(study, route, request.POST if request.method == "POST" else None, initial)
    if request.method == "POST":
        if not editing:
            raise Refusal("These settings were confirmed at launch. Pause the study to move to another route.")
        if form.is_valid():
            amend.change_route(study, form.save, request.POST.get("reason", ""), request.user)
            messages.success(request, "Saved. Nothing is posted or spent until you launch.")
            return redirect("admin:recruiting_setup", study.pk)
    saved = recruiting.route_of(current)
    return page(
        request, "admin/recruiting/setup.html", "Recruiting",
        study=study, form=form, current=current, route=route, routes=Recruitment.Via.choices,
        changeable=changeable, editing=editing, options=_in_words(current),
        on_market=isinstance(saved, Market), entry_url=saved.entry_url(), closing=mturk.CLOSING,
        awaits_launch=launching.awaits_launch(study), invitations=InvitationsForm(),
        invited=invitations_of(study).count(),
        earlier=study.recruitments.filter(retired=True),
    )  # fmt: skip


@study_view(get=Role.OWNER)
def invitations(request: HttpRequest, study: Study) -> HttpResponseBase:
    current = recruiting.current(study)
    if request.method != "POST":
        table = lists.invitation_table(current)
        return download(request, study, table.name, table.as_csv().encode())
    form = InvitationsForm(request.POST)
    refuse_faults(form)
    lists.invite(current, form.cleaned_data["labels"].splitlines(), form.cleaned_data["count"] or 0, request.user)
    messages.success(request, "The invitations are ready to download.")
    return redirect("admin:recruiting_setup", study.pk)


@study_view(get=Role.EDITOR, post=Role.OWNER)
def launch(request: HttpRequest, study: Study) -> HttpResponseBase:
    if request.method == "POST":
        launching.launch(study, request.POST.get("token", ""), request.user)
        if error := recruiting.current(study).error:
            messages.warning(request, f"Launched, but not yet posted. Pairlab keeps trying. {error}")
        else:
            messages.success(request, "The study is launched.")
        return redirect("admin:study", study.pk)
    try:
        offer = {"quote": launching.quote(study), "power": power_sentence(study)}
    except Refusal as refusal:
        offer = {"refusal": refusal}
    return page(request, "admin/recruiting/launch.html", "Launch", study=study, **offer)


@study_view(get=Role.OWNER)
def add_places(request: HttpRequest, study: Study) -> HttpResponseBase:
    if request.method == "POST":
        launching.add_places(study, ledger.field(request, "count", forms.IntegerField(min_value=1)), request.user)
        messages.success(request, "The places are added.")
    return redirect("admin:recruiting_setup", study.pk)


@sensitive_post_parameters()
@team_view(get=Role.OWNER)
def accounts(request: HttpRequest, team: Team) -> HttpResponseBase:
    if "remove" in request.POST:
        account = get_object_or_404(team.accounts, pk=ledger.field(request, "remove", forms.IntegerField()))
        remove_account(account, request.user)
        return redirect("admin:recruiting_accounts", team.pk)
    form = AccountForm(team, request.POST or None, request.user)
    if form.is_valid():
        account = form.save()
        messages.success(request, f"Saved {account}. It is tried when you next ask for a launch's cost.")
        if account.endpoint in mturk.WORKER_SITES:
            messages.warning(request, mturk.CLOSING)
        return redirect("admin:recruiting_accounts", team.pk)
    listed = team.accounts.order_by("name")
    return page(request, "admin/recruiting/accounts.html", "Marketplace accounts", team=team, form=form, listed=listed)


urls = [
    path("studies/<int:pk>/recruiting/", setup, name="recruiting_setup"),
    path("studies/<int:pk>/recruiting/invitations.csv", invitations, name="recruiting_invitations"),
    path("studies/<int:pk>/recruiting/places/", add_places, name="recruiting_places"),
    path("studies/<int:pk>/launch/", launch, name="recruiting_launch"),
    path("teams/<int:pk>/accounts/", accounts, name="recruiting_accounts"),
    *ledger.urls,
]
