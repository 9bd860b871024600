"""Open the released data, or restore its backup, and finish its study. The test runs it, with PAIRLAB_HOME set."""

import json
import sys
from decimal import Decimal
from pathlib import Path

import django
import httpx
import pandas as pd

django.setup()

from django.apps import apps  # noqa: E402
from django.core.handlers.wsgi import WSGIHandler  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.test import Client  # noqa: E402

from studies import recruiting  # noqa: E402
from studies.lifecycle import launch, pay, recruit  # noqa: E402
from studies.models import Account, Answer, Study  # noqa: E402
from studies.models.sealing import unseal  # noqa: E402
from studies.operations import doctor  # noqa: E402
from studies.recruiting import lists  # noqa: E402
from studies.rehearsal.participants import TaskClient  # noqa: E402
from studies.reports.records import read_study  # noqa: E402
from studies.scoring import control as scoring  # noqa: E402
from tests.factories import complete  # noqa: E402
from tests.participation.checks import assert_exactly_filled  # noqa: E402

folder, restoring = Path(sys.argv[1]), sys.argv[2] == "restore"
known = json.loads((folder / "known.json").read_text())
http = httpx.Client(transport=httpx.WSGITransport(WSGIHandler()))
REDEALT = {"Pair"}  # A study that has not launched loses its catch pairs.


def come_back(personal_address):
    """The page's script takes the last part of such an address as the return code."""
    return TaskClient(http, f"{personal_address}#{personal_address.split('/')[-2]}").arrive()


def opens_whole():
    for name, rows in known["rows"].items():
        found = apps.get_model("studies", name).objects.count()
        assert found == rows or name in REDEALT or (name == "Action" and found > rows), (name, found, rows)
    assert unseal(Account.objects.get().sealed) == ["", "made-up"]
    admin = Client()
    admin.post("/admin/login/", {"username": "operator", "password": "a made-up password"}, SERVER_NAME="localhost")
    for study in Study.objects.all():
        assert scoring.status(study).finished, study
        for page in ("", "models/", "payments/"):
            assert admin.get(f"/admin/studies/{study.pk}/{page}", SERVER_NAME="localhost").status_code == 200


def the_closed_study_has_its_results(study):
    assert (study.state, recruiting.spending(study)["USD"].confirmed) == ("closed", Decimal("1.50"))
    invited = lists.invitation_table(recruiting.current(study)).rows
    assert [row[3] for row in invited] == ["finished", "finished", "unused"]
    evidence = read_study(study, []).evidence
    assert len(evidence.answers) == len(pd.read_csv(folder / "answers.csv")) == 8
    stored = dict(study.contestants.get().predictions.values_list("photo__item", "value"))
    for item, prediction in pd.read_csv(folder / "predictions.csv")[["item", "prediction"]].to_numpy():
        assert abs(stored[item] - prediction) < 1e-6


def the_ledger_stands(study):
    payments = lists.payments_of(study)
    for state, finisher in known["finishers"].items():
        expected = "unknown" if restoring and state != "confirmed" else state
        assert payments.get(worker_id=finisher["code"], kind="reward").state == expected
        assert come_back(finisher["link"]).sitting["handOff"]["code"] == finisher["code"]
    if restoring:
        assert study.state == "paused"
        pay.decide_all(list(payments.filter(state="unknown")), "send_again")
        launch.resume(study)


def collection_finishes(study):
    page, answers = known["open_page"], Answer.objects.count()
    # The page that was open is told to reload, and then carries on where it was.
    late = {"token": page["token"], "answers": [{"position": 3, "choice": "left", "ms": 900}]}
    reply = http.post(httpx.URL(page["link"]).join("/t/answers"), json=late)
    assert (reply.status_code, Answer.objects.count()) == (403, answers) and "link again" in reply.text
    task = come_back(page["link"])
    assert (task.sitting["id"], task.sitting["answered"]) == (page["id"], [0, 1, 2])
    assert task.photo(3, "left").content[:2] == b"\xff\xd8"
    complete(task)
    for _ in range(2):
        complete(TaskClient(http, recruiting.task_url(study)).arrive())
    recruit.sweep()
    study.refresh_from_db()
    assert study.state == "closed"
    assert_exactly_filled(study)
    rewards = lists.payments_of(study).filter(kind="reward")
    assert rewards.count() == len(set(rewards.values_list("worker_id"))) == 7


def the_ready_study_launches(study):
    assert doctor.study(study) == "ready to launch"
    launch.launch(study, launch.quote(study).token)
    complete(TaskClient(http, recruiting.task_url(study)).arrive())
    assert (study.earlier_rules, study.sittings.get().state) == (False, "won")


if restoring:
    call_command("restore", folder / "backup.zip")
else:
    call_command("migrate", verbosity=0)
opens_whole()
the_closed_study_has_its_results(Study.objects.get(name="Closed"))
the_ledger_stands(Study.objects.get(name="Collecting"))
collection_finishes(Study.objects.get(name="Collecting"))
the_ready_study_launches(Study.objects.get(name="Ready"))
