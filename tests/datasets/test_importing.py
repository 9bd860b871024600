import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from django.core.files.storage import default_storage
from PIL import Image, ImageOps

from studies.datasets import sources
from studies.datasets.importing import fingerprint, import_dataset
from studies.datasets.minors import is_minor
from studies.errors import Refusal
from studies.models import Dataset, Photo, Team, picture_name

pytestmark = pytest.mark.django_db


def photo(seed, size=96):
    greys = np.random.default_rng(seed).integers(0, 256, (5, 5), dtype=np.uint8)
    return Image.fromarray(greys).resize((size, size), Image.Resampling.BICUBIC)


@pytest.fixture
def lab(tmp_path):
    """Write a table, and a different photo under each name."""

    def lab(text, *names):
        folder = tmp_path / "lab"
        for seed, name in enumerate(names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            photo(seed).save(folder / name, "PNG")
        (folder / "t.csv").write_text(text, "utf-8")
        return folder / "t.csv"

    return lab


def left_out(dataset):
    return list(dataset.left_out.order_by("row").values_list("row", "reason"))


def stored_files(settings):
    return [path for path in Path(settings.MEDIA_ROOT).rglob("*") if path.is_file()]


def test_london_imports_without_the_two_people_of_unknown_age(shared_data, settings):
    steps = []
    table = shared_data / "london" / "labels.csv"
    dataset = import_dataset(table, name="London", trait="age", progress=lambda *step: steps.append(step))
    assert (dataset.photos.count(), dataset.summary["people"], steps[-1]) == (200, 100, (200, 200))
    assert left_out(dataset) == [(row, "it has no age") for row in (56, 57, 182, 183)]
    assert (dataset.team, dataset.saved, dataset.summary["notes"]) == (Team.of_command_line(), True, [])
    assert len(stored_files(settings)) == 200


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize(
    ("item", "file"),
    [
        ("a.jpg", "a.JPG"),
        ("A.jpeg", "deep/er/a.jpg"),
        ("a", "a.png"),
        ("photos\\a.jpg", "photos/a.jpg"),
        ("C:\\Users\\lab\\Desktop\\a.jpg", "pictures/a.jpg"),
        ("./one/a.jpg", "set/one/a.jpg"),
        ("7", "007.bmp"),
        ("Zoë.jpg", unicodedata.normalize("NFD", "Zoë.jpg")),
    ],
)
def test_a_photo_is_found_however_its_name_was_typed(lab, tmp_path, item, file, packed):
    table = lab(f"file,bmi\n{item},20\n", file, "other.jpg", "__MACOSX/a.jpg", "._a.jpg")
    photos = Path(shutil.make_archive(tmp_path / "all", "zip", table.parent)) if packed else None
    found = import_dataset(table, name="x", photos=photos).photos.get()
    assert found.item == item
    with default_storage.open(picture_name(found.dataset_id, found.digest)) as stored:
        assert np.abs(np.asarray(Image.open(stored).convert("L"), int) - np.asarray(photo(0))).max() < 8


def test_no_row_is_given_another_rows_photo(lab):
    table = lab("file,bmi\na/1.jpg,20\nb/1.jpg,21\n2.jpg,22\n", "x/b/1.jpg", "x/2.jpg", "y/2.jpg")
    assert left_out(import_dataset(table, name="x", skip_bad_photos=True)) == [
        (2, "the photo “a/1.jpg” was not found"),
        (4, "the photo “2.jpg” could be x/2.jpg or y/2.jpg"),
    ]


@pytest.mark.parametrize(("content", "cause"), [(None, "was not found"), (b"text", "is not a JPEG")])
def test_a_bad_photo_is_refused_by_row_and_leaves_nothing(lab, settings, content, cause):
    table = lab("file,bmi\na.jpg,20\nb.jpg,21\n", "a.jpg")
    if content:
        (table.parent / "b.jpg").write_bytes(content)
    with pytest.raises(Refusal, match=f"t.csv, row 3: the photo “b.jpg” {cause}"):
        import_dataset(table, name="x")
    assert (Dataset.objects.count(), Photo.objects.count(), stored_files(settings)) == (0, 0, [])


def test_consecutive_rows_keep_their_people_when_photos_are_missing(lab):
    rows = "".join(f"{at},2{at},Male,1,img_{at}.bmp\n" for at in range(4))
    table = lab(f",bmi,gender,is_training,name\n{rows}", "img_1.bmp", "img_2.bmp", "img_3.bmp")
    dataset = import_dataset(table, name="x", person="consecutive-rows")
    assert list(dataset.photos.order_by("item").values_list("person", flat=True)) == ["p0", "p1", "p1"]
    assert left_out(dataset) == [(2, "the photo “img_0.bmp” was not found")]


@pytest.mark.parametrize(("size", "kind"), [(96, "PNG"), (96, "BMP"), (200, "JPEG"), (333, "JPEG"), (1350, "JPEG")])
def test_one_photo_on_both_sides_of_the_split_is_caught(lab, size, kind):
    table = lab("file,bmi,split\na.png,20,train\nb.png,21,test\ncopy.png,20,test\n", "a.png", "b.png")
    photo(0, size).save(table.parent / "copy.png", kind)
    with pytest.raises(Refusal, match=r"row 2: “a.png” is the same photo as “copy.png” in row 4, on the other side"):
        import_dataset(table, name="x")
    assert import_dataset(table, name="x", skip_bad_photos=True).photos.get().item == "b.png"


def test_of_two_copies_that_agree_the_first_stays(lab, settings):
    table = lab("file,bmi\na.png,20\ncopy.png,20\n", "a.png")
    photo(0, 200).save(table.parent / "copy.png")
    dataset = import_dataset(table, name="x", skip_bad_photos=True)
    assert left_out(dataset) == [(3, "“copy.png” is the same photo as “a.png” in row 2")]
    assert len(stored_files(settings)) == 1


def test_slight_variants_of_one_photo_are_kept_and_named(lab):
    table = lab("file,bmi\na.png,20\nmorph.png,21\n", "a.png")
    photo(0).point(lambda grey: grey + 1).save(table.parent / "morph.png")
    dataset = import_dataset(table, name="x")
    assert dataset.summary["notes"] == ["These look almost the same, and were all kept: “a.png” and “morph.png”."]


@pytest.mark.parametrize(("consent", "pairable"), [(False, ["b"]), (True, ["a", "b"])])
def test_minors_are_paired_only_with_guardians_consent(lab, consent, pairable):
    dataset = import_dataset(
        lab("file,bmi,age\na,20,17\nb,21,18\n", "a.png", "b.png"), name="x", guardian_consent=consent
    )
    assert sorted(dataset.photos.filter(pairable=True).values_list("item", flat=True)) == pairable


def test_an_archive_neither_writes_nor_reads_outside_itself(lab, tmp_path, settings):
    table = lab(f"file,bmi\n../../out.png,20\n{tmp_path}/lab/near.png,21\n", "a.png", "near.png")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("../../out.png", (table.parent / "a.png").read_bytes())
    dataset = import_dataset(table, name="x", photos=tmp_path / "a.zip", skip_bad_photos=True)
    assert [path.stem for path in stored_files(settings)] == [dataset.photos.get(item="../../out.png").digest]
    assert not list(tmp_path.parent.rglob("out.png"))


def test_an_archive_past_its_limit_is_refused_unread(lab, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_UNPACKED_BYTES", 1000)
    table = lab("file,bmi\na.png,20\n", "a.png")
    with pytest.raises(Refusal, match="unpacks to more than the limit"):
        import_dataset(table, name="x", photos=Path(shutil.make_archive(tmp_path / "all", "zip", table.parent)))


def test_the_fingerprint_follows_labels_and_photos_alone(lab):
    table = lab("file,bmi\na.png,20\n", "a.png")
    first = import_dataset(table, name="x", basis="Consent").fingerprint
    table.write_text("FILE;BMI\r\na.png;20,0\r\n")
    assert fingerprint(table, None, name="y") == first
    table.write_text("file,bmi\na.png,21\n")
    relabelled = fingerprint(table, None)
    photo(9).save(table.parent / "a.png")
    assert len({first, relabelled, fingerprint(table, None)}) == 3


def test_a_mirrored_copy_is_caught_unless_the_table_owns_up_to_it(lab):
    table = lab("file,bmi,split\na.png,20,test\nb.png,21,test\nflipped.png,20,train\n", "a.png", "b.png")
    ImageOps.mirror(photo(0)).save(table.parent / "flipped.png")
    with pytest.raises(Refusal, match=r"row 4: “flipped.png” is a mirror image of “a.png” in row 2, on the other side"):
        import_dataset(table, name="x")
    table.write_text("file,bmi,person\na.png,20,p\nflipped.png,20,p\n")
    assert import_dataset(table, name="x").photos.count() == 2


def test_ids_find_the_photos_that_have_them_in_their_names(lab):
    table = lab("file,bmi\nAF-2,20\nAF-21,21\n", "AF-2/SET-AF-2-021-N.jpg", "AF-21/SET-AF-21-002-N.jpg")
    assert "“AF-2” is in AF-2/SET-AF-2-021-N.jpg" in import_dataset(table, name="x").summary["notes"][0]
    photo(5).save(table.parent / "AF-2/SET-AF-2-022-HC.jpg")
    with pytest.raises(Refusal, match=r"(?s)“AF-2” could be .* give a pattern"):
        import_dataset(table, name="x")
    assert import_dataset(table, name="x", photo_pattern="SET-{item}-*-N").photos.count() == 2


def test_a_number_elsewhere_in_a_name_is_not_the_item(lab):
    table = lab("file,bmi\n1,20\n2,21\n3,22\n", "face_01_a.png", "face_02_a.png", "face_99_3.png")
    assert left_out(import_dataset(table, name="x", skip_bad_photos=True)) == [(4, "the photo “3” was not found")]


def test_a_file_of_another_format_is_named(lab):
    with pytest.raises(Refusal, match=r"there is b\.cr2, but its format is not read"):
        import_dataset(lab("file,bmi\na,20\nb,21\n", "a.png", "b.cr2"), name="x")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"\0\0\0\0\0\0\x21\0", b"\0\0\x09\0\0\0\x21\0", "compressed with Deflate64"),
        (b"xxxx.png", "样本.png".encode("gbk"), "names in a local encoding"),
    ],
)
def test_an_archive_that_cannot_be_read_says_why(lab, tmp_path, old, new, cause):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("xxxx.png"), b"")
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(Refusal, match=cause) as refusal:
        import_dataset(lab("file,bmi\n样本.png,20\n", "other.png"), name="x", photos=path)
    assert "skip_bad_photos" not in str(refusal.value)


def test_a_corrected_age_decides_who_is_a_minor(lab):
    table = lab("file,years,bmi\na,15,20\nb,19,21\n", "a.png", "b.png")
    dataset = import_dataset(table, name="x", trait="age", value="years")
    child, adult = dataset.photos.order_by("item")
    assert (child.pairable, is_minor(dataset, child), is_minor(dataset, adult)) == (False, True, False)
    child.value, adult.value = 18, 17
    assert (is_minor(dataset, child), is_minor(dataset, adult)) == (False, True)


def test_stored_photos_are_private(lab, settings):
    import_dataset(lab("file,bmi\na,20\n", "a.png"), name="x")
    (file,) = stored_files(settings)
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
