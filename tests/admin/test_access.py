"""Every route is walked, so a page added later is held to the same rules."""

import re

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from studies.admin.urls import OF_LOGINS, urlpatterns
from studies.models import Account, Dataset, FittedModel, Job, Payment, Role, Team
from studies.models.grants import Grant
from studies.operations import teams
from studies.rehearsal.participants import TaskClient
from tests.admin.conftest import member, sent, url
from tests.factories import complete, draft_study, launched_study, make_dataset, ready_study

ROUTES = [route for route in urlpatterns if route.name not in OF_LOGINS]
SCOPED = [route for route in ROUTES if "pk" in route.pattern.converters]
SECRET = "Confidential"


@pytest.fixture
def study(team, owner, http):
    """A team's launched study, with something behind every route."""
    study = launched_study(make_dataset(team=team, name=f"{SECRET} photos"), name=f"{SECRET} study")
    Payment.objects.create(recruitment=study.recruitments.get(), worker_id=SECRET, amount=1, fee=0, list_number=1)
    complete(TaskClient(http, f"http://localhost/s/{study.key}/").arrive())
    FittedModel.objects.create(contestant=study.contestants.get(), data=b"weights")
    Job.objects.create(dataset=study.dataset, study=study, kind="report", state="done", result=REPORT)
    Account.objects.create(team=team, name=f"{SECRET} account", marketplace="prolific")
    return study


REPORT = {"files": [["report.html", 1]], "at": "2027-01-01T00:00:00+00:00"}


def address(route, study, of=None):
    """The route's address for a study's things, under the study, dataset or team of `of`."""
    of, team = of or study, study.dataset.team
    parents = {"studies": of, "datasets": of.dataset, "teams": of.dataset.team}
    known = {
        "pk": parents.get(str(route.pattern).split("/")[0], of).pk,
        "photo_id": study.dataset.photos.first().pk,
        "model_id": study.contestants.first().pk,
        "member_id": team.memberships.first().pk,
        "payment_id": Payment.objects.values_list("pk", flat=True).first() or 0,
        "route_id": study.recruitments.values_list("pk", flat=True).first() or 0,
        "number": 1,
        "act": "reject",
        "crop": "whole",
        "name": "report.html",
    }
    return reverse(f"admin:{route.name}", kwargs={name: known[name] for name in route.pattern.converters})


def writes(queries):
    return [query["sql"] for query in queries if re.match("INSERT|UPDATE|DELETE", query["sql"])]


def test_only_lists_and_new_things_have_no_owner():
    unscoped = {route.name for route in ROUTES} - {route.name for route in SCOPED}
    assert unscoped == {"index", "datasets", "upload", "choose_dataset", "teams", "endpoints"}


def test_every_route_needs_a_login(study):
    for route in ROUTES:
        for send in (Client().get, Client().post):
            assert send(address(route, study)).url.startswith(url("login")), route


@pytest.mark.parametrize("superuser", [False, True])
def test_no_route_reaches_another_teams_things(study, superuser):
    outsider = member(Team.objects.create(name="Elsewhere"), Role.OWNER, is_superuser=superuser)
    addresses = {route: address(route, study) for route in SCOPED}
    with CaptureQueriesContext(connection) as queries:
        for route, place in addresses.items():
            assert outsider.post(place).status_code in (404, 405), route
            assert outsider.get(place).status_code in (404, 405), route
    assert not writes(queries)


def test_no_page_list_search_or_choice_shows_another_teams_things(study):
    elsewhere = Team.objects.create(name="Elsewhere")
    outsider, own = member(elsewhere, Role.OWNER), ready_study(make_dataset(team=elsewhere))
    for route in ROUTES:
        if set(route.pattern.converters) - {"pk", "crop"}:
            borrowed = address(route, study, of=own)
            assert outsider.post(borrowed, {"role": 1}).status_code == 404, route
            assert outsider.get(borrowed).status_code in (404, 405), route
        else:
            for query in ({}, {"q": "confid"}, {"route": "prolific"}):
                reply = outsider.get(address(route, own), query, follow=True)
                assert reply.status_code in (200, 405), route
                assert not re.search(f"{SECRET}|Perception lab", reply.getvalue().decode()), route


def test_an_upload_cannot_be_put_in_another_team(team):
    outsider = member(Team.objects.create(name="Elsewhere"), Role.OWNER)
    files = [sent("t.csv", "file,bmi\na.png,20"), sent("a.png", 0)]
    reply = outsider.post(url("upload"), {"files": files, "trait": "bmi", "team": team.pk})
    assert list(reply.context["form"].errors) == ["team"]
    assert not Dataset.objects.exists()


def test_a_viewer_changes_nothing(study, team):
    viewer = member(team, Role.VIEWER)
    for route in SCOPED:
        assert viewer.post(address(route, study)).status_code in (403, 405), route
    for name in ("study", "pairs", "settings", "models", "plan", "report", "preview"):
        assert viewer.get(url(name, study)).status_code == 200


def test_an_editor_neither_spends_nor_sees_credentials(study, team):
    editor = member(team, Role.EDITOR)
    for name in ("recruiting_launch", "resume", "close"):
        assert editor.post(url(name, study)).status_code == 403, name
    assert editor.get(url("recruiting_accounts", team)).status_code == 403
    assert editor.post(url("team", team), {"username": "x", "role": 3, "new": "on"}).status_code == 403


def test_superusers_own_what_the_command_line_makes(db, client):
    study = draft_study()
    client.force_login(User.objects.create(username="plain", is_staff=True))
    assert client.get(url("study", study)).status_code == 404
    client.force_login(User.objects.create_superuser("admin"))
    assert client.get(url("study", study)).context["is_owner"]


def test_pages_are_labelled_and_need_no_inline_script_or_outside_host(team, owner):
    study = launched_study(make_dataset(team=team, pictures="faces"), simulated=True, name="<script>x</script>")
    pages = [route for route in ROUTES if str(route.pattern).startswith("studies/<int:pk>") and route.name != "preview"]
    checked = 0
    for route in pages:
        reply = owner.get(address(route, study))
        if reply.status_code == 200 and not reply.streaming and "html" in reply["Content-Type"]:
            checked += 1
            assert "Simulated answers" in reply.text and "Drawn faces" in reply.text, route
            assert not re.search(r"<script(?! src=\"/static/)|<style|\s(style|on\w+)=|src=\"(?!/)", reply.text), route
    assert checked >= 8


def test_a_login_locks_after_five_wrong_passwords(db, client):
    User.objects.create_user("pat", password="the right one")

    def attempt(password):
        return client.post(url("login"), {"username": "pat", "password": password})

    assert [attempt("a wrong one").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    locked = attempt("the right one")
    assert locked.status_code == 429 and "Too many attempts" in locked.text


def test_a_new_member_gets_a_working_login_and_the_last_owner_stays(team, owner, client):
    pat = {"username": "pat", "role": Role.VIEWER, "new": "on"}
    assert "operator can let you make a login" in owner.post(url("team", team), pat, follow=True).text
    teams.set_grant(owner.user.username, Grant.LOGINS, granted=True)
    login = owner.post(url("team", team), pat).context["login"]
    assert client.post(url("login"), login).url == url("index")
    assert client.get(url("team", team)).status_code == 200
    again = owner.post(url("team", team), {"username": "pat", "role": Role.OWNER, "new": "on"}, follow=True)
    assert "Someone already logs in as" in again.text

    mine, theirs = team.memberships.order_by("pk")
    assert "needs an owner" in owner.post(url("member", team, mine), {"role": Role.EDITOR}, follow=True).text
    owner.post(url("member", team, theirs), {"role": Role.VIEWER, "remove": ""})
    assert client.get(url("team", team)).status_code == 404
    assert list(team.actions.order_by("pk").values_list("detail", flat=True)) == [
        "Added pat as viewer",
        "Removed pat",
    ]


def test_starting_a_team_is_the_operators_to_grant(team, owner):
    def started():
        owner.post(url("teams"), {"name": "Mine"})
        return Team.objects.filter(name="Mine").count()

    assert "Start the team" not in owner.get(url("teams")).text and started() == 0
    teams.set_grant(owner.user.username, Grant.TEAMS, granted=True)
    assert started() == 1
    teams.set_grant(owner.user.username, Grant.TEAMS, granted=False)
    assert started() == 1
