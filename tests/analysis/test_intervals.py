import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from studies.analysis.intervals import Links, holm

# Two photos of 12 (person = photo // 2), a worker, a group and a score. A pair may show one person twice.
ROWS = st.lists(
    st.tuples(
        st.integers(0, 11), st.integers(0, 11), st.integers(0, 4), st.integers(0, 1), st.sampled_from([0, 0.5, 1])
    ),
    min_size=1,
    max_size=40,
)


def frame(rows):
    a, b, worker, group, y = map(np.array, zip(*rows, strict=True))
    pair = np.minimum(a, b) * 12 + np.maximum(a, b)
    return pd.DataFrame(
        {"pair": pair, "person_a": a // 2, "person_b": b // 2, "worker": worker, "group": group, "y": y}
    )


def double_sum(rows):
    records, size = rows.to_dict("records"), len(rows)
    linked = np.array(
        [
            [
                bool({r["person_a"], r["person_b"]} & {s["person_a"], s["person_b"]})
                or ("worker" in r and r["worker"] == s["worker"])
                for s in records
            ]
            for r in records
        ]
    )
    if linked.all():
        return np.nan, np.nan
    same = np.equal.outer(*[rows["pair"].to_numpy()] * 2)
    errors = (rows["y"] - rows["y"].mean()).to_numpy()
    variance = max(errors @ links @ errors / (size**2 - links.sum()) for links in (linked, same))
    return variance, size**2 / linked.sum() - 1


@given(ROWS, st.booleans())
def test_grouped_totals_equal_the_direct_double_sum(rows, with_workers):
    rows = frame(rows) if with_workers else frame(rows).drop(columns="worker")
    estimate = Links(rows, rows["group"], 2).estimate(rows["y"])
    for group, members in rows.groupby("group"):
        found = estimate.variance[group], estimate.df[group]
        assert found == pytest.approx(double_sum(members), nan_ok=True, abs=1e-12)
        assert estimate.pairs[group] == members["pair"].nunique()


@given(ROWS)
def test_intervals_follow_their_formulas_and_agree_with_their_tests(rows):
    rows = frame(rows)
    estimate = Links(rows).estimate(rows["y"])
    variance, df = double_sum(rows)
    (low,), (high,) = estimate.proportion_interval()
    if np.isnan(variance):
        assert np.isnan([low, high, *estimate.difference_interval()[0]]).all()
        return
    p, pairs, q = rows["y"].mean(), rows["pair"].nunique(), stats.t.ppf(0.975, df)
    k = q**2 / (min(len(rows), p * (1 - p) / variance) if variance > 1e-15 else pairs)
    signs = np.array([-1, 1])
    assert [low, high] == pytest.approx((p + k / 2 + signs * np.sqrt(k * p * (1 - p) + k**2 / 4)) / (1 + k), abs=1e-9)
    assert (estimate.proportion_p()[0] < 0.05) == (not low <= 0.5 <= high)
    padded = (pairs * p + signs * q * np.sqrt(pairs**2 * variance + 1)) / (pairs + 2)
    assert np.ravel(estimate.difference_interval()) == pytest.approx(padded.clip(-1, 1))
    assert (estimate.difference_p()[0] < 0.05) == (padded[0] > 0)


@pytest.mark.parametrize(("wrong", "expected"), [(0, [0.839, 1]), (1, [0.910, 0.997])])
def test_a_cell_at_the_ceiling_keeps_an_honest_width(wrong, expected):
    pair = np.arange(20).repeat(3)
    rows = pd.DataFrame({"pair": pair, "person_a": pair, "person_b": pair + 20, "worker": np.arange(60)})
    estimate = Links(rows).estimate(np.arange(60) >= wrong)
    assert np.ravel(estimate.proportion_interval(normal=True)) == pytest.approx(expected, abs=1e-3)


@settings(max_examples=8)  # statsmodels collects garbage on each call
@given(st.lists(st.floats(0, 1), min_size=1, max_size=15))
def test_holm_matches_statsmodels_and_skips_blanks(p):
    adjusted = holm([np.nan, *p])
    assert np.isnan(adjusted[0])
    assert adjusted[1:] == pytest.approx(multipletests(p, method="holm")[1])
