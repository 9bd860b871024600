"""The recruiting pages, as a researcher uses them."""

import re
from decimal import Decimal

import pytest
from django.contrib.auth.models import User
from django.core.signals import request_finished, request_started
from django.db import close_old_connections
from django.test import Client
from django.urls import reverse

from studies.lifecycle import launch
from studies.models import Account, Action, Dataset, Membership, Role, Team
from studies.models.grants import Grant
from studies.operations import teams
from studies.recruiting import mturk as amazon
from tests.recruiting.worlds import PROJECT, REASON, TOKEN, LinkWorld


class Researcher(Client):
    def request(self, **request):
        response = super().request(**request)
        response.whole = response.getvalue().decode()
        for signal in (request_started, request_finished):
            signal.disconnect(close_old_connections)  # The test client reconnects what `http` has disconnected.
        return response


def member(role, team=None):
    user = User.objects.create_user(f"user-{User.objects.count()}", password="made up")
    Membership.objects.create(team=team or Team.of_command_line(), user=user, role=role)
    client = Researcher()
    client.post(reverse("admin:login"), {"username": user.username, "password": "made up"})
    return client


@pytest.fixture
def owner(http):
    return member(Role.OWNER)


def at(name, subject, *more):
    return reverse(f"admin:recruiting_{name}", args=[subject.pk, *more])


def send(client, url, **data):
    return client.post(url, data, follow=True).text


def fetch(client, url):
    return client.get(url).whole


def test_from_an_account_to_a_paid_study_on_prolific(prolific, owner):
    study, team = prolific.ready(seats=1), Team.of_command_line()
    teams.set_grant(User.objects.get().username, Grant.ADDRESSES, granted=True)
    account = {"name": "Lab", "marketplace": "prolific", "secret": f" {TOKEN}\n", "endpoint": prolific.server.url}
    pages = [send(owner, at("accounts", team), **account)]
    assert "Prolific needs this" in pages[0]
    pages.append(send(owner, at("accounts", team), **account, project=PROJECT))
    settings = {"reward": "0.90", "currency": "usd", "review_hours": 0, "min_approval_rate": 0, "min_approved": 0}
    pages.append(
        send(owner, at("setup", study) + "?route=prolific", account=Account.objects.get(name="Lab").pk, **settings)
    )

    token = re.search(r'name="token" value="(\w+)"', owner.get(at("launch", study)).text)[1]
    assert "measured or self-reported" in owner.get(at("launch", study)).text
    Dataset.objects.update(measurement="measured")
    pages.append(owner.get(at("launch", study)).text)
    assert "<strong>1.20 USD</strong>" in pages[-1]
    assert "not been confirmed" in send(owner, at("launch", study), token="stale")
    assert prolific.postings() == []
    assert "The study is launched" in send(owner, at("launch", study), token=token)

    task = prolific.work()
    assert prolific.times_paid(task) == 1
    bonus = {"amount": "0.30", "reason": "Thanks"}
    url = at("bonus", study, prolific.payment(task).pk)
    assert ("Pay 0.40 USD" in send(owner, url, **bonus), prolific.bonuses()) == (True, [])
    for _ in range(2):
        pages.append(send(owner, url, **bonus, cost="0.40 USD"))
    assert prolific.bonuses() == [(task.worker, Decimal("0.30"))]
    pages += [fetch(owner, at(name, study)) for name in ("setup", "export")]
    assert task.worker in pages[-1]
    assert TOKEN not in "".join(pages)
    assert set(Action.objects.exclude(actor="").values_list("kind", flat=True)) == {
        "credentials", "recruiting", "launch", "payment", "export",
    }  # fmt: skip


def test_rejecting_and_compensating(prolific, owner):
    study = prolific.launch(seats=3, review_hours=24)
    rejected, late = prolific.work(), prolific.finish()
    prolific.time_out(late)
    prolific.sync()
    assert "Consider compensating" in owner.get(at("ledger", study)).text
    url = at("decide", study, prolific.payment(rejected).pk, "reject")
    assert "of 100 to 1,000 characters" in send(owner, url, reason="Too short", category="OTHER")
    assert "is now “rejected”" in send(owner, url, reason=REASON, category="OTHER")
    url = at("decide", study, prolific.payment(late).pk, "compensate")
    assert ("Pay 0.80 USD" in owner.get(url).text, prolific.bonuses()) == (True, [])
    send(owner, url)
    assert prolific.bonuses() == [(late.worker, prolific.reward)]


def test_invitations_and_payment_lists(http, owner):
    world = LinkWorld("invitations", http)
    study = world.launch()
    send(owner, at("invitations", study), labels="One\r\nTwo", count=1)
    assert len(fetch(owner, at("invitations", study)).splitlines()) == 4
    world.work(world.arrive("Two"))
    route = world.recruitment.pk
    assert "Mark as paid" in send(owner, at("route", study, route), list="")
    to_pay = fetch(owner, at("list", study, route, 1))
    assert to_pay.endswith("0.60,USD,reward,,Two\r\n")
    assert "Have you paid list 1?" in fetch(owner, at("mark_list", study, route, 1))
    assert world.states() == {"sent": 1}
    assert "Undo" in send(owner, at("mark_list", study, route, 1), paid="")
    assert re.search(",confirmed,0.60,.*,1,won,Two", fetch(owner, at("list", study, route, 1)))
    send(owner, at("mark_list", study, route, 1), unpaid="")
    assert fetch(owner, at("list", study, route, 1)) == to_pay
    send(owner, at("mark_list", study, route, 1), paid="")
    found = [len(owner.get(at("ledger", study), {"q": label}).context["rows"]) for label in ("two", "One")]
    assert (found, "<td>Two<" in fetch(owner, at("ledger", study))) == ([1, 0], True)
    send(owner, at("route", study, route), budget="25", reason="More replacements")
    assert (world.states(), world.recruitment.budget) == ({"confirmed": 1}, 25)


def test_each_routes_form_opens_and_amazons_endpoints_show_the_closing_date(http, owner):
    study = LinkWorld("link", http).ready()
    for route in ("link", "invitations", "prolific", "prolific-link", "connect", "sona", "mturk"):
        assert f'action="?route={route}"' in (page := owner.get(at("setup", study), {"route": route}).text)
    assert "closes for good on 30 September 2026" in page
    account = {"name": "Old", "marketplace": "mturk", "key_id": "MADEUP", "secret": "made-up", "endpoint": "Sandbox"}
    assert "closes for good" in send(owner, at("accounts", Team.of_command_line()), **account)
    assert Account.objects.get().endpoint == amazon.SANDBOX


def test_a_credential_cannot_be_pointed_at_another_endpoint_or_removed_while_in_use(prolific, owner):
    prolific.launch()
    url = at("accounts", Team.of_command_line())
    account = {"name": "prolific", "marketplace": "prolific", "secret": "made-up", "project": PROJECT}
    for address in ("https://other.invalid", "http://127.0.0.1:1"):
        assert "operator can let you" in send(owner, url, **account | {"name": "new"}, endpoint=address)
    teams.set_grant(User.objects.get().username, Grant.ADDRESSES, granted=True)
    assert "another marketplace or endpoint" in send(owner, url, **account, endpoint="https://other.invalid")
    assert "Give a public https://" in send(owner, url, **account, endpoint="http://other.invalid")
    assert "still recruits or pays" in send(owner, url, remove=prolific.account.pk)
    assert list(Account.objects.values_list("sealed", flat=True)) == [prolific.account.sealed]


def test_only_owners_spend_or_see_ids_and_only_in_their_own_team(mturk):
    study = mturk.launch(review_hours=1)
    task = mturk.work()
    mturk.sync()
    payment, editor = mturk.payment(task).pk, member(Role.EDITOR)
    for url in (at("launch", study), at("places", study), at("bonus", study, payment), at("setup", study)):
        assert "Your role does not allow this" in editor.post(url).text
    assert editor.get(at("invitations", study)).status_code == 403
    launch.pause(study)
    assert "?route=" not in editor.get(at("setup", study), {"route": "link"}).text
    assert task.worker not in editor.get(at("ledger", study)).text

    other = LinkWorld("link", mturk.http)
    other.dataset.team = Team.objects.create(name="Another lab")
    other.dataset.save()
    other.ready()
    theirs, outsider = other.ready(), member(Role.OWNER, other.dataset.team)
    assert outsider.post(at("decide", theirs, payment, "reject"), {"reason": REASON}).status_code == 404
    assert outsider.post(at("route", theirs, mturk.recruitment.pk), {"budget": 99}).status_code == 404
    assert outsider.post(at("accounts", other.dataset.team), {"remove": mturk.account.pk}).status_code == 404
    form = outsider.post(
        at("setup", theirs) + "?route=mturk", {"account": mturk.account.pk, "exclude_studies": study.pk}
    )
    assert {"account", "exclude_studies"} <= set(form.context["form"].errors)


def test_the_ledgers_queries_do_not_grow_with_its_rows(mturk, owner, django_assert_max_num_queries):
    study = mturk.launch(seats=30)
    for _ in range(25):
        mturk.work()
    mturk.sync()
    with django_assert_max_num_queries(15):
        assert owner.get(at("ledger", study)).text.count("ledger.csv") == 1
