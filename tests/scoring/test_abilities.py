import bz2

import dlib
import numpy as np
import pytest

from studies.errors import Refusal
from studies.lifecycle.prepare import prepare
from studies.models import Chunk
from studies.scoring import abilities, control, crops, worker
from studies.scoring.contestants import add_contestant
from tests.factories import draft_study, make_dataset
from tests.scoring.conftest import bars, score, study_of


@pytest.fixture
def lacking(monkeypatch):
    libraries = ["dlib", "torch"]
    monkeypatch.setattr(abilities, "lacking_here", lambda: libraries)
    return libraries


def test_a_worker_leaves_what_it_cannot_do_for_one_that_can(enter, lacking, settings, tmp_path):
    settings.CELERY_BROKER_URL = "redis://127.0.0.1:1"
    study = study_of(bars(people=10), conditions=[{"name": "grey", "grey": True}])
    rows = "".join(f"{item},1\n" for item in study.dataset.photos.values_list("item", flat=True))
    (tmp_path / "mine.csv").write_text(f"item,prediction\n{rows}")
    network, _ = enter(study), add_contestant(study, {"predictions": "mine.csv"}, tmp_path)
    crops.request(study.dataset, "mid-face")
    control.start(study)
    assert not control.obstacles(study)  # No worker has been heard from.

    assert (
        score(study).error == "onnx: No scoring worker has torch. Install pairlab[scoring] on one, and start it again."
    )
    assert control.obstacles(study) == [control.status(study).error]
    assert "has dlib" in crops.status(study.dataset, "mid-face").error
    assert list(study.contestants.values_list("state", flat=True)) == ["scoring", "done"]
    assert not Chunk.objects.filter(state="open", attempts__gt=0).exists()

    lacking.remove("torch")
    worker.work()
    assert control.status(study).finished and network.predictions.count() == 20


def test_crops_that_cannot_be_made_are_refused_with_the_remedy(db, lacking, monkeypatch, settings, tmp_path):
    settings.CELERY_BROKER_URL = "memory://"
    study = study_of(bars(people=5), conditions=[{"name": "grey", "grey": True}])
    crops.require_possible(study)
    study.crop = "face"
    with pytest.raises(Refusal, match=r"Install pairlab\[scoring\]"):
        crops.require_possible(study)
    lacking.clear()
    monkeypatch.setenv("PAIRLAB_LANDMARKS", str(tmp_path / "absent.dat"))
    with pytest.raises(Refusal, match="Set PAIRLAB_LANDMARKS"):
        crops.require_possible(study)


def landmark_model(path, points):
    """A real model, trained on one blank picture."""
    options = dlib.shape_predictor_training_options()
    options.cascade_depth = options.num_trees_per_cascade_level = options.oversampling_amount = 1
    face = dlib.full_object_detection(dlib.rectangle(0, 0, 9, 9), [dlib.point(n, 9 - n) for n in range(points)])
    dlib.train_shape_predictor([np.zeros((10, 10), np.uint8)], [[face]], options).save(str(path))
    return path


def test_a_landmark_model_that_will_not_do_is_refused_before_any_pair_is_built(db, monkeypatch, settings, tmp_path):
    settings.CELERY_BROKER_URL = "memory://"
    study = draft_study(make_dataset(60), crop="mid-face-landmarks")
    five_points, still_packed = landmark_model(tmp_path / "five.dat", 5), tmp_path / "five.dat.bz2"
    still_packed.write_bytes(bz2.compress(five_points.read_bytes()))
    faults = {
        still_packed: "five.dat.bz2 cannot be read",
        landmark_model(tmp_path / "seven.dat", 7): "marks 7 points",
        five_points: "68-point",
    }
    for path, message in faults.items():
        monkeypatch.setenv("PAIRLAB_LANDMARKS", str(path))
        with pytest.raises(Refusal, match=message):
            prepare(study)
    assert not study.pairs.exists()
    study.crop = "mid-face"
    crops.require_possible(study)
