import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVR

from inference import svr
from inference.errors import InferenceError
from inference.head import COSTS, Examples, cross_fit

seeds = st.integers(0, 10_000)


def made_up(seed, rows=60, width=10):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, width)).astype(np.float32)
    return features, 30 + 4 * features[:, 0].astype(float) + rng.normal(size=rows), np.arange(rows) // 2


@given(seeds, st.integers(20, 120), st.sampled_from([3, 40, 300]))
def test_the_solver_finds_libsvms_solution(seed, rows, width):
    x, y, _ = made_up(seed, rows, width)
    x, y = (x - x.mean(0)) / np.float32(width**0.5), (y - y.mean()) / y.std()
    weights, intercepts, converged = svr.solve(x, y, COSTS)
    assert converged

    for cost, w, b in zip(COSTS, weights.T, intercepts, strict=True):
        exact = SVR(kernel="linear", C=cost, epsilon=svr.EPSILON, tol=1e-4).fit(x, y)
        ours, best = (
            w @ w / 2 + cost * np.maximum(abs(x @ w + b - y) - svr.EPSILON, 0).sum()
            for w, b in [(w, b), (exact.coef_[0], exact.intercept_[0])]
        )
        assert ours <= best * 1.01 + cost * rows * 1e-3
        assert np.std(x @ w - exact.predict(x)) < 0.02


@given(seeds)
def test_a_test_row_affects_no_other_prediction_and_its_label_none(seed):
    features, values, people = made_up(seed)
    folds = np.where(people < 8, 0, -1)
    before = cross_fit(Examples(features, values, people, [10]), folds, seed).predict(features, folds)

    values[folds == 0], features[0] = 1000, 50
    after = cross_fit(Examples(features, values, people, [10]), folds, seed).predict(features, folds)
    assert np.array_equal(before[1:16], after[1:16])
    assert np.isnan(after[16:]).all()


def test_tuning_is_not_fooled_by_features_that_only_tell_people_apart():
    def usual_cost(people):
        costs = []
        for seed in range(5):
            rng = np.random.default_rng(seed)
            features = rng.normal(size=(60, 100))[person].astype(np.float32)
            examples = Examples(features, rng.normal(size=60)[person], people, [100])
            costs += cross_fit(examples, np.where(person < 5, 0, -1), seed).costs
        return np.median(costs)

    person = np.arange(240) // 4
    assert usual_cost(person) <= 0.1
    assert usual_cost(np.arange(240)) >= 1


def test_joined_backbones_count_alike_whatever_their_units():
    features, values, people = made_up(0)
    rescaled = features * np.repeat([1, 1000], 5).astype(np.float32) + 7
    plain, other = (
        cross_fit(Examples(x, values, people, [5, 5]), people % 5, 0).predict(x, people % 5)
        for x in (features, rescaled)
    )
    assert other == pytest.approx(plain, abs=0.01)
    assert np.corrcoef(plain, values)[0, 1] > 0.9


@pytest.mark.parametrize("constant", ["features", "values"])
def test_constant_input_gives_a_constant_prediction(constant):
    features, values, people = made_up(0)
    {"features": features, "values": values}[constant][:] = 30
    folds = np.where(people < 5, 0, -1)
    predictions = cross_fit(Examples(features, values, people, [10]), folds, 0).predict(features, folds)
    assert np.ptp(predictions[:10]) == 0
    assert predictions[0] == pytest.approx(30, abs=2)


def test_too_few_training_people_are_refused():
    features, values, people = made_up(0)
    with pytest.raises(InferenceError, match=r"at least 3 people to train on.*leaves 2"):
        cross_fit(Examples(features, values, people, [10]), np.where(people < 2, -1, 0), 0)
