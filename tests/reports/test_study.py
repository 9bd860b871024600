import zipfile

import pandas as pd
import pytest

from studies import recruiting
from studies.errors import Refusal
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.lifecycle.primary import primary_contrast
from studies.models import Contestant, ModelAnswer, Sitting, Study
from studies.participation.seats import open_count
from studies.rehearsal.participants import TaskClient
from studies.reports.study import write_report
from studies.scoring import control, worker
from studies.scoring.contestants import add_contestant
from tests.factories import complete, draft_study, make_dataset, ready_study
from tests.participation.checks import exclude
from tests.reports.conftest import assert_same_tables, pairlab

pytestmark = pytest.mark.django_db


def enter(study, folder, name, sign=1):
    """Enter predictions that are all right or, with a negative sign, all wrong."""
    photos = pd.DataFrame(study.dataset.photos.values("item", "value"))
    photos.assign(prediction=sign * photos["value"]).to_csv(folder / f"{name}.csv", index=False)
    add_contestant(study, {"predictions": f"{name}.csv", "name": name}, folder)


def begin(folder, dataset=None, **fields):
    study = draft_study(dataset, **fields)
    enter(study, folder, "oracle")
    prepare(study)
    worker.work()
    launch.launch(study, launch.quote(study).token)
    return study


def visit(http, study):
    return TaskClient(http, recruiting.task_url(study)).arrive()


def test_a_finished_study_exports_what_gives_the_same_numbers(http, tmp_path, no_figures):
    study = begin(tmp_path, make_dataset(120, split=True), audit_group="gender", audit_pairs=12, audit_people=True)
    complete(visit(http, study))
    exclude(study.sittings.get(), "too-fast")
    complete(visit(http, study), stop_after=2)
    study.seats.update(free_at=study.created_at)
    while open_count(study):
        complete(visit(http, study))
    study.move(Study.State.CLOSED)

    out = tmp_path / "my report"
    pairlab(write_report(study, out))
    assert_same_tables(out / "tables", out / "again" / "tables")
    headers = {name: ",".join(pd.read_csv(out / f"{name}.csv")) for name in ("pairs", "answers", "predictions")}
    assert headers == {
        "pairs": "pair,category,bin_low,bin_high,item_a,item_b,value_a,value_b",
        "answers": "worker,left,right,chosen,response_ms",
        "predictions": "item,prediction,model",
    }
    table = pd.read_csv(out / "accuracy_by_bin.csv").drop_duplicates("contestant")
    assert table.loc[:, "contestant":"correct"].dropna(axis=1).to_numpy().tolist() == [
        ["humans", "all", 24, 72, 72],
        ["oracle", "all", 24, 24, 24],
    ]
    trials = pd.read_csv(out / "trials.csv")
    assert trials.groupby("status")["sitting"].nunique().to_dict() == {"excluded": 1, "started": 1, "won": 9}
    assert set(trials["kind"]) == {"scored", "catch", "audit"}
    assert (trials.query("kind == 'scored'")[["correct", "model_correct"]] == 1).all(axis=None)
    assert pd.read_csv(out / "tables" / "audit.csv")[["contestant", "answers", "share"]].to_numpy().tolist() == [
        ["oracle", 12, 0.5],
        ["humans", 36, 0.5],
    ]
    page = (out / "report.html").read_text()
    assert [text for text in ("Partial results", "Short of", "Simulated") if text in page] == []
    for text in [
        "An open link does not say who anyone is",
        "from its 120 test photos",
        "25% of answers under 300 ms",
        "Provenance of “oracle”",
    ]:
        assert text in page


def test_a_study_under_way_is_partial_and_counts_what_is_missing(http, tmp_path, no_figures):
    study = begin(tmp_path, catch_trials=0, about_you="Gender | woman | man\nComments")
    task = visit(http, study).consent()
    task.answer(0, "skip")
    task.answer(1, "unseen")
    complete(task)
    study.sittings.update(about_you={"Gender": "woman", "Comments": "I am Secret Name"})
    visit(http, study).consent().post("withdraw")
    study.participants.filter(sittings__state=Sitting.State.WON).update(worker_id="A3MTURK")
    write_report(study, tmp_path)

    flow = pd.read_csv(tmp_path / "tables" / "flow.csv").set_index("step")["count"]
    steps = ["No answer: pair skipped", "No answer: a photo failed to load", "Answers in the main figure"]
    assert flow[[*steps, "Sittings withdrawn"]].tolist() == [1, 1, 10, 1]
    page, trials = ((tmp_path / name).read_text() for name in ("report.html", "trials.csv"))
    assert "Partial results" in page
    assert "24 of the 24 pairs, 14 of them with none. In all, 62 answers and 5 seats are wanting" in page
    assert ("Secret Name" in trials, "withdrawn" in trials, "A3MTURK" in trials) == (True, True, False)
    with zipfile.ZipFile(tmp_path / "replication.zip") as archive:
        shared = "".join(archive.read(name).decode() for name in archive.namelist())
    assert [word for word in ("woman", "Secret Name", "A3MTURK", "img_", "person-") if word in shared] == ["woman"]


def test_a_late_model_is_exploratory_and_cannot_shrink_the_comparison(http, tmp_path, no_figures):
    study = begin(tmp_path, answers_per_pair=1)
    while open_count(study):
        complete(visit(http, study))
    enter(study, tmp_path, "late", sign=-1)
    enter(study, tmp_path, "gappy")
    control.start(study)
    worker.work()
    study.contestants.get(name="gappy").predictions.filter(photo=study.pairs.filter(kind="scored")[0].photo_a).delete()
    write_report(study, tmp_path)
    table = pd.read_csv(tmp_path / "accuracy_by_bin.csv").drop_duplicates("contestant")
    assert table[["contestant", "pairs", "accuracy"]].to_numpy().tolist() == [
        ["humans", 24, 1],
        ["oracle", 24, 1],
        ["late", 24, 0],
    ]
    page = (tmp_path / "report.html").read_text()
    assert "“late” (exploratory)" in page
    assert "“gappy” is not in this report, because it lacks predictions" in page


def test_a_rehearsal_is_labelled_even_before_any_answer_or_prediction(tmp_path):
    with pytest.raises(Refusal, match="no pairs"):
        write_report(draft_study(), tmp_path)
    study = ready_study(make_dataset(pictures=None, name="Drawn"), simulated=True)
    study.dataset.drawn = True
    study.dataset.save()
    assert pairlab(write_report(study, tmp_path)).startswith("SIMULATED ANSWERS, DRAWN FACES")
    assert {tuple(pd.read_csv(path).columns[-2:]) for path in tmp_path.rglob("*.csv")} == {("drawn_faces", "simulated")}
    assert "is not in this report" in (tmp_path / "report.html").read_text()


def test_conditions_groups_and_a_model_that_answers_pairs_come_back_from_the_exports(http, tmp_path, no_figures):
    study = begin(
        tmp_path, answers_per_pair=2, conditions=[{"name": "long"}, {"name": "brief", "exposure_ms": 2000}],
        about_you="Age | Young | Old", participants_by="age", primary_contrast="conditions", refusals="wrong",
    )  # fmt: skip
    while open_count(study):
        complete(visit(http, study))
    for sitting in study.sittings.select_related("seat"):
        Sitting.objects.filter(pk=sitting.pk).update(about_you={"Age": ["Young", "Old"][sitting.seat.number % 2]})
    vlm = study.contestants.create(name="vlm", recipe="vlm:x", state=Contestant.State.DONE, exploratory=True)
    ModelAnswer.objects.bulk_create(
        ModelAnswer(contestant=vlm, pair=pair, condition=condition, a_on_left=a_on_left, choice=choice)
        for pair in study.pairs.filter(kind="scored")
        for condition, choice in enumerate(["right", "refused"])
        for a_on_left in (True, False)
    )
    out = tmp_path / "out"
    pairlab(write_report(study, out))
    assert_same_tables(out / "tables", out / "again" / "tables")
    table = pd.read_csv(out / "accuracy_by_bin.csv").drop_duplicates(["contestant", "condition"])
    assert table[["contestant", "condition", "answers", "accuracy"]].to_numpy().tolist() == [
        ["humans", "long", 48, 1], ["humans", "brief", 48, 1], ["oracle", "long", 24, 1], ["oracle", "brief", 24, 1],
        ["vlm", "long", 48, 0.5], ["vlm", "brief", 48, 0],
    ]  # fmt: skip
    contrasts = pd.read_csv(out / "contrasts.csv").dropna(subset="verdict")
    assert contrasts.query("primary")[["kind", "first", "second"]].to_numpy().tolist() == [
        ["conditions", "long", "brief"]
    ]
    assert contrasts.query("kind == 'participants'")[["first", "pairs"]].to_numpy().tolist() == [["old", 24]] * 2
    assert {"condition", "exposed_ms", "excluded_by"} <= set(pd.read_csv(out / "trials.csv"))

    for state in (Contestant.State.SCORING, Contestant.State.FAILED):
        assert study.contestants.get(primary=True).move(state)
    Study.objects.filter(pk=study.pk).update(primary_contrast="interaction")
    write_report(study, tmp_path / "failed")
    assert "no other takes its place" in (tmp_path / "failed" / "report.html").read_text()
    assert pd.read_csv(tmp_path / "failed" / "accuracy_by_bin.csv")["answers"].max() == 48


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"primary_contrast": "interaction"}, "needs a model and two conditions"),
        ({"about_you": "Comments", "participants_by": "Comments"}, "not one of the questions"),
        ({"about_you": "Age | a | b", "participants_by": "Age", "answers_per_pair": 1}, "2 or more answers"),
    ],
)
def test_an_analysis_that_could_never_be_given_is_refused_beforehand(fields, cause):
    with pytest.raises(Refusal, match=cause):
        primary_contrast(draft_study(make_dataset(8, pictures=None), **fields))
