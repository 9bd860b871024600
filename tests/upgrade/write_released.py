"""Write released.tar.xz with the released code: a data folder, its backup, and the same data in PostgreSQL.

    git worktree add --detach /tmp/released 1e03b10
    PYTHONPATH=/tmp/released:/tmp/released/platform python tests/upgrade/write_released.py

It imports that commit's modules, so it does not run on later ones. The faces are drawn, and the people simulated.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

WORK = Path(tempfile.mkdtemp())
KEPT, HOME = WORK / "released", WORK / "released" / "home"
os.environ |= {"PAIRLAB_HOME": str(HOME), "DJANGO_SETTINGS_MODULE": "pairlab.settings"}
STUDY = """\
name = "{name}"
[pairs]
bins = "0.5,30"
group = "none"
per_cell = 8
[task]
block_size = 4
answers_per_pair = {answers}
practice_trials = 1
[quality]
catch_trials = 2
[recruiting]
route = "{route}"
reward = 0.75
budget = 20
[[models]]
recipe = "onnx"
weights = "net.onnx"
"""
COPY_TO_POSTGRESQL = f"""
from studies.operations.copying import copy_tables, snapshot_database
with snapshot_database("{HOME / "pairlab.sqlite3"}") as alias:
    copy_tables(alias, "default")
"""


def write_studies():
    import httpx
    from django.contrib.auth.models import User
    from django.core.handlers.wsgi import WSGIHandler
    from PIL import Image
    from studies.workflows import launch, pay, recruit, study_file
    from studies.workflows.prepare import prepare
    from studies.workflows.report import write_report

    from studies import recruiting
    from studies.datasets.importing import import_dataset
    from studies.models import Team
    from studies.recruiting import lists
    from studies.recruiting.accounts import AccountForm
    from studies.rehearsal.faces import draw_dataset
    from studies.rehearsal.participants import TaskClient
    from studies.scoring import jobs, worker
    from tests.factories import complete
    from tests.inference.conftest import write_onnx

    (source := WORK / "source").mkdir()
    table = draw_dataset(source, 30)
    for photo in source.rglob("*.jpg"):
        Image.open(photo).resize((40, 40)).save(photo)
    write_onnx(source / "net.onnx", shape=("n", 3, 8, 8))
    dataset = import_dataset(table, name="Drawn", basis="Drawn for a test", drawn=True)
    User.objects.create_superuser("operator", password="a made-up password")
    account = {"name": "lab", "marketplace": "prolific", "secret": "made-up", "project": "a", "endpoint": "production"}
    assert (form := AccountForm(Team.of_command_line(), account)).is_valid() and form.save()

    def made(name, route, answers, launched=True):
        file = study_file.parse(STUDY.format(name=name, route=route, answers=answers), "study.toml")
        study = study_file.create_study(file, dataset, source)
        prepare(study)
        jobs.start(study)
        worker.work()
        assert jobs.status(study).finished, jobs.status(study)
        if launched:
            launch.launch(study, launch.quote(study).token)
        return study, recruiting.current(study)

    def visit(link):
        return TaskClient(httpx.Client(transport=httpx.WSGITransport(WSGIHandler())), link).arrive()

    closed, route = made("Closed", "invitations", 1)
    lists.invite(route, ["first", "second", "unused"])
    for _, link, *_ in lists.invitation_table(route)[1][:2]:
        complete(visit(link))
    pay.mark_list_paid(route, *pay.make_lists(route))
    recruit.sync(closed)
    closed.refresh_from_db()
    write_report(closed, WORK / "report")

    collecting, route = made("Collecting", "link", 3)
    link, finishers = recruiting.task_url(collecting), {}
    for state in ("confirmed", "sent", "owed"):
        task = visit(link)
        finishers[state] = {"link": task.link, "code": complete(task)["code"]}
        recruit.sync(collecting)
        if state != "owed":
            (number,) = pay.make_lists(route)
        if state == "confirmed":
            pay.mark_list_paid(route, number)
    pay.give_bonus(route, finishers["owed"]["code"], Decimal("0.25"), "Thank you")
    complete(visit(link), correct=False)
    visit(link).consent().post("withdraw")
    with patch("time.time", return_value=4_102_444_800):  # In 2100, so that its token never reads as expired.
        page = visit(link).consent()
    complete(page, stop_after=3)
    made("Ready", "link", 1, launched=False)
    shutil.copy(WORK / "report" / "answers.csv", KEPT)
    shutil.copy(WORK / "report" / "predictions.csv", KEPT)
    return {"finishers": finishers, "open_page": {"link": page.link} | page.sitting}


def write_postgresql():
    from tests.services import Postgres, postgres_programs

    with Postgres("fsync=off") as postgres:
        there = os.environ | {"PAIRLAB_DATABASE_URL": postgres.url}
        for command in (["migrate"], ["shell", "-c", COPY_TO_POSTGRESQL]):
            subprocess.run([sys.executable, "-m", "django", *command, "-v0"], env=there, check=True)
        dumping = [postgres_programs() / "pg_dump", "--inserts", "--no-owner", "--no-comments", postgres.url]
        lines = subprocess.run(dumping, capture_output=True, text=True, check=True).stdout.splitlines(keepends=True)
    (KEPT / "postgresql.sql").write_text("".join(line for line in lines if not line.startswith(("--", "\\", "SET "))))


def main():
    import django

    django.setup()
    from django.apps import apps
    from django.core.management import call_command
    from django.db import connection

    call_command("migrate", verbosity=0)
    known = write_studies()
    known["rows"] = {model.__name__: model.objects.count() for model in apps.get_app_config("studies").get_models()}
    (KEPT / "known.json").write_text(json.dumps(known, indent=1))
    call_command("backup", KEPT / "backup.zip")
    connection.close()
    write_postgresql()
    with tarfile.open(Path(__file__).with_name("released.tar.xz"), "w:xz", preset=9) as archive:
        for name in ("home/pairlab.sqlite3", "home/secret.key", "home/files", *(path.name for path in KEPT.iterdir())):
            if name != "home":
                archive.add(KEPT / name, name)
    shutil.rmtree(WORK)


if __name__ == "__main__":
    main()
