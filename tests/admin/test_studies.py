import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from studies.errors import Refusal
from studies.lifecycle import editing, launch
from studies.models import Action, Study
from studies.rehearsal.participants import TaskClient
from studies.scoring import worker
from tests.admin.conftest import sent, submit, url, work
from tests.factories import SMALL, complete, draft_study, launched_study, make_dataset, ready_study


@pytest.fixture
def dataset(team):
    return make_dataset(team=team)


def predictions(dataset):
    return sent("guess.csv", "item,prediction\n" + "".join(f"{p.item},{p.value}\n" for p in dataset.photos.all()))


def test_the_preset_shows_its_short_cells_and_builds_once_it_fits(owner, dataset):
    pairs = owner.post(url("new_study", dataset)).url
    work()
    study, shown = Study.objects.get(), owner.get(pairs).context
    assert (study.per_cell, shown["cells"], shown["total"]) == (20, 45, 900)
    assert shown["short"] > 0

    submit(owner, pairs, build="")
    work()
    assert "Building the pairs stopped" in owner.get(pairs).text

    submit(owner, pairs, bins=SMALL["bins"])
    work()
    fits = min(capacity for row in owner.get(pairs).context["grid"]["rows"] for capacity in row["cells"])
    submit(owner, pairs, per_cell=fits, build="")
    work()
    shown = owner.get(pairs, {"cell": fits + 1}).context
    assert shown["total"] == 6 * fits
    assert {(pair.category, pair.bin_low) for pair in shown["pairs"]} == {("female-female", 5)}
    assert "stopped" not in owner.get(url("study", study)).text


def test_pictures_that_stopped_are_explained_and_can_be_made_again(owner, dataset):
    study = ready_study(dataset, conditions=[{"name": "grey", "grey": True}])
    assert "<strong>Making the pictures</strong>: 0 of 120" in owner.get(url("pairs", study)).text
    dataset.chunks.update(state="failed", error="The disk is full.")
    shown = owner.get(url("pairs", study)).text
    assert "Making the pictures has stopped" in shown and "The disk is full." in shown
    assert "The disk is full." in owner.get(url("preview", study), follow=True).text
    shown = owner.post(url("pairs", study), {"pictures": ""}, follow=True).text
    assert "<strong>Making the pictures</strong>: 0 of 120" in shown and "has stopped" not in shown


def test_a_missing_page_and_a_stale_form_are_explained(owner, client):
    assert "a team that you are not in" in owner.get(url("study", 999)).text
    assert "/admin/" not in client.get("/s/no/such/page/").text.replace("/static/admin/", "")
    owner.handler.enforce_csrf_checks = True
    refused = owner.post(url("upload"))
    assert (refused.status_code, "This form is out of date" in refused.text) == (403, True)


def test_pairs_fix_the_design_until_they_are_dropped(owner, dataset):
    study = ready_study(dataset)
    untouched = owner.get(url("settings", study)).context["form"]["consent"].value().replace("\n", "\r\n")
    submit(owner, url("settings", study), debrief="Thanks.\r\nBye.", consent=untouched, block_size=5)
    study.refresh_from_db()
    assert (study.debrief, study.consent, study.block_size) == ("Thanks.\nBye.", "", 12)
    owner.post(url("redesign", study))
    work()
    submit(owner, url("settings", study), block_size=5)
    study.refresh_from_db()
    assert (study.state, study.block_size, study.pairs.count()) == ("draft", 5, 0)


def test_settings_freeze_at_launch(owner, dataset):
    study = ready_study(dataset)
    opened_before = Study.objects.get()
    launch.launch(study)
    frozen = study.settings()
    submit(owner, url("settings", study), name="Renamed", question="Another?", margin=9)
    submit(owner, url("pairs", study), seed=5)
    assert "frozen" in owner.post(url("redesign", study), follow=True).text
    assert "so it stays" in owner.post(url("delete_study", study), follow=True).text
    with pytest.raises(Refusal, match="fixed"):
        editing.change(opened_before, {"margin": 9})
    study.refresh_from_db()
    assert (study.name, study.settings()) == ("Renamed", frozen)


def test_a_copy_and_an_uploaded_study_file_have_the_same_settings(owner, dataset):
    study = draft_study(dataset, question="Who weighs more?", seed=7, about_you="Your age\nHand | left | right")
    owner.post(url("copy", study))
    owner.post(url("new_study", dataset), {"file": sent("s.toml", owner.get(url("study_file", study)).getvalue())})
    assert [one.settings() for one in Study.objects.all()] == [study.settings()] * 3
    refused = owner.post(url("new_study", dataset), {"file": sent("s.toml", "[pairs]\nsed = 1")}, follow=True)
    assert "Did you mean “seed”" in refused.text and Study.objects.count() == 3


def test_the_plan_is_shown_only_for_the_design_it_was_made_for(owner, dataset):
    study = draft_study(dataset)
    owner.post(url("plan", study))
    work()
    assert study.jobs.get().error == ""
    assert owner.get(url("plan", study)).context["plan"].rows[0][:2] == ["Pairs", "24"]
    submit(owner, url("pairs", study), per_cell=3)
    assert not owner.get(url("plan", study)).context["plan"]


def test_models_are_added_from_uploads_and_never_from_the_servers_files(owner, dataset):
    study = ready_study(dataset)
    refused = submit(owner, url("models", study), recipe="vgg-face", weights="/tmp/weights.pth")
    assert "takes 1 weights file, not 0" in refused.text
    submit(owner, url("models", study), recipe="default", result=predictions(dataset))
    default, guess = study.contestants.all()
    owner.post(url("model", study, guess))
    owner.post(url("model", study, default), {"remove": ""})
    work()
    worker.work()
    assert study.contestants.values_list("name", "primary", "state").get() == ("guess", True, "done")


def test_the_live_page_follows_collection_through_to_a_logged_download(owner, dataset, http):
    study = launched_study(dataset)
    link = f"http://localhost/s/{study.key}/"
    complete(TaskClient(http, link).arrive())
    complete(TaskClient(http, link).arrive(), ms=10)
    complete(TaskClient(http, link).arrive(), stop_after=2)
    live = owner.get(url("study", study)).context
    assert (live["counts"].won, live["counts"].active, live["flags"]) == (1, 1, [("answered too fast", 1)])
    assert sum(cell["got"] for row in live["grid"]["rows"] for cell in row["cells"]) == 12

    owner.post(url("report", study))
    work()
    assert not owner.get(url("report", study)).context["stale"]
    for action, state in [("pause", "paused"), ("resume", "collecting"), ("close", "closed")]:
        assert owner.post(url(action, study), follow=True).context["study"].state == state
    assert owner.get(url("report", study)).context["stale"]
    assert len(owner.get(url("report_file", study, "answers.csv")).getvalue().splitlines()) == 13
    assert owner.get(url("report_file", study, "..")).status_code == 404
    kinds = list(Action.objects.exclude(kind="study").order_by("pk").values_list("kind", flat=True))
    assert kinds == ["launch", "pause", "resume", "close", "export"]
    assert "answers.csv" in owner.get(url("team_log", dataset.team), {"kind": "export"}).text


def test_a_rehearsal_with_answers_can_be_deleted(owner, dataset, http):
    study = launched_study(dataset, simulated=True)
    complete(TaskClient(http, f"http://localhost/s/{study.key}/").arrive())
    owner.post(url("delete_study", study))
    work()
    assert not Study.objects.exists() and dataset.photos.count() == 120


def test_the_design_recommended_for_a_wanted_precision_can_be_adopted(owner, dataset):
    study = draft_study(dataset, per_cell=10, answers_per_pair=10)
    owner.post(url("plan", study), {"precision": 40, "overall": "on"})
    work()
    recommended = owner.get(url("plan", study)).context["plan"].recommended.model_dump()
    owner.post(url("plan", study), {"adopt": ""})
    assert Study.objects.values("per_cell", "answers_per_pair").get() == recommended
    assert recommended["per_cell"] * recommended["answers_per_pair"] < 100


def test_no_page_makes_more_queries_for_more_rows(owner, dataset):
    def queries(study):
        found = {}
        for name in ("study", "pairs", "settings", "models", "report", "dataset", "index", "datasets"):
            subjects = {"dataset": [study.dataset], "index": [], "datasets": []}.get(name, [study])
            with CaptureQueriesContext(connection) as made:
                owner.get(url(name, *subjects))
            found[name] = len(made)
        return found

    few = queries(launched_study(dataset, per_cell=1))
    assert queries(launched_study(make_dataset(200, pictures=None, team=dataset.team), per_cell=30)) == few
