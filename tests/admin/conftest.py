import io

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from studies import tasks
from studies.jobs import leases
from studies.models import Role, Team
from tests.datasets.test_importing import photo


@pytest.fixture(autouse=True)
def quiet_heartbeat(monkeypatch):
    """Its thread would wait for the transaction that a test runs in."""
    monkeypatch.setattr(leases, "HEARTBEAT_SECONDS", 3600)


@pytest.fixture
def team(db):
    return Team.objects.create(name="Perception lab")


@pytest.fixture
def owner(team):
    return member(team, Role.OWNER)


def member(team, role, **fields):
    """A client logged in as a new member of the team."""
    client = Client()
    client.user = User.objects.create(username=f"user{User.objects.count()}", **fields)
    team.memberships.create(user=client.user, role=role)
    client.force_login(client.user)
    return client


def url(name, *subjects):
    return reverse(f"admin:{name}", args=[getattr(subject, "pk", subject) for subject in subjects])


def work():
    """Do what a worker would."""
    tasks.run_jobs()


def submit(client, address, form="form", **changes):
    """Send a page's form back as a browser would, with some fields changed."""
    shown = client.get(address).context[form]
    values = {field.name: field.value() for field in shown if field.value() not in (None, False)}
    values |= {field.name: 0 for field in shown if field.value() == 0 and field.widget_type == "number"}
    return client.post(address, values | changes, follow=True)


def sent(name, content):
    if isinstance(content, int):
        photo(content).save(out := io.BytesIO(), "PNG")
        return SimpleUploadedFile(name, out.getvalue())
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)
