import io
import zipfile
from datetime import timedelta

import pytest
from django.utils import timezone
from PIL import Image, ImageOps

from studies.jobs import queue
from studies.models import Action, Dataset, Role
from studies.scoring import worker
from tests.admin.conftest import member, sent, submit, url, work
from tests.datasets.test_importing import stored_files
from tests.datasets.test_sheets import workbook
from tests.factories import draft_study, launched_study, make_dataset
from tests.inference.conftest import landmarks  # noqa: F401

TABLE = "file,bmi,age\na.png,20,30\nb.png,30,17\ngone.png,25,40\nc.png,NA,50\n"
PHOTOS = {"a.png": 0, "b.png": 1}


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(f"My study/{name}", sent(name, content).read())
    return out.getvalue()


@pytest.fixture
def upload(owner, team):
    def upload(files):
        owner.post(url("upload"), {"files": [sent(*file) for file in files.items()], "trait": "BMI", "team": team.pk})
        work()
        return Dataset.objects.get()

    return upload


@pytest.mark.parametrize(
    "files",
    [
        {"lab.zip": zipped({"t.csv": TABLE, "README.txt": "Hello", "._t.csv": b"\0\5", **PHOTOS})},
        {"lab.csv": TABLE, "photos.ZIP": zipped({"old.csv": "file,bmi\n", **PHOTOS})},
        {"lab.csv": TABLE, "Thumbs.db": b"", **PHOTOS},
    ],
    ids=["one archive", "table and archive", "loose"],
)
def test_an_upload_is_shown_before_it_is_saved(upload, owner, files, settings, django_capture_on_commit_callbacks):
    dataset = upload(files)
    shown = owner.get(url("dataset", dataset))
    assert (dataset.name, dataset.saved) == ("lab", False)
    assert [photo.item for photo in shown.context["photos"]] == ["a.png", "b.png"]
    assert "The photo “gone.png” was not found" in shown.text and "It has no bmi" in shown.text
    assert "Save the dataset before" in owner.post(url("new_study", dataset), follow=True).text
    assert owner.get(url("left_out", dataset)).getvalue().decode().splitlines()[2] == "5,c.png,it has no bmi"

    with django_capture_on_commit_callbacks(execute=True):
        submit(owner, url("dataset", dataset), "details", basis="Signed consent", measurement="measured")
    dataset.refresh_from_db()
    assert (dataset.saved, dataset.basis) == (True, "Signed consent")
    assert [path.suffix for path in stored_files(settings)] == [".jpg", ".jpg"]
    assert dataset.photos.get(pairable=True).item == "a.png"
    submit(owner, url("dataset", dataset), "details", guardian_consent="on")
    assert dataset.photos.filter(pairable=True).count() == 2


def test_a_refused_table_is_corrected_by_choosing_its_table_columns_and_units(upload, owner):
    table = "Bild;Grösse;Gewicht\na;180;130\nb;160;128\n"
    dataset = upload({"lab.zip": zipped({"t.csv": table, "other.csv": "x\n1", **PHOTOS})})

    def read_again(**choices):
        owner.post(url("read_again", dataset), {"trait": "BMI", "table": "My study/t.csv", **choices})
        work()
        return owner.get(url("dataset", dataset)).text

    assert "holds 2 tables" in owner.get(url("dataset", dataset)).text
    assert "nothing to save" in owner.post(url("dataset", dataset), {"name": "x"}, follow=True).text
    assert "t.csv has no column “bmi”" in read_again()
    columns = {"item": "bild", "height": "grösse", "weight": "gewicht"}
    assert "row 2: the gewicht “130” has no unit" in read_again(**columns)
    assert "“gewicht” is read in kg." in read_again(**columns, weight_unit="kg")
    assert dataset.photos.get(item="b").value == 50
    read_again(**columns, weight_unit="lb")
    assert dataset.photos.get(item="b").value == pytest.approx(22.68, abs=0.01)


@pytest.mark.parametrize(
    ("files", "message"),
    [({"t.csv": TABLE}, "either as one ZIP or as loose files"), (PHOTOS, "without a table"), ({}, "required")],
)
def test_half_an_upload_is_refused_at_once(owner, team, files, message):
    data = {"files": [sent(*file) for file in files.items()], "trait": "BMI", "team": team.pk}
    assert message in owner.post(url("upload"), data).text
    assert not Dataset.objects.exists()


@pytest.mark.parametrize(
    ("content", "message"), [(b"PK\3\4 cut short", "nor a whole ZIP"), (zipped(PHOTOS), "holds no table")]
)
def test_a_bad_archive_is_explained_and_can_be_discarded(upload, owner, settings, content, message):
    dataset = upload({"lab.zip": content})
    assert message in owner.get(url("dataset", dataset)).text
    owner.post(url("delete_dataset", dataset))
    work()
    assert (Dataset.objects.count(), stored_files(settings)) == (0, [])


def test_an_upload_that_nobody_saves_is_dropped(upload, settings):
    dataset, kept = upload({"t.csv": TABLE, **PHOTOS}), make_dataset(pictures=None)
    long_ago = timezone.now() - timedelta(days=8)
    Dataset.objects.update(created_at=long_ago)
    dataset.jobs.update(free_at=long_ago)
    queue.resume_stale()
    work()
    assert (Dataset.objects.get(), stored_files(settings)) == (kept, [])


def test_only_an_owner_erases_a_dataset_and_it_is_logged(team, owner, settings):
    dataset = make_dataset(4, team=team)
    assert "Only an owner" in member(team, Role.EDITOR).post(url("delete_dataset", dataset), follow=True).text
    owner.post(url("delete_dataset", dataset))
    work()
    assert (Dataset.objects.count(), stored_files(settings)) == (0, [])
    assert Action.objects.values_list("kind", "subject", "actor").get() == ("erasure", "Made up", owner.user.username)


def test_a_launched_study_holds_its_dataset_in_place(team, owner):
    dataset = launched_study(make_dataset(team=team, summary={"minors": 1})).dataset
    assert "Studies use this dataset" in owner.post(url("delete_dataset", dataset), follow=True).text
    assert "not emptied" in submit(owner, url("dataset", dataset), "details", basis="").text
    assert "already has pairs" in submit(owner, url("dataset", dataset), "details", guardian_consent="on").text


@pytest.mark.usefixtures("landmarks")
@pytest.mark.parametrize(("border", "offered"), [(0, False), (200, True)])
def test_the_face_crop_is_offered_where_the_face_is_small(upload, owner, shared_data, border, offered):
    photos = {}
    for path in sorted((shared_data / "london" / "photos").iterdir())[:6:2]:
        ImageOps.expand(Image.open(path), border, "grey").save(out := io.BytesIO(), "JPEG")
        photos[path.name] = out.getvalue()
    dataset = upload({"t.csv": "file,bmi\n" + "".join(f"{name},25\n" for name in photos), **photos})
    worker.work()
    for address in (url("dataset", dataset), url("pairs", draft_study(dataset))):
        assert ("much more than a face" in owner.get(address).text) == offered


def test_an_import_run_twice_gives_the_same_dataset(upload):
    dataset = upload({"t.csv": TABLE, **PHOTOS})
    dataset.jobs.update(state="open")
    work()
    assert (dataset.jobs.get().error, dataset.photos.count(), dataset.left_out.count()) == ("", 2, 2)


def test_every_faulty_row_is_left_out_and_the_table_alone_can_be_mended(upload, owner):
    photos = {f"{at}.png": at for at in range(4)}
    dataset = upload(
        {"lab.zip": zipped({"t.csv": "file,bmi,person\n0,20,p\n0,20,p\n1,21,\n2,tall,r\n3,23,s", **photos})}
    )
    assert list(dataset.left_out.order_by("row").values_list("reason", flat=True)) == [
        "it repeats row 2",
        "its “person” is missing",
        "the bmi “tall” is not a number",
    ]
    owner.post(url("read_again", dataset), {"new_table": sent("t.csv", "file,bmi\n0,20\n1,21\n2,22\n3,23")})
    work()
    assert (dataset.photos.count(), dataset.left_out.count()) == (4, 0)
    submit(owner, url("dataset", dataset), "details", basis="Signed")
    assert list(Action.objects.order_by("pk").values_list("detail", flat=True)) == [
        "Uploaded 1 file",
        "Replaced the table",
        "Saved. “consent or licence basis”: Signed",
    ]


def test_the_sheet_and_the_person_are_asked_for_in_the_pages_own_words(upload, owner, tmp_path):
    rows = [["file", "bmi", "id"], ["0", 20, "p"], ["1", 21, "p"], ["2", 22, "q"]]
    book = workbook(tmp_path / "t.xlsx", Old=rows[:2], New=rows).read_bytes()
    dataset = upload({"t.xlsx": book, **{f"{at}.png": at for at in range(3)}})
    Dataset.objects.update(options={"value": "bmi"})
    assert '<option value="bmi" selected>' in owner.get(url("dataset", dataset)).text
    for cause, choice in [("several sheets", {}), ("may say who", {"person": "id"})]:
        error = dataset.jobs.get().error
        assert cause in error and "--" not in error
        owner.post(url("read_again", dataset), {"trait": "BMI", "sheet": "New", **choice})
        work()
    assert sorted(dataset.photos.values_list("person", flat=True)) == ["p", "p", "q"]


def test_a_person_can_be_erased_from_a_dataset_that_has_a_study(team, owner):
    dataset = draft_study(make_dataset(4, team=team)).dataset
    assert url("erase_pictured", dataset) in owner.get(url("dataset", dataset)).text
