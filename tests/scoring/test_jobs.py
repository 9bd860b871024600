import errno
import subprocess
import sys
import threading
import time
from datetime import timedelta
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from django.db import OperationalError
from django.db.models import F
from django.utils import timezone
from huggingface_hub import constants, hf_hub_download
from PIL import Image

from inference import weights
from inference.extraction import Extractor
from studies.errors import Refusal
from studies.jobs import leases
from studies.models import Chunk, Feature, FeatureSource, picture_name
from studies.scoring import chunks, control, crops, features, files, worker
from studies.scoring.devices import worker_environments
from tests.inference.conftest import jpeg, write_onnx
from tests.scoring.conftest import allocate, bars, predictions_of, score, store_dataset, stored_path, study_of


@pytest.fixture
def study(enter):
    study = study_of(bars())
    enter(study)
    return study


@pytest.fixture
def extracted(monkeypatch):
    """The photos that have gone through a network."""
    seen, extract = [], Extractor.extract
    monkeypatch.setattr(Extractor, "extract", lambda self, names, *a: seen.extend(names) or extract(self, names, *a))
    return seen


def test_each_photo_is_predicted_once_with_progress_along_the_way(study, extracted):
    control.start(study)
    assert control.status(study) == control.Status(0, 40, False, "", "Waiting for a worker", [])
    features.run_chunk(chunks.claim())
    second = chunks.claim()
    control.start(study)
    assert control.status(study) == control.Status(8, 40, False, "", "Scoring photos", [])
    features.run_chunk(second)

    assert score(study) == score(study) == control.Status(40, 40, True, "", "Scored", [])
    found = predictions_of(study.contestants.get())
    assert len(found) == len(extracted) == 40
    assert found["true"].corr(found["predicted"]) > 0.95
    assert features.extractor_for.cache_info().misses == 1


def test_the_same_photos_in_another_dataset_need_no_network(study, enter, extracted):
    score(study)
    again = study_of(bars())
    contestant = enter(again)
    assert score(again).finished
    assert len(extracted) == 40
    assert predictions_of(contestant).equals(predictions_of(study.contestants.get()))


def test_other_weights_do_not_share_the_cache_and_joined_backbones_do(study, enter, extracted, tmp_path):
    write_onnx(tmp_path / "other.onnx", seed=1)
    other = enter(study, name="other", weights="other.onnx")
    both = enter(study, recipe="onnx + onnx", weights=["net.onnx", "other.onnx"])
    assert score(study).finished

    assert len(extracted) == 80
    assert len({predictions_of(c)["predicted"].sum() for c in study.contestants.all()}) == 3
    both.refresh_from_db()
    assert both.provenance["weights_sha256"] == ", ".join(
        weights.sha256(tmp_path / name) for name in ("net.onnx", "other.onnx")
    )
    assert other.predictions.count() == 40


def test_a_changed_design_is_scored_afresh_and_a_late_fit_is_ignored(study):
    control.start(study)
    while (late := chunks.claim()).kind != Chunk.Kind.FIT:
        features.run_chunk(late)
    study.seed = 5
    study.save()
    control.start(allocate(study))
    worker._attempt(late)
    assert not study.contestants.get().predictions.exists()

    assert score(study).finished
    assert study.contestants.get().provenance["seed"] == 5
    control.reset(study)
    assert control.status(study).stage == "Not scored yet"
    assert (study.contestants.get().predictions.count(), Feature.objects.count()) == (0, 40)


@pytest.mark.parametrize(
    ("split", "test_people", "predicted", "saw"),
    [("across-people", 5, 10, False), ("cross-fit", 5, 40, False), ("within-person", 0, 8, True)],
)
def test_each_split_predicts_its_test_rows_and_says_whom_it_saw(enter, split, test_people, predicted, saw):
    study = study_of(bars(test_people=test_people), split=split)
    enter(study)
    score(study)
    contestant = study.contestants.get()
    assert (contestant.predictions.count(), contestant.provenance["saw_paired_people"]) == (predicted, saw)


def test_an_audit_gets_its_own_cross_fitted_predictions(enter):
    study = study_of(bars(test_people=5))
    for allocation in study.allocations.all():
        allocation.audit_fold = int(allocation.photo.person[1:]) % 5
        allocation.save()
    contestant = enter(study)
    score(study)
    assert (len(predictions_of(contestant)), len(predictions_of(contestant, for_audit=True))) == (10, 40)


def test_a_lapsed_lease_passes_on_and_its_first_holder_cannot_finish(study):
    control.start(study)
    first = chunks.claim()
    assert chunks.claim().pk != first.pk
    Chunk.objects.update(free_at=F("free_at") - Chunk.LEASE)
    second = chunks.claim()
    assert second.pk == first.pk
    assert (chunks.finish(first), chunks.finish(second)) == (False, True)


@pytest.mark.django_db(transaction=True)
def test_a_working_worker_keeps_its_lease(study, monkeypatch):
    monkeypatch.setattr(Chunk, "LEASE", timedelta(seconds=0.1))
    control.start(study)
    chunk = chunks.claim()
    first_end = leases.held(chunk).get().free_at
    with leases.kept(chunk):
        for _ in range(1000):
            if renewed := leases.held(chunk).filter(free_at__gt=first_end).exists():
                break
            time.sleep(0.02)
    assert renewed


def test_a_chunk_that_keeps_killing_workers_stops_its_model(study):
    control.start(study)
    for _ in range(Chunk.MAX_DEATHS):
        leases.held(chunks.claim()).update(free_at=timezone.now())
    worker.work()
    assert "Workers died 10 times" in control.status(study).error


@pytest.mark.parametrize(
    ("faults", "error"),
    [
        ([MemoryError()] * 2, ""),
        ([MemoryError()] * 3, "Stopped after 3 tries. The worker ran out of memory."),
        ([OSError(errno.ENOSPC, "No space left"), OperationalError("server closed the connection")] * 6, ""),
    ],
)
def test_faults_are_retried_and_outages_never_count(study, monkeypatch, faults, error):
    left, extract = list(faults), Extractor.extract

    def faulty(*arguments):
        if left and Feature.objects.count() == 16:
            raise left.pop()
        return extract(*arguments)

    monkeypatch.setattr(Extractor, "extract", faulty)
    monkeypatch.setattr(leases, "PAUSE", timedelta())
    status = score(study)
    assert (status.finished, status.done) == ((False, 16) if error else (True, 40))
    assert error in status.error


def test_a_chunk_that_failed_waits_before_its_next_try(study, monkeypatch):
    monkeypatch.setattr(Extractor, "extract", lambda *_: 1 / 0)
    monkeypatch.setattr(leases, "PAUSE", timedelta(hours=1))
    assert score(study).notes == [
        "Trying again. Something went wrong (ZeroDivisionError). The server's log has details."
    ]
    assert set(Chunk.objects.filter(kind="features").values_list("attempts", flat=True)) == {1}


def test_cancelling_keeps_what_was_done(study, extracted):
    control.start(study)
    features.run_chunk(chunks.claim())
    control.cancel(study)
    worker.work()
    assert control.status(study) == control.Status(8, 40, False, "onnx: Scoring was cancelled.", "Stopped", [])
    assert score(study).finished
    assert len(extracted) == 40


def test_cancelling_leaves_the_crops_that_any_study_shows(study, enter):
    enter(study, name="barred", crop="eyes-barred")
    crops.request(study_of(study.dataset, crop="face").dataset, "face")
    control.start(study)
    control.cancel(study)
    assert set(Chunk.objects.filter(kind="crop").values_list("crop", "state")) == {
        ("face", "open"),
        ("eyes-barred", "failed"),
    }


def test_waiting_for_crops_ends_when_no_worker_makes_them(study, monkeypatch):
    monkeypatch.setattr(crops, "STALLED_AFTER_SECONDS", 0)
    study.crop = "face"
    with pytest.raises(Refusal, match="Cropping has stalled"):
        crops.wait_for_all(study)


def test_a_scoring_is_noted_once(study):
    score(study)
    assert study.dataset.scored_models.count() == 1


def test_a_corrupt_photo_is_listed_and_the_rest_are_scored(study):
    path = stored_path(study.dataset.photos.get(item="007.jpg"))
    path.write_bytes(path.read_bytes()[:700])
    status = score(study)
    contestant = study.contestants.get()
    assert status.finished
    assert status.notes == ["onnx: Photos that cannot be decoded, and have no prediction (1): 007.jpg."]
    assert (contestant.predictions.count(), contestant.provenance["unreadable"]) == (39, 1)


def test_a_missing_photo_is_named_and_scoring_resumes_once_it_is_back(study, tmp_path):
    path = stored_path(study.dataset.photos.get(item="007.jpg"))
    path.rename(tmp_path / "away")
    assert score(study).error == "onnx: The worker cannot find 007.jpg in the store."
    (tmp_path / "away").rename(path)
    assert score(study).finished


def test_a_failed_download_stops_that_model_alone(study, enter, monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{hub.server_port}"
        monkeypatch.setattr(weights, "hf_hub_download", partial(hf_hub_download, endpoint=endpoint, token=False))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        enter(study, recipe="vgg-net", weights=[])
        status = score(study)
        hub.shutdown()
    assert status.error.startswith("vgg-net: The weights timm/vgg16.tv_in1k could not be downloaded")
    assert [contestant.state for contestant in study.contestants.all()] == ["done", "failed"]


def test_features_from_two_versions_of_the_weights_are_never_mixed(study):
    score(study)
    stale = FeatureSource.objects.create(weights_sha256="0" * 64)
    Feature.objects.filter(pk=Feature.objects.first().pk).update(source=stale)
    control.reset(study)
    assert "different versions" in score(study).error
    assert score(study).finished


def test_features_and_files_go_with_their_last_user(study, enter, settings, django_capture_on_commit_callbacks):
    twin = study_of(bars())
    enter(twin)
    score(study)
    for owner, left in (study, 1), (twin, 0):
        with django_capture_on_commit_callbacks(execute=True):
            owner.delete()
            owner.dataset.delete()
        assert (Feature.objects.count(), len(list(settings.MEDIA_ROOT.glob("models/*")))) == (40 * left, left)


def test_no_photo_is_dropped_for_its_number_of_faces(enter, landmarks, shared_data, london_table):
    table = london_table[:12].copy()
    pictures = [Image.open(shared_data / "london" / item).resize((400, 400)) for item in table["item"]]
    pair = Image.new("RGB", (800, 400))
    pair.paste(pictures[0]), pair.paste(pictures[2], (400, 0))
    pictures[:2] = pair, Image.new("RGB", (300, 60), "grey")
    study = study_of(store_dataset(table, map(jpeg, pictures)), crop="face")
    cropped, whole = enter(study), enter(study, name="whole", crop="whole")

    assert crops.face_share(study.dataset) is None
    crops.request(study.dataset, "face", at_most=3)
    assert score(study).finished
    several, blank = table["item"][:2]
    assert crops.status(study.dataset, "face") == crops.CropStatus(12, 12, True, "", [blank], [several])
    assert 0.1 < crops.face_share(study.dataset) < 0.25
    assert cropped.predictions.count() == whole.predictions.count() == 12
    assert [(c.provenance["crop"], len(c.notes)) for c in study.contestants.all()] == [("face", 2), ("whole", 0)]
    assert all(files.read(picture_name(p.dataset_id, p.digest, "face")) for p in study.dataset.photos.all())


def test_crops_do_not_outlive_their_dataset(enter, landmarks, settings):
    dataset = bars(people=2)
    crops.request_survey(dataset)
    chunk = chunks.claim()
    dataset.delete()
    crops.run_chunk(chunk)
    assert list(settings.MEDIA_ROOT.rglob("*.jpg")) == []


def test_a_failed_crop_stops_the_models_that_need_it(study, enter, monkeypatch, tmp_path):
    monkeypatch.setenv("PAIRLAB_LANDMARKS", str(tmp_path / "absent.dat"))
    enter(study, name="cropped", crop="face")
    assert score(study).error.startswith("cropped: There is no landmark model")
    assert crops.status(study.dataset, "face").error.startswith("There is no landmark model")
    assert [contestant.state for contestant in study.contestants.all()] == ["done", "failed"]


def test_the_site_starts_without_the_scoring_libraries():
    code = (
        "import django, sys; django.setup(); import pairlab.urls, studies.tasks, studies.scoring.predictions;"
        "print({'torch', 'dlib', 'onnxruntime', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(("visible", "gpus"), [("2,3", ["2", "3"]), ("", [None])])
def test_each_gpu_gets_its_own_worker(monkeypatch, visible, gpus):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [environment.get("CUDA_VISIBLE_DEVICES") for environment in worker_environments()] == gpus
