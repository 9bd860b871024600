import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from studies.analysis.classes import overall, per_class
from studies.classifiers.classifying import tally
from studies.design.holdout import hold_out
from studies.errors import Refusal

# The mid-face paper's Tables 10 and 12, each row followed by its precision, recall and F1 from Tables 11 and 13.
UTKFACE = [
    [1659, 63, 17, 99, 41, 0.8349, 0.8829, 0.8583],
    [49, 835, 12, 95, 13, 0.8333, 0.8317, 0.8325],
    [33, 20, 492, 12, 9, 0.9094, 0.8693, 0.8889],
    [112, 59, 7, 627, 17, 0.6967, 0.7628, 0.7282],
    [134, 25, 13, 67, 53, 0.3985, 0.1815, 0.2494],
]
FAIRFACE = [
    [1764, 15, 380, 135, 319, 34, 25, 0.6877, 0.66018, 0.6737],
    [19, 1107, 128, 300, 12, 3, 44, 0.8122, 0.6863, 0.7440],
    [329, 86, 1019, 468, 240, 27, 128, 0.47005, 0.4436, 0.4564],
    [58, 85, 182, 1575, 102, 5, 44, 0.5556, 0.7679, 0.6447],
    [316, 7, 221, 208, 712, 5, 11, 0.4996, 0.4811, 0.4902],
    [44, 16, 76, 33, 24, 1312, 438, 0.7540, 0.6752, 0.7125],
    [35, 47, 162, 116, 16, 354, 1060, 0.6057, 0.5922, 0.5989],
]


@pytest.mark.parametrize(("table", "accuracy"), [(UTKFACE, "80.34%"), (FAIRFACE, "61.74%")])
def test_the_mid_face_papers_tables_are_reproduced(table, accuracy):
    confusion, published = np.array(table)[:, :-3].astype(int), np.array(table)[:, -3:]
    found = per_class(confusion, range(len(table)))[["precision", "recall", "f1"]]
    assert found.to_numpy() == pytest.approx(published, abs=0.00005)
    assert f"{overall(confusion)['accuracy']:.2%}" == accuracy


@given(st.integers(0, 1000), st.integers(3, 7), st.integers(1, 40))
def test_the_measures_are_scikit_learns(seed, classes, extra):
    rng = np.random.default_rng(seed)
    true = np.concatenate([np.arange(classes), rng.integers(0, classes, extra)])
    scores = rng.normal(size=(len(true), classes))
    totals, predicted = tally(scores, true, classes), scores.argmax(1)
    assert totals["confusion"] == metrics.confusion_matrix(true, predicted).tolist()
    assert totals["in_top_2"] == metrics.top_k_accuracy_score(true, scores, normalize=False)
    f1 = metrics.f1_score(true, predicted, average="weighted")
    assert overall(totals["confusion"])["weighted_f1"] == pytest.approx(f1)
    theirs = metrics.precision_score(true, predicted, average=None, zero_division=np.nan)
    assert per_class(totals["confusion"], range(classes))["precision"].tolist() == pytest.approx(theirs, nan_ok=True)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_split_keeps_people_whole_and_classes_in_proportion(seed, fours):
    people = np.repeat(np.arange(8 * fours), 2)
    rows = pd.DataFrame({"person": people, "label": people % 2, "split": "test"})
    rows["part"] = hold_out(rows, "50/25/25", seed)
    assert rows.groupby("person")["part"].nunique().max() == 1
    for _, own in rows.groupby("label"):
        assert own["part"].value_counts().to_dict() == {
            "training": 4 * fours,
            "validation": 2 * fours,
            "test": 2 * fours,
        }
    assert hold_out(rows[::-1], "50/25/25", seed).sort_index().tolist() == rows["part"].tolist()


def test_a_given_split_is_kept_unless_it_leaks():
    rows = pd.DataFrame({"person": range(30), "label": "a", "split": ["test"] * 10 + ["train", ""] * 10})
    parts = hold_out(rows, "given", 0)
    assert set(parts[:10]) == {"test"}
    assert parts[10:].value_counts().to_dict() == {"training": 18, "validation": 2}
    with pytest.raises(Refusal, match="puts 1 of the people in both"):
        hold_out(rows.assign(person=rows["person"] % 29), "given", 0)
    with pytest.raises(Refusal, match="add up to 100"):
        hold_out(rows, "50/25/20", 0)
