import pytest

from studies.errors import Refusal
from studies.models import Chunk
from studies.scoring import abilities, control, crops, worker
from studies.scoring.contestants import add_contestant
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
