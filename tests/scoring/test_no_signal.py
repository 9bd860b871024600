"""A model that knows nothing must score 50%, or every comparison with people is tilted."""

import numpy as np
import pandas as pd
import pytest

from inference.head import Examples, cross_fit
from studies.design.bins import Bins
from studies.design.folds import assign_folds
from studies.design.pairs import build_pairs

PEOPLE, STUDIES = 100, 120


def accuracy(seed, with_split, signal=0.0):
    rng = np.random.default_rng(seed)
    person = np.repeat(np.arange(PEOPLE), 2)
    items = pd.DataFrame({"item": [f"{n}.jpg" for n in range(2 * PEOPLE)], "person": person.astype(str)})
    items["value"] = rng.normal(32, 7, PEOPLE)[person] + rng.normal(0, 1, 2 * PEOPLE)
    items["group"] = np.where(person % 2, "female", "male")
    items["split"] = np.where(person < PEOPLE / 2, "test", "train") if with_split else ""
    items["fold"] = assign_folds(items, seed=seed)
    pairs = build_pairs(items, Bins.parse("0.5:15.5:5"), 30, seed)

    # They tell people apart, as real features do, so a person on both sides would lift the score.
    features = rng.normal(size=(PEOPLE, 128))[person] + rng.normal(0, 0.3, (2 * PEOPLE, 128))
    features[:, 0] += signal * items["value"]
    examples = Examples(features.astype(np.float32), items["value"].to_numpy(), person, [128])
    folds = items["fold"].to_numpy()
    predicted = pd.Series(cross_fit(examples, folds, seed).predict(examples.features, folds), items["item"])
    gaps = pairs["item_a"].map(predicted) - pairs["item_b"].map(predicted)
    assert gaps.notna().all()
    return (np.sign(gaps * (pairs["value_a"] - pairs["value_b"])).mean() + 1) / 2


@pytest.mark.parametrize("with_split", [True, False])
def test_meaningless_features_score_half(with_split):
    scores = [accuracy(seed, with_split) for seed in range(STUDIES)]
    assert np.mean(scores) == pytest.approx(0.5, abs=0.015)


@pytest.mark.parametrize("with_split", [True, False])
def test_the_same_study_finds_a_real_signal(with_split):
    assert accuracy(0, with_split, signal=2) > 0.9
