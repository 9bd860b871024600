import io
import re
import tomllib
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from inference.training.loop import Training
from studies.classifiers import benchmarks, from_file, labels
from studies.config import benchmark_file
from studies.errors import Refusal
from studies.models import Benchmark, Chunk, Dataset, FaceCount, Photo, Role, Team
from studies.reports import benchmark as report
from studies.scoring import control, worker
from tests.admin.conftest import member, submit, url
from tests.training.conftest import COLOURS, Killed, coloured, kill, revive, stored_weights, tinted, write_onnx

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def enabled(settings):
    settings.PAIRLAB_BENCHMARKS = True


@pytest.fixture
def make(small_network, tmp_path):
    write_onnx(tmp_path / "net.onnx")

    def make(*datasets, **fields):
        models = [small_network, {"recipe": "onnx", "weights": "net.onnx"}]
        return benchmarks.create("Tints", [(one, "Colour") for one in datasets], models, tmp_path, **fields)

    return make


def run(benchmark):
    benchmarks.start(benchmark)
    worker.work()
    benchmark.refresh_from_db()
    return benchmarks.status(benchmark)


def table(benchmark, name):
    return pd.read_csv(io.BytesIO(report.files(benchmark)[name]))


def everything():
    return {model.__name__: list(model.objects.values()) for model in apps.get_app_config("studies").get_models()}


def test_a_network_is_tested_beside_a_frozen_backbone_and_only_totals_remain(make, interrupt):
    benchmark = make(coloured())
    before, files = everything(), set(Path(default_storage.path("")).rglob("*.*"))
    during = []
    interrupt(5, lambda: during.extend(stored_weights()))
    assert run(benchmark).finished

    summary = table(benchmark, "summary.csv").set_index("model")
    assert summary["test_photos"].to_dict() == {"alexnet": 30, "onnx": 30}
    assert summary["accuracy"].min() > 0.9
    assert summary["parameters"].tolist() == [267, 75]
    assert table(benchmark, "curves.csv")["epoch"].tolist() == list(range(1, 9))
    assert table(benchmark, "confusion.csv").groupby("true")["photos"].sum().to_dict() == dict.fromkeys(COLOURS, 20)

    assert len(during) == 1
    assert set(Path(default_storage.path("")).rglob("*.*")) == files
    after = everything()
    # Photos' groups, which alone feed an audit, and the predictions are among the tables that did not change.
    assert {name for name in after if after[name] != before[name]} <= {
        "Benchmark",
        "Classifier",
        "Chunk",
        "Feature",
        "FeatureSource",
        "Heartbeat",
    }
    for totals in benchmark.classifiers.values_list("totals", flat=True):
        assert set(totals) == {"confusion", "in_top_2", "classes", "curves", "seconds", "facts"}
    assert not Chunk.objects.exclude(result={}, digests=[]).exists()
    kept = repr([after["Benchmark"], after["Classifier"], report.files(benchmark)])
    assert "secret" not in kept
    assert not any(digest in kept for digest in Photo.objects.values_list("digest", flat=True))


@pytest.mark.parametrize("ending", ["stop", "delete", "delete the dataset", "turn off", "fail"])
def test_weights_go_however_it_ends(make, interrupt, settings, monkeypatch, ending):
    benchmark = make(coloured())
    interrupt(3, kill)
    with pytest.raises(Killed):
        run(benchmark)
    assert stored_weights()
    if ending in ("stop", "delete"):
        getattr(benchmarks, ending)(benchmark)
    elif ending == "delete the dataset":
        benchmark.dataset.delete()
        control.resume_stale()
    else:
        settings.PAIRLAB_BENCHMARKS = ending == "fail"
        monkeypatch.setattr(Training, "_end_epoch", lambda self: self._require_finite(False))
        revive()
        assert re.search("turned off|diverged", benchmarks.status(benchmark).error)
    assert not stored_weights()


def test_it_is_off_until_the_operator_turns_it_on(make, settings, tmp_path):
    settings.PAIRLAB_BENCHMARKS = False
    with pytest.raises(Refusal, match="turned off"):
        make(coloured())
    with pytest.raises(CommandError, match="turned off"):
        call_command("benchmark", tmp_path / "any.toml", out=tmp_path / "out")
    assert not Benchmark.objects.exists()


def test_unlabelled_photos_are_never_read(make):
    dataset = coloured(people=66)
    unlabelled = dataset.photos.order_by("-pk")[:12]
    for photo in unlabelled:
        default_storage.delete(f"photos/{dataset.pk}/whole/{photo.digest}.jpg")
    Photo.objects.filter(pk__in=[photo.pk for photo in unlabelled]).update(groups={"colour": ""})
    assert run(benchmark := make(dataset)).finished
    assert benchmark.counts["left_out"] == {"It has no label": 12}


def test_a_class_too_small_to_hide_a_person_is_refused(make):
    with pytest.raises(Refusal, match="“blue” has 4 of the people in the test photos, and needs 5"):
        make(coloured(people=48))
    assert not Benchmark.objects.exists()


def test_datasets_and_classes_are_merged_by_a_mapping(make):
    datasets = coloured(0), coloured(1, names=["rouge", "vert", "bleu"]), coloured(0, people=3)
    classes = [("Warm", ["Red", "rouge"]), ("Cool", ["blue", "bleu", "vert"])]
    with pytest.raises(Refusal, match="say nothing of these labels: green"):
        make(*datasets, mapping=benchmarks.mapping_of(classes, []))
    assert run(benchmark := make(*datasets, mapping=benchmarks.mapping_of(classes, ["green"]))).finished
    assert benchmark.counts["left_out"] == {
        "Its label is mapped to no class": 42,
        "Another dataset has the same photo": 4,
    }
    assert table(benchmark, "classes.csv")[["class", "photos"]][:2].to_numpy().tolist() == [["Cool", 30], ["Warm", 20]]


def test_a_photo_with_no_face_is_dropped_for_every_model_and_counted_by_group(make):
    benchmark = make(dataset := coloured(people=72))
    benchmark.classifiers.filter(recipe="onnx").update(crop="mid-face")
    for photo in dataset.photos.filter(groups__colour="red")[:3]:
        FaceCount.objects.create(dataset=dataset, crop="mid-face", digest=photo.digest, faces=0)
    rows, counts = labels.rows_of(benchmark)
    assert len(rows) == 141
    assert counts["no_face"] == [["class", "blue", 48, 0], ["class", "green", 48, 0], ["class", "red", 48, 3]]


def test_fairface_and_utkface_are_read_as_published(tmp_path):
    rng = np.random.default_rng(0)
    for part, people in ("train", 20), ("val", 10):
        (tmp_path / "ff" / part).mkdir(parents=True)
        lines = ["file,age,gender,race,service_test"]
        for n in range(people):
            (tmp_path / "ff" / part / f"{n}.jpg").write_bytes(tinted("red", rng))
            lines.append(f"{part}/{n}.jpg,more than 70,Male,{['East Asian', 'Black'][n % 2]},True")
        (tmp_path / f"fairface_label_{part}.csv").write_text("\n".join(lines))
    with ZipFile(tmp_path / "utk.zip", "w") as archive:
        for name in ["9_1_2_2016", "30_0_1_2017", "30_0_4_2017", "39_1_20170116174525125"]:
            archive.writestr(f"UTKFace/{name}.jpg.chip.jpg", tinted("blue", rng))
    (tmp_path / "b.toml").write_text("""
        column = "race"
        split = "given"
        leave_out = "others"
        classes = {Asian = ["asian", "East Asian"], Black = "black"}
        datasets = [{format = "fairface", photos = "ff"}, {format = "utkface", photos = "utk.zip"}]
        models = [{recipe = "midface-cnn"}]
    """)
    file = benchmark_file.load(tmp_path / "b.toml")
    benchmark = from_file.benchmark_for(file, tmp_path, lambda done, total: None)
    assert benchmark.counts["parts"] == {"training": 20, "validation": 2, "test": 10}
    assert benchmark.counts["left_out"] == {"It has no label": 1, "Its label is mapped to no class": 1}
    child = Photo.objects.get(item__contains="9_1_2_2016")
    assert (child.groups, child.minor) == ({"age": "9", "gender": "female", "race": "asian"}, True)
    assert list(benchmark.classifiers.values_list("recipe", "crop")) == [
        ("midface-cnn", "mid-face"),
        ("default", "mid-face"),
    ]
    assert from_file.benchmark_for(file, tmp_path, lambda done, total: None) == benchmark
    assert Dataset.objects.count() == 2
    page = member(benchmark.dataset.team, Role.EDITOR).get(url("dataset", benchmark.dataset)).text
    assert ("Photos by group" in page, "Median" in page, "Start a study" in page) == (True, False, False)


def test_the_examples_load():
    paths = [
        path
        for path in Path(__file__).parents[2].glob("examples/*/*.toml")
        if "datasets" in tomllib.loads(path.read_text())
    ]
    assert [len(benchmark_file.load(path).models) for path in sorted(paths)] == [4, 2, 2, 2]


def test_the_admin_runs_one_for_its_own_team_alone(small_network, settings):
    dataset, elsewhere = coloured(), Team.objects.create(name="Elsewhere")
    theirs = Dataset.objects.create(name="Theirs", team=elsewhere)
    editor, address = member(dataset.team, Role.EDITOR), url("benchmarks", dataset)
    form = {"column": "colour", "classes": "<b>warm = red\ngreen\nblue", **small_network}
    assert list(submit(editor, address, others=[theirs.pk], **form).context["form"].errors) == ["others"]
    assert "Stop" in submit(editor, address, **form).text
    benchmark = Benchmark.objects.get()
    benchmark.classifiers.get(name=benchmarks.BASELINE).delete()  # Its weights are a large download.
    worker.work()
    page = editor.get(url("benchmark", dataset, benchmark)).getvalue().decode()
    assert "&lt;b&gt;warm" in page
    assert "began from random weights" in page
    archive = ZipFile(io.BytesIO(editor.get(url("benchmark", dataset, benchmark), {"zip": ""}).getvalue()))
    assert "confusion.csv" in archive.namelist()
    assert member(elsewhere, Role.OWNER).get(url("benchmark", theirs, benchmark)).status_code == 404
    settings.PAIRLAB_BENCHMARKS = False
    assert "turned off" in submit(editor, address, **form).text
    assert Benchmark.objects.count() == 1
