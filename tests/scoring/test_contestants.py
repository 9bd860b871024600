import io

import numpy as np
import pytest
from django.utils import timezone

from studies.errors import Refusal
from studies.scoring import contestants
from studies.scoring.contestants import add_contestant, options_of
from tests.inference.conftest import write_onnx
from tests.scoring.conftest import bars, predictions_of, score, study_of


@pytest.fixture
def study(enter):
    return study_of(bars(test_people=5))


def write_predictions(path, study, lines=""):
    rows = "".join(f"{photo.item},{photo.value + 1!r},mine\n" for photo in study.dataset.photos.all())
    path.write_text(f"item,prediction,model\n{rows}{lines}")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recipe": "vgg"}, "no recipe “vgg”"),
        ({"recipe": "default+"}, "no recipe “”"),
        ({"recipe": "timm:local-dir:models"}, "no recipe"),
        ({"recipe": "csv"}, "“csv” is not a recipe"),
        ({"recipe": 3}, "should be text"),
        ({"recipe": "vgg-face"}, "takes 1 weights file, not 0"),
        ({"weights": "net.onnx"}, "takes 0 weights files, not 1"),
        ({"recipe": "onnx", "weights": "absent.onnx"}, "no weights file “absent.onnx”"),
        ({"recepie": "default"}, "no setting “recepie”. Did you mean “recipe”"),
        ({"crop": "torso"}, "not “torso”"),
        ({"precision": "int4"}, "Choose from auto, fp32"),
        ({"primary": "yes"}, "true or false"),
        ({"name": "Humans"}, "is taken"),
        ({"fitted": "net.onnx"}, "not a fitted model"),
    ],
)
def test_a_bad_model_is_refused_and_leaves_nothing(study, tmp_path, settings, options, message):
    with pytest.raises(Refusal, match=message):
        add_contestant(study, options, tmp_path)
    assert not study.contestants.exists()
    assert not (settings.MEDIA_ROOT / "models").exists()


def test_options_come_back_as_given_and_copies_need_no_files(study, tmp_path):
    write_predictions(tmp_path / "mine.csv", study)
    tables = [
        {"name": "net", "recipe": "onnx", "weights": "net.onnx", "precision": "fp32", "crop": "whole"},
        {"name": "mine", "predictions": "mine.csv", "model": "mine", "primary": True},
    ]
    for table in tables:
        add_contestant(study, table, tmp_path)
    (tmp_path / "net.onnx").unlink()
    copy = study_of(study.dataset)
    contestants.copy_contestants(study, copy)
    assert [options_of(contestant) for contestant in copy.contestants.all()] == tables
    assert score(copy).finished


def test_launch_fixes_the_primary_model(study, enter):
    first, second = enter(study, name="first"), enter(study, name="second")
    contestants.remove_contestant(first)
    second.refresh_from_db()
    assert second.primary

    study.launched_at = timezone.now()
    late = enter(study, name="late")
    assert (late.primary, late.exploratory) == (False, True)
    score(study)
    for refused in (
        lambda: enter(study, primary=True),
        lambda: contestants.make_primary(late),
        lambda: contestants.remove_contestant(late),
    ):
        with pytest.raises(Refusal, match="launch"):
            refused()


def test_brought_predictions_compete_as_they_are(study, tmp_path):
    write_predictions(tmp_path / "mine.csv", study, "000.jpg,99,other\nleft-out.jpg,20,mine\n")
    contestant = add_contestant(study, {"predictions": "mine.csv", "model": "mine"}, tmp_path)
    assert score(study).finished
    found = predictions_of(contestant)
    assert len(found) == 10
    assert found["predicted"].equals(found["true"] + 1)
    assert study.contestants.get().provenance["saw_paired_people"] is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("item,prediction,model\n000.jpg,1,a\n000.jpg,2,b\n", r"“a”, “b”. Say which"),
        ("item,prediction\n000.jpg,1\n000.jpg,2\n", "row 3: .* already has another prediction for “000.jpg”"),
        ("item,prediction\n000.jpg,heavy\n", "row 2: the prediction “heavy”"),
        ("item,prediction\nx,1\n", "for any item of the dataset"),
        ("item,prediction\n", "for any item of the dataset"),
        ("item,bmi\n000.jpg,1\n", "no column “prediction”"),
    ],
)
def test_bad_predictions_are_refused(study, tmp_path, text, message):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(Refusal, match=message):
        add_contestant(study, {"predictions": "mine.csv"}, tmp_path)


def test_brought_predictions_must_cover_the_pairs(study, tmp_path):
    (tmp_path / "mine.csv").write_text("item,prediction\n" + "".join(f"{n:03}.jpg,{n}\n" for n in range(9)))
    add_contestant(study, {"predictions": "mine.csv"}, tmp_path)
    assert score(study).error == "mine: Paired photos with no prediction in mine.csv (1): 009.jpg."


@pytest.fixture
def fitted(study, enter, tmp_path):
    enter(study)
    score(study)
    contestants.write_fitted(study, tmp_path)
    return {"fitted": "models/onnx.npz", "weights": "net.onnx"}


def test_a_fitted_model_carries_over_to_another_dataset(study, fitted, tmp_path):
    same, overlapping, fresh = study_of(study.dataset), study_of(bars()), study_of(bars(seed=1))
    applied = [add_contestant(other, fitted, tmp_path) for other in (same, overlapping, fresh)]
    assert all(score(other).finished for other in (same, overlapping, fresh))

    assert predictions_of(applied[0]).equals(predictions_of(study.contestants.get()))
    found = predictions_of(applied[2])
    assert (found["true"] - found["predicted"]).abs().mean() < 2
    saw = [other.contestants.get().provenance["saw_paired_people"] for other in (same, overlapping, fresh)]
    assert saw == [None, True, None]
    assert options_of(applied[2]) == fitted | {"name": "onnx", "primary": True}


def test_a_fitted_model_needs_its_own_trait_and_weights(fitted, tmp_path):
    with pytest.raises(Refusal, match="predicts bmi, but this dataset is labelled with age"):
        add_contestant(study_of(bars(trait="age")), fitted, tmp_path)
    write_onnx(tmp_path / "net.onnx", seed=1)
    with pytest.raises(Refusal, match="was not fitted on the weights"):
        add_contestant(study_of(bars()), fitted, tmp_path)


def test_a_fitted_file_holding_a_pickle_is_refused(study, fitted, tmp_path):
    path = tmp_path / fitted["fitted"]
    arrays = dict(np.load(io.BytesIO(path.read_bytes())))
    np.savez(path, **arrays | {"weights": arrays["weights"].astype(object)})
    with pytest.raises(Refusal, match="not a fitted model"):
        add_contestant(study, fitted, tmp_path)
