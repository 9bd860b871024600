from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from django.utils import timezone
from PIL import Image

from inference import crops as cropper
from studies.errors import Refusal
from studies.lifecycle.prepare import prepare
from studies.models import Chunk, FittedModel, Study
from studies.rehearsal.faces import draw_face
from studies.scoring import checkpoints, control, crops, worker
from studies.scoring.contestants import add_contestant, options_of
from tests.inference.conftest import jpeg
from tests.scoring.conftest import bars, predictions_of, score, store_dataset, study_of
from tests.training.conftest import Killed, kill, revive, stored_weights

pytestmark = pytest.mark.django_db


def test_a_trained_network_competes_from_folds_that_did_not_see_the_person(small_network):
    study = study_of(bars(people=25))
    study.allocations.filter(photo__item__lt="010").update(audit_fold=0)
    model = add_contestant(study, small_network | {"epochs": 12}, Path())
    status = score(study)
    assert (status.finished, status.done) == (True, status.total)
    assert predictions_of(model).corr().iloc[0, 1] > 0.8
    assert (len(predictions_of(model)), len(predictions_of(model, for_audit=True))) == (50, 10)
    model.refresh_from_db()
    assert model.provenance["training_photos"] == "40, 40, 40, 40, 40"
    assert model.provenance["saw_paired_people"] is False
    assert "from random weights" in model.provenance["description"]
    assert options_of(model) == {"name": "alexnet", "primary": True, "epochs": 12, **small_network}
    assert not FittedModel.objects.exists()
    assert not Chunk.objects.exclude(result={}).exists()


def test_test_values_do_not_reach_the_network(small_network):
    found = []
    for shift in (0, 30):
        study = study_of(bars(people=10, test_people=3))
        study.dataset.photos.filter(split="test").update(value=shift)
        model = add_contestant(study, small_network | {"epochs": 2}, Path())
        score(study)
        found.append(predictions_of(model)["predicted"].tolist())
    assert len(found[0]) == 6
    assert found[0] == found[1]


def test_a_killed_worker_s_training_resumes_and_ends_the_same(small_network, interrupt):
    studies = [study_of(bars(people=12, test_people=4)) for _ in range(2)]
    whole, resumed = (add_contestant(study, small_network | {"epochs": 4}, Path()) for study in studies)
    score(studies[0])
    steps = interrupt(6, kill)
    with pytest.raises(Killed):
        score(studies[1])
    assert control.status(studies[1]).done == 24 * 5 // 8
    (last,) = stored_weights()
    last.with_name(last.name.replace("5.pt", "6.pt")).write_bytes(last.read_bytes()[:2000])  # killed while saving
    revive()
    assert steps == [0, 1, 2, 3, 4, 5, 5, 6, 7]
    pd.testing.assert_frame_equal(predictions_of(resumed), predictions_of(whole))
    assert not stored_weights()


def test_training_makes_way_for_short_work_and_stops_when_cancelled(small_network, interrupt, monkeypatch):
    study = study_of(bars(people=12, test_people=4))
    add_contestant(study, small_network, Path())
    long_ago = timezone.now() - pd.Timedelta(minutes=1)
    waiting = {"kind": "crop", "dataset": study.dataset, "crop": "face", "free_at": long_ago}
    steps = interrupt(3, lambda: Chunk.objects.create(**waiting))
    score(study)
    assert (steps, Chunk.objects.get(kind="crop").state) == ([0, 1, 2], "done")
    interrupt(5, lambda: control.cancel(study))
    revive()
    assert steps == [0, 1, 2, 3, 4]
    assert not stored_weights()


def test_a_run_forgets_a_dataset_by_starting_again(small_network, interrupt):
    study = study_of(bars(people=12, test_people=4))
    add_contestant(study, small_network | {"epochs": 2}, Path())
    steps = interrupt(3, lambda: checkpoints.forget(study.dataset))
    score(study)
    assert not stored_weights()
    revive()
    assert steps == [0, 1, 2, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "vggface2-resnet50"}, "No hub has the weights.*from scratch"),
        ({"recipe": "midface-cnn", "weights": __file__}, "takes no weights"),
        ({"recipe": "default", "epochs": 3}, "frozen backbone"),
        ({"recipe": "maxvit-t", "epochs": 0}, "epochs: It should be greater"),
        ({"recipe": "maxvit-t", "epochs": True}, "whole number"),
        ({"recipe": "maxvit-t + default"}, "train one network"),
    ],
)
def test_a_wrong_recipe_is_refused(options, message):
    with pytest.raises(Refusal, match=message):
        add_contestant(study_of(bars(people=5)), options, Path())


def test_photos_with_no_face_stay_out_of_a_mid_face_study(landmarks, monkeypatch):
    rng = np.random.default_rng(0)
    pictures = [jpeg(draw_face(0, "male", rng, rng)) for _ in range(13)] + [jpeg(Image.new("RGB", (40, 40)))]
    table = pd.DataFrame({"item": [f"{n:02}" for n in range(14)], "value": np.arange(14) + 20.0})
    table = table.assign(person=table["item"], split=["train"] * 8 + ["test"] * 6, groups=[{"gender": "male"}] * 14)
    dataset = store_dataset(table, pictures)
    dataset.group_columns = ["gender"]
    dataset.save()
    design = {"bins": "0,10", "per_cell": 4, "practice_trials": 0, "catch_trials": 0}
    study = Study.objects.create(name="Middle", dataset=dataset, crop="mid-face", **design)
    model = add_contestant(study, {"recipe": "midface-cnn", "epochs": 2}, Path())
    cropped, crop = [], cropper.crop
    monkeypatch.setattr(cropper, "crop", lambda data, kind, effects: cropped.append(kind) or crop(data, kind, effects))
    monkeypatch.setattr(crops.time, "sleep", lambda seconds: worker.work())
    prepare(study)
    worker.work()
    assert cropped == ["mid-face"] * 14
    paired = {item for pair in study.pairs.values_list("photo_a__item", "photo_b__item") for item in pair}
    assert paired <= set(predictions_of(model).index) == {"08", "09", "10", "11", "12"}
    model.refresh_from_db()
    assert (study.pairs.count(), model.provenance["dropped"]) == (4, "1 (male 1 of 14)")
