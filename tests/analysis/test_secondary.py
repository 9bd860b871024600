from dataclasses import replace

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from studies.analysis import behaviour
from studies.analysis.contest import mark
from studies.analysis.curves import chance_correct, fit_curve
from studies.analysis.intervals import Links
from studies.analysis.regression import fit_quality, regression
from tests.analysis.made import by_hand, simulated

VALUES = {"a": 20, "b": 22, "c": 28}


def crowd(evidence):
    return behaviour.crowd(mark(evidence)).set_index("measure")["value"]


@given(st.lists(st.lists(st.booleans(), min_size=2, max_size=4), min_size=1, max_size=8))
def test_alpha_is_krippendorffs_with_every_pair_coded_both_ways(votes):
    values = {f"{side}{pair}": value for pair in range(len(votes)) for side, value in (("lo", 1), ("hi", 2))}
    answers = [
        f"w{worker} lo{pair} hi{pair} {'hi' if right else 'lo'}{pair}"
        for pair, given_votes in enumerate(votes)
        for worker, right in enumerate(given_votes)
    ]
    tallies = np.array([[sum(each), len(each) - sum(each)] for each in votes])
    expected = krippendorff.alpha(value_counts=np.vstack([tallies, tallies[:, ::-1]]), level_of_measurement="nominal")
    assert crowd(by_hand(values, answers))["krippendorff_alpha"] == pytest.approx(expected, abs=1e-9)


def test_agreement_votes_and_sides():
    found = crowd(by_hand(VALUES, ["w1 a b b", "w2 a b b", "w3 b a a", "w1 a c c", "w2 a c a", "w3 c b c"]))
    assert found[["agreement", "majority_vote", "chose_left", "higher_on_left"]].tolist() == pytest.approx(
        [1 / 4, 1.5 / 2, 2 / 6, 2 / 6]
    )


def test_nobody_agrees_with_themselves():
    assert crowd(by_hand(VALUES, ["w1 a b b", "w1 b a b"]))[["agreement", "majority_vote"]].isna().all()


def test_kappa_matches_statsmodels():
    contest = mark(simulated())
    table = pd.crosstab(contest.answers["correct"], contest.by_answer(contest.marks["model"]))
    row = behaviour.shared_errors(contest).iloc[0]
    assert row["kappa"] == pytest.approx(cohens_kappa(table.to_numpy()).kappa)
    assert row["wrong_accuracy"] == pytest.approx(table.loc[1, 0] / table[0].sum())


def test_response_times_by_bin():
    evidence = by_hand(VALUES, ["w1 a b b", "w2 a b b", "w3 a b a"])
    evidence.answers["response_ms"] = [100, 900, 300]
    table = behaviour.response_times(mark(evidence))
    assert table["answers"].tolist() == [3, 0]
    assert table["median_ms"].tolist() == pytest.approx([300, np.nan], nan_ok=True)


def curve(sigma, lapse, seed=0, size=4000):
    rng, pair = np.random.default_rng(seed), np.arange(size)
    gaps = rng.uniform(0.5, 15.5, size)
    correct = (rng.random(size) < chance_correct(gaps, sigma, lapse)).astype(float)
    return fit_curve(
        gaps, pair, correct, Links(pd.DataFrame({"pair": pair, "person_a": pair, "person_b": -pair + 2 * size}))
    )


def test_the_threshold_interval_covers_a_known_curve():
    truth = 5 * stats.norm.ppf(0.5 + 0.25 / 0.9)
    fits = pd.DataFrame([curve(5, 0.1, seed) for seed in range(100)])
    assert fits["threshold"].mean() == pytest.approx(truth, rel=0.02)
    assert 0.9 <= ((fits["ci_low"] < truth) & (truth < fits["ci_high"])).mean() < 1


@pytest.mark.parametrize(("sigma", "note"), [(0.01, "below the gaps seen"), (200, "above the gaps seen")])
def test_a_threshold_is_never_extrapolated(sigma, note):
    fit = curve(sigma, 0)
    assert (np.isnan(fit["threshold"]), fit["note"]) == (True, note)


def test_r_and_mae_have_jackknife_intervals_by_person():
    rng, person = np.random.default_rng(0), pd.Series(np.arange(12).repeat(2))
    true = rng.normal(30, 5, 24)
    predicted = true + rng.normal(0, 4, 24)
    fit = fit_quality(true, predicted, person)
    assert [fit["r"], fit["mae"]] == pytest.approx(
        [stats.pearsonr(true, predicted)[0], np.abs(true - predicted).mean()]
    )
    without = np.arctanh([np.corrcoef(true[person != n], predicted[person != n])[0, 1] for n in range(12)])
    assert fit["r_low"] == pytest.approx(
        np.tanh(np.arctanh(fit["r"]) - stats.t.ppf(0.975, 11) * np.sqrt(11 * without.var()))
    )


def test_regression_skips_training_rows_and_gives_a_constant_model_no_r():
    evidence = simulated()
    items = evidence.items.assign(split=np.where(np.arange(400) < 100, "test", "train"))
    table = regression(replace(evidence, items=items, predictions=evidence.predictions.assign(flat=30.1)))
    assert table["group"].tolist() == ["all", "female", "male"] * 2
    assert table["photos"].tolist() == [100, 50, 50] * 2
    assert table["r"].isna().tolist() == [False] * 3 + [True] * 3
