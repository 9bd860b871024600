from dataclasses import replace
from itertools import combinations

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.inter_rater import cohens_kappa

from studies.analysis import behaviour
from studies.analysis.consistency import shared_errors
from studies.analysis.contest import Entry, mark
from studies.analysis.curves import chance_correct, fit_curve
from studies.analysis.intervals import Links, Marks
from studies.analysis.regression import fit_quality, regression
from tests.analysis.made import by_hand, simulated, with_models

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
        [(1 / 3 + 0) / 2, 1.5 / 2, (0 + 1 / 2 + 1) / 3, (1 / 3 + 0 + 1) / 3]
    )


def test_nobody_agrees_with_themselves():
    assert crowd(by_hand(VALUES, ["w1 a b b", "w1 b a b"]))[["agreement", "majority_vote"]].isna().all()


def test_kappa_matches_statsmodels():
    contest = mark(simulated())
    table = pd.crosstab(contest.answers["correct"], contest.marks(Entry("model")).score[contest.answers["pair"]])
    row = shared_errors(contest).iloc[0]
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
    return fit_curve(gaps, Marks(pair, correct), Links(pd.DataFrame({"person_a": pair, "person_b": pair + size})))


def test_the_threshold_interval_covers_a_known_curve():
    truth = 5 * stats.norm.ppf(0.5 + 0.25 / 0.9)
    fits = pd.DataFrame([curve(5, 0.1, seed) for seed in range(100)])
    assert fits["threshold"].mean() == pytest.approx(truth, rel=0.02)
    assert 0.9 <= ((fits["ci_low"] < truth) & (truth < fits["ci_high"])).mean() < 1


@pytest.mark.parametrize(("sigma", "note"), [(0.01, "below the gaps seen"), (30, "above the gaps seen")])
def test_a_threshold_is_never_extrapolated(sigma, note):
    fit = curve(sigma, 0)
    assert (np.isnan(fit["threshold"]), fit["note"]) == (True, note)


def test_the_lapse_rate_has_no_cap():
    assert curve(2, 0.45, size=20_000)["lapse"] == pytest.approx(0.45, abs=0.02)
    assert curve(2, 0.7)["note"] == "levels off below 75%"


def test_errors_that_share_only_their_gap_are_not_consistent_and_shared_ones_are():
    rng, size = np.random.default_rng(0), 3000
    gaps = rng.uniform(0.1, 10, size)
    values = {f"{side}{n}": value for n in range(size) for side, value in (("a", 20), ("b", 20 + gaps[n]))}
    *people, apart = rng.random((3, size)) < chance_correct(gaps, 3, 0)
    answers = [f"w{who}-{n // 30} a{n} b{n} {'ab'[int(people[who][n])]}{n}" for who in (0, 1) for n in range(size)]
    models = {
        name: {f"a{n}": 0 for n in range(size)} | {f"b{n}": right[n] - 0.5 for n in range(size)}
        for name, right in {"apart": apart, "copy": people[0]}.items()
    }
    apart, copy = shared_errors(mark(by_hand(values, answers, models))).itertuples()
    assert apart.consistency_low < 0 < apart.consistency_high < apart.kappa
    assert apart.ceiling_low < 0 < apart.ceiling_high
    assert copy.consistency_low < 0.5 < copy.consistency_high < 0.6


@given(st.integers(1, 7).flatmap(lambda asked: st.tuples(st.just(asked), st.integers(0, asked), st.integers(1, asked))))
def test_a_crowds_accuracy_is_that_of_every_crowd_that_could_be_drawn(case):
    asked, right, size = case
    size -= 1 - size % 2
    crowds = [2 * sum(drawn) > size for drawn in combinations([1] * right + [0] * (asked - right), size)]
    assert behaviour.majority_right(np.array([asked]), np.array([right]), size) == pytest.approx([np.mean(crowds)])


def test_r_and_mae_have_jackknife_intervals_by_person():
    rng, person = np.random.default_rng(0), pd.Series(np.arange(12).repeat(2))
    true = rng.normal(30, 5, 24)
    predicted = true + rng.normal(0, 4, 24)
    fit = fit_quality(true, predicted, person)
    assert [fit["r"], fit["mae"]] == pytest.approx(
        [stats.pearsonr(true, predicted)[0], np.abs(true - predicted).mean()]
    )
    assert [fit["bias"], fit["slope"]] == pytest.approx([(predicted - true).mean(), np.polyfit(true, predicted, 1)[0]])
    without = np.arctanh([np.corrcoef(true[person != n], predicted[person != n])[0, 1] for n in range(12)])
    assert fit["r_low"] == pytest.approx(
        np.tanh(np.arctanh(fit["r"]) - stats.t.ppf(0.975, 11) * np.sqrt(11 * without.var()))
    )


def test_regression_skips_training_rows_and_gives_a_constant_model_no_r():
    evidence = simulated()
    items = evidence.items.assign(split=np.where(np.arange(400) < 100, "test", "train"))
    table = regression(with_models(replace(evidence, items=items), flat=dict.fromkeys(items.index, 30.1)))
    assert table["group"].tolist() == ["all", "female", "male"] * 2
    assert table["photos"].tolist() == [100, 50, 50] * 2
    assert table["r"].isna().tolist() == [False] * 3 + [True] * 3
