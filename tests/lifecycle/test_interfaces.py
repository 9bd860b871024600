"""The same steps, through the admin's pages and the commands."""

import hashlib
import io
import re

import httpx
import pytest
from django.core.management import CommandError, call_command

from studies import recruiting
from studies.lifecycle import amend_photos, launch
from studies.lifecycle.prepare import prepare
from studies.lifecycle.register import register
from studies.models import Erasure, Role, Study
from studies.rehearsal.participants import Refused, TaskClient
from studies.tasks import run_sweep
from tests.admin.conftest import member, submit, url, work
from tests.factories import complete, draft_study, launched_study, make_dataset, ready_study
from tests.lifecycle.conftest import busiest_photo, confirm_page, fill
from tests.site.conftest import environment, shared_key, study_path  # noqa: F401
from tests.site.test_commands import printed, start


def test_an_editor_pilots_and_preregisters(transactional_db, team, visit):
    editor, study = member(team, Role.EDITOR), ready_study(make_dataset(team=team))
    submit(editor, url("settings", study), approval="REC 27/014")
    assert b"Ethics approval: REC 27/014" in editor.get(url("ethics", study)).getvalue()
    assert "This is a pilot" in editor.post(url("new_pilot", study), {"blocks": 1}, follow=True).text
    work()
    launch.launch(trial := study.pilots.get())
    fill(trial, visit)
    page = editor.get(url("protocol", study)).text
    assert "under 750 ms" in page and "cannot keep the pilot" in page
    editor.post(url("adopt_pilot", trial))
    editor.post(url("preregister", study))
    made = study.registrations.get()
    text = editor.get(url("registration", study, made)).getvalue()
    assert hashlib.sha256(text).hexdigest() == made.sha256 and b"under 750 ms" in text


def test_only_an_owner_amends_and_confirms_the_cost_first(team, owner):
    study = launched_study(make_dataset(team=team), route={"reward": "1.50"})
    address, sent = url("amendments", study) + "?kind=answers", {"answers": 4, "reason": "A reviewer asked"}
    editor = member(team, Role.EDITOR)
    for page in (address, url("erase_participants", study), url("erase_pictured", study.dataset)):
        assert editor.post(page, sent).status_code == 403
    for cost in ({}, {"token": "of other consequences"}):
        assert "Amend, for 3.00 USD" in owner.post(address, sent | cost).text and not study.amendments.exists()
    assert "from 3 to 4" in confirm_page(owner, address, sent).text
    address, sent = url("amendments", study) + "?kind=text", {"board_contact": "rec@example.org", "reason": "Missing"}
    token = submit(owner, address, **sent).context["consequences"].token
    reply = submit(owner, address, token=token, **sent)
    assert "Corrected the board contact. The consent page became version" in reply.text
    launch.pause(study)
    setup = url("recruiting_setup", study) + "?route=invitations"
    assert "Give a reason" in submit(owner, setup).text and recruiting.current(study).route == "link"
    submit(owner, setup, reason="A class will do it")
    assert "to Single-use invitations (unpaid)" in study.amendments.last().summary


def test_an_owner_erases_and_calls_off(transactional_db, team, owner):
    dataset = make_dataset(6, team=team)
    address = url("erase_pictured", dataset)
    assert "in the past" in owner.post(address, {"everyone": "", "on": "2001-01-01"}, follow=True).text
    confirm_page(owner, address, {"who": "person-1", "on": "2099-01-01"})
    owner.post(address, {"cancel": Erasure.objects.get().pk})
    assert "loses 2 photos" in owner.post(address, {"who": "img_0.jpg"}).text and not Erasure.objects.exists()
    confirm_page(owner, address, {"who": "img_0.jpg"})
    run_sweep()
    page = owner.get(address).text
    assert "Erased 2 photos" in page and "Backups made before" in page and "person-" not in page
    assert dataset.photos.count() == 10


def test_the_pairs_page_follows_an_amendment(team, owner):
    study = launched_study(make_dataset(team=team))
    gone = study.pairs.get(kind="scored", number=1).photo_a
    amend_photos.retire_photo(study, photo=gone.item, reason="Blurred", replace=False)
    shown = owner.get(url("pairs", study)).context
    assert shown["total"] == study.pairs.filter(kind="scored").count() < 24 and len(shown["choices"]) == 6


def test_the_commands(transactional_db, study_path, visit, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sys.stdin", io.StringIO())
    out = tmp_path / "out"

    def pairlab(*arguments):
        call_command(*map(str, arguments), stdout=(said := io.StringIO()))
        return said.getvalue()

    study_path.write_text(study_path.read_text() + '[recruiting]\nreward = 1\nid_parameter = "id"\n')
    for _ in range(2):
        pairlab("ethics", study_path, "--out", out)
    assert sorted(path.name for path in out.glob("*.html")) == ["ethics-2.html", "ethics.html"]
    said = pairlab("register", study_path, "--out", out)
    assert re.search("SHA-256: (.*)", said)[1] == hashlib.sha256(next(out.glob("*.md")).read_bytes()).hexdigest()
    study = Study.objects.get()
    launch.launch(study, launch.quote(study).token)
    complete(visit(study, "w1"))
    retire = ["amend", out, "retire", busiest_photo(study).item, "--reason", "Blurred"]
    with pytest.raises(CommandError, match=r"--confirm 3\.00"):
        pairlab(*retire)
    assert "replaced in the same cell" in pairlab(*retire, "--confirm", "3")
    assert "became version" in pairlab("amend", out, "text", "approval", "--to", "REC 1", "--reason", "Granted")
    assert "to 99.00 USD" in pairlab("amend", out, "budget", 99, "--reason", "Slow", "--confirm", 99)
    assert pairlab("amend", out, "show").count("Consent version") == 2
    with pytest.raises(CommandError, match="--yes"):
        pairlab("erase", out, "participant", "w1")
    assert "kept until the pay" in pairlab("erase", out, "participant", "w1", "--yes")
    assert "Erased 2 photos" in pairlab("erase", out, "pictured", busiest_photo(study).item, "--yes")
    assert "Due on 2099-01-01" in pairlab("erase", out, "pictured", "--all", "--on", "2099-01-01", "--yes")
    assert len(re.findall(r"^\d+\. ", pairlab("erase", out, "status"), re.MULTILINE)) == 3


def test_run_pilots_and_then_bars_the_pilots_people(study_path, environment, shared_key, tmp_path):  # noqa: F811
    text = study_path.read_text().replace("block_size = 12", "block_size = 12\nanswers_per_pair = 1")
    study_path.write_text(text + '[quality]\ncatch_trials = 0\n[recruiting]\nreward = 1\nid_parameter = "id"\n')
    command, log = ["run", study_path, "--out", tmp_path / "out"], tmp_path / "log"
    with httpx.Client(trust_env=False, timeout=60) as http:
        with start([*command, "--pilot", 1, "--confirm", 1], environment, log):
            task = TaskClient(http, printed(log, r"Link: (\S+)") + "?id=early").arrive().consent()
            for position in task.unanswered():
                task.answer(position, "left")
            task.finish()
            assert printed(log, r"Allow 2 minutes and pay (\S+) USD") == "0.40"
        with start([*command, "--confirm", 2], environment, log), pytest.raises(Refused, match="related study"):
            TaskClient(http, printed(log, r"Link: (\S+)") + "?id=early").arrive()


def test_an_editor_sets_conditions_until_the_pairs_are_built(team):
    editor, study = member(team, Role.EDITOR), draft_study(make_dataset(pictures=None, team=team))

    def save(*rows):
        sent = {f"form-{at}-{name}": value for at, row in enumerate(rows) for name, value in row.items()}
        counts = {"form-TOTAL_FORMS": len(rows) + 1, "form-INITIAL_FORMS": len(study.conditions)}
        reply = editor.post(url("conditions", study), sent | counts, follow=True)
        study.refresh_from_db()
        return reply.text

    plain, brief = {"name": "plain"}, {"name": "brief", "exposure_ms": 200}
    assert "show the same thing" in save(plain, {"name": "also plain", "exposure_ms": 0})
    assert "Condition 2 name: This is needed" in save(plain, {"grey": "on"}) and study.conditions == []
    save(plain, brief, {"name": "grey", "grey": "on"})
    save(plain, brief, {"name": "grey", "grey": "on", "DELETE": "on"})
    assert study.conditions == [plain, brief]
    prepare(study)
    assert study.seats.count() == 12 and "these settings are fixed" in save(plain, brief | {"exposure_ms": 300})
    assert "“brief”: the whole photo, for at most 200 ms" in register(study).text
