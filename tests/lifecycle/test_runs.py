"""A study file and its --out folder."""

import shutil

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st

from studies import outputs
from studies.config import study_file
from studies.erasure import erase
from studies.errors import Refusal
from studies.lifecycle import launch, run_folders, runs
from studies.lifecycle.prepare import prepare
from studies.models import Study
from tests.site.conftest import study_path  # noqa: F401


@pytest.fixture
def resume(db, study_path):  # noqa: F811
    def resume(out, *edit):
        if edit:
            study_path.write_text(study_path.read_text().replace(*edit))
        file, resume.said = study_file.load(study_path), []
        out = study_path.parent / out
        return runs.study_for(file, study_path.parent, out, simulated=False, progress=None, say=resume.said.append)

    return resume


@pytest.fixture
def launched(resume):
    prepare(study := resume("out"))
    launch.launch(study)
    return study


def test_run_refuses_at_once_a_folder_that_holds_the_researchers_own_tables(study_path, tmp_path):  # noqa: F811
    before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
    with pytest.raises(CommandError, match=r"labels\.csv and predictions\.csv, which Pairlab did not write"):
        call_command("run", study_path, "--out", tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.glob("*.*")} == before


NAMES = st.sampled_from(["a.csv", "b.csv", "tables/a.csv"])
STEPS = st.tuples(st.sampled_from(["write", "edit", "erase"]), st.sets(NAMES, min_size=1), st.sampled_from("xy"))


@given(steps=st.lists(STEPS, max_size=8))
def test_no_order_of_writes_loses_a_file_of_the_researchers(tmp_path_factory, steps):
    out, theirs, ours = tmp_path_factory.mktemp("out"), {}, {}
    (out / "tables").mkdir()
    for act, names, text in steps:
        if act == "edit":
            for name in names:
                (out / name).write_text(f"their {text}")
                theirs[name] = f"their {text}"
                ours.pop(name, None)
        elif act == "erase":
            assert outputs.delete_written(out, "report") == len(ours)
            ours = {}
        else:
            try:
                with outputs.writing(out, "report") as staging:
                    (staging / "tables").mkdir()
                    for name in names:
                        (staging / name).write_text(text)
                ours = dict.fromkeys(names, text)
            except Refusal:
                assert names & set(theirs)
        assert {path.relative_to(out).as_posix(): path.read_text() for path in out.rglob("*.csv")} == theirs | ours


def test_an_erasure_deletes_the_report_but_not_a_file_that_was_put_back(transactional_db, launched, tmp_path):
    with run_folders.writing_report(launched, out := tmp_path / "out") as staging:
        for name in ("labels.csv", "report.html"):
            (staging / name).write_text("Pairlab's")
    (out / "labels.csv").write_text("The researcher's")
    erasure = erase.request(launched.dataset, launched.dataset.photos.first().person)
    erase.run_due(wait=True)
    erasure.refresh_from_db()
    assert [path.name for path in out.glob("[!.]*")] == ["labels.csv"] and "yourself: labels.csv" in erasure.notes[-1]


def test_an_erasure_follows_a_renamed_folder_and_reaches_the_report_made_again(transactional_db, launched, tmp_path):
    with run_folders.writing_report(launched, tmp_path / "out") as staging:
        (staging / "labels.csv").write_text("Pairlab's")
    with outputs.writing(tmp_path / "out/again", "from files") as staging:
        (staging / "replication.zip").write_text("Pairlab's")
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    call_command("erase", moved, "pictured", launched.dataset.photos.first().person, "--yes")
    assert [path.name for path in moved.rglob("[!.]*")] == ["again"]


def test_a_renamed_or_lost_folder_resumes_its_study_and_another_is_refused(resume, launched, tmp_path):
    (tmp_path / "out").rename(tmp_path / "renamed")
    assert resume("renamed") == launched
    with pytest.raises(Refusal, match=f"as study {launched.pk}, in .*renamed. It is still open"):
        resume("another")
    shutil.rmtree(tmp_path / "renamed")
    assert resume("afresh") == launched and "That folder has gone" in resume.said[0]
    launch.close(launched)
    assert resume("second") != launched and f"as study {launched.pk}" in resume.said[0]


def test_a_copy_of_a_drafts_folder_starts_another_study(resume, tmp_path):
    first = resume("out")
    shutil.copytree(tmp_path / "out", tmp_path / "copy")
    assert resume("copy", "per_cell = 4", "per_cell = 3") != first and Study.objects.count() == 2


def test_what_describes_the_data_follows_the_file_even_after_launch(resume, launched):
    resume("out", '"Drawn for a test"', '"Signed consent"\nmeasurement = "self-reported"')
    study = resume("out", '"Small"', '"Renamed"')
    assert (study.pk, study.name) == (launched.pk, "Renamed")
    assert (study.dataset.basis, study.dataset.measurement) == ("Signed consent", "self-reported")


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (("per_cell = 4\n", ""), "per_cell"),
        (("[task]", "[task]\nlanguage = 'de'"), "language"),
        (("[[models]]", "[[conditions]]\nname = 'grey'\ngrey = true\n[[models]]"), "conditions"),
    ],
)
def test_a_setting_that_is_added_or_removed_after_launch_is_a_changed_design(resume, launched, edit, named):
    with pytest.raises(Refusal, match=f"launched: {named}"):
        resume("out", *edit)
