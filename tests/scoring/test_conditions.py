import io
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from studies.errors import Refusal
from studies.models import Dataset, picture_name
from studies.scoring import control, crops, files, worker
from studies.scoring.contestants import add_contestant, add_table
from tests.scoring.conftest import bars, score, study_of
from tests.training.conftest import small_network  # noqa: F401

CONDITIONS = [{"name": "upright"}, {"name": "inverted", "inverted": True}, {"name": "brief", "exposure_ms": 100}]


def by_condition(contestant):
    rows = contestant.predictions.values_list("photo__value", "condition", "value")
    table = pd.DataFrame(list(rows), columns=["true", "condition", "value"])
    return table.pivot(index="true", columns="condition", values="value")


def r_of(predictions):
    return predictions.corrwith(predictions.index.to_series()).tolist()


def test_effects_on_whole_photos_need_no_face_finder(db, monkeypatch):
    monkeypatch.setitem(sys.modules, "inference.crops", None)
    study = study_of(bars(people=5), conditions=[{"name": "all", "inverted": True, "blur": 5.0, "grey": True}])
    with pytest.raises(Refusal, match="has stopped"):
        crops.require_all(study)
    crops.request_all(study)
    with pytest.raises(Refusal, match=r"still being made \(0 of 10\)"):
        crops.require_all(study)
    worker.work()
    crops.require_all(study)

    digest = study.dataset.photos.first().digest
    whole, shown = (
        Image.open(io.BytesIO(files.read(picture_name(study.dataset_id, digest, picture))))
        for picture in ("whole", study.all_conditions[0].picture)
    )
    expected = gaussian_filter(np.asarray(whole.convert("L"), float)[::-1, ::-1], 0.05 * 64)
    assert shown.mode == "L"
    assert np.abs(np.asarray(shown) - expected).mean() < 1.5


def test_a_model_is_fitted_on_each_condition_or_on_the_first(enter):
    study = study_of(bars(people=30), conditions=CONDITIONS)
    each, first = enter(study, name="each"), enter(study, name="first", fit_on="first")
    control.start(study)
    assert (control.status(study).done, control.status(study).total) == (0, 60)
    assert score(study).finished

    own, transferred = by_condition(each), by_condition(first)
    assert own[0].equals(own[2]) and own[0].equals(transferred[0])
    own_error, transferred_error = (np.abs(found[1] - found.index).mean() for found in (own, transferred))
    assert min(r_of(own)) > 0.9 and transferred_error > 2 * own_error
    facts = [model.provenance for model in study.contestants.all()]
    assert [each["fitted_on"] for each in facts] == ["each condition", "first condition"]
    assert facts[0]["pictures"] == ["whole", "whole_inverted", "whole"]
    assert facts[0]["trained_on"] == "48 photos of 24 people in each fold, on average"


@pytest.mark.parametrize(("fit_on", "networks"), [("each", 2), ("first", 1)])
def test_a_trained_network_predicts_in_every_condition(db, small_network, tmp_path, fit_on, networks):  # noqa: F811
    study = study_of(bars(people=10, test_people=3), conditions=CONDITIONS)
    model = add_contestant(study, small_network | {"epochs": 1, "fit_on": fit_on}, tmp_path)
    assert score(study).finished
    found = by_condition(model)
    assert (found.shape, model.chunks.filter(kind="train").count()) == ((6, 3), networks)
    assert found[0].equals(found[2]) and not found[0].equals(found[1])


def test_a_picture_that_cannot_be_made_stops_all_of_a_models_work(enter, monkeypatch):
    monkeypatch.setitem(sys.modules, "inference.crops", None)
    study = study_of(bars(people=10), conditions=[{"name": "whole"}, {"name": "face", "crop": "face"}])
    model = enter(study)
    assert "Install pairlab[scoring]" in score(study).error
    assert not model.chunks.exclude(state="failed").exists()
    assert control.obstacles(study) == [control.status(study).error]


def test_a_table_gives_every_model_its_own_predictions_in_each_condition(db, tmp_path):
    study = study_of(bars(people=10), conditions=CONDITIONS[:2])
    rows = [
        (item, model, condition, value * sign)
        for item, value in study.dataset.photos.values_list("item", "value")
        for model, condition, sign in [("a", "Upright", 1), ("a", "inverted", -1), ("b", "", 1)]
    ]
    table = pd.DataFrame(rows, columns=["item", "model", "condition", "prediction"])
    table.to_csv(tmp_path / "mine.csv", index=False)
    a, b = add_table(study, "predictions", {"predictions": "mine.csv"}, tmp_path)
    assert score(study).notes == ["b: Its table names no condition, so the same predictions stand in each."]
    assert r_of(by_condition(a)) + r_of(by_condition(b)) == pytest.approx([1, -1, 1, 1])
    again = add_table(study, "predictions", {"predictions": "mine.csv"}, tmp_path)
    assert [model.name for model in again] == ["a (mine)", "b (mine)"]

    table[table["condition"] == "Upright"].to_csv(tmp_path / "part.csv", index=False)
    with pytest.raises(Refusal, match="each of the study's conditions"):
        add_contestant(study, {"predictions": "part.csv"}, tmp_path)


def test_with_no_person_column_it_is_unknown_whom_a_model_saw(enter):
    dataset = bars(people=10)
    Dataset.objects.update(has_people=False)
    model = enter(study_of(dataset))
    score(model.study)
    model.refresh_from_db()
    assert model.provenance["saw_paired_people"] is None


def test_an_svr_that_stops_early_says_so(enter, monkeypatch):
    monkeypatch.setattr("inference.svr.MAX_ROUNDS", 2)
    (note,) = score(enter(study_of(bars(people=10))).study).notes
    assert "before it had converged" in note


def test_the_training_size_is_that_of_the_folds_which_judge_pairs(enter):
    study = study_of(bars(people=20))
    study.allocations.filter(fold__in=[1, 2]).update(fold=0)
    study.pairs.exclude(photo_a__allocations__fold=0).delete()
    model = enter(study)
    score(study)
    model.refresh_from_db()
    assert model.provenance["trained_on"] == "16 photos of 8 people"
