from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from studies.analysis.intervals import Grouping, Links, Marks, holm

# Two photos of 12 (person = photo // 2), a worker and a score. A pair may show one person twice.
ROWS = st.lists(
    st.tuples(st.integers(0, 11), st.integers(0, 11), st.integers(0, 4), st.sampled_from([0, 0.5, 1])),
    min_size=1,
    max_size=40,
)


PAIRS = pd.DataFrame({"person_a": np.arange(144) // 24, "person_b": np.arange(144) % 12 // 2})


def frame(rows):
    a, b, worker, y = map(np.array, zip(*rows, strict=True))
    return pd.DataFrame({"pair": np.minimum(a, b) * 12 + np.maximum(a, b), "worker": worker, "y": y})


def marks(rows, people=True):
    return Marks(rows["pair"].to_numpy(), rows["y"].to_numpy(float), rows.index.to_numpy() if people else None)


def double_sum(*sets):
    """Mean, variance and degrees of freedom, by the definition. A set is a sign, rows and whether of people."""
    common = set.intersection(*(set(rows["pair"]) for _, rows, _ in sets))
    stacked, mean = [], 0
    for sign, rows, people in sets:
        rows = rows[rows["pair"].isin(common)]
        if people and rows["worker"].nunique() == 1:
            return None
        w = 1 / rows.groupby("pair")["y"].transform("size") / len(common)
        mean += sign * (w * rows["y"]).sum()
        u = sign * w * (rows["y"] - (w * rows["y"]).sum())
        stacked.append(rows.assign(u=u, w=w / len(sets), worker=rows["worker"] if people else np.nan))
    rows = pd.concat(stacked)
    shown = [set(PAIRS.loc[pair]) for pair in rows["pair"]]
    same = np.equal.outer(*[rows["pair"].to_numpy()] * 2)
    linked = np.equal.outer(*[rows["worker"].to_numpy()] * 2) | np.array(
        [[bool(r & s) for s in shown] for r in shown], bool
    )
    if linked.all():
        return None
    u, w = rows["u"].to_numpy(), rows["w"].to_numpy()
    return mean, max(u @ links @ u / (1 - w @ links @ w) for links in (linked, same)), 1 / (w @ linked @ w) - 1


def assert_follows(estimate, group, expected):
    if expected is None:
        assert np.isnan(estimate.variance[group])
    else:
        assert (estimate.mean[group], estimate.variance[group], estimate.df[group]) == pytest.approx(expected, abs=1e-9)


@settings(max_examples=40)
@given(ROWS, st.booleans())
def test_grouped_totals_equal_the_direct_double_sum(rows, people):
    rows = frame(rows)
    # Every pair is in the last group, and the pairs with a code of -1 are in neither of the others.
    codes = np.stack([np.arange(144) % 3 - 1, np.full(144, 2)], axis=1)
    estimate = Links(PAIRS, rows).estimate(marks(rows, people), Grouping(codes, 3))
    for group in range(3):
        members = rows[(codes[rows["pair"]] == group).any(axis=1)]
        assert_follows(estimate, group, double_sum((1, members, people)) if len(members) else None)
        assert estimate.pairs[group] == members["pair"].nunique()


@settings(max_examples=40)
@given(ROWS, st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 1])), min_size=30, max_size=30), st.booleans())
def test_a_contrast_stacks_its_sets_on_the_pairs_that_both_answered(rows, others, both_people):
    first = frame(rows)
    second = pd.DataFrame(others, columns=["worker", "y"]).assign(pair=np.resize(first["pair"][:12], 30))
    second.index += len(first)
    links = Links(PAIRS, pd.concat([first, second]))
    estimate = links.contrast([(1, marks(first)), (-1, marks(second, both_people))])
    assert_follows(estimate, 0, double_sum((1, first, True), (-1, second, both_people)))


@settings(max_examples=40)
@given(ROWS)
def test_intervals_follow_their_formulas_and_agree_with_their_tests(rows):
    rows = frame(rows)
    estimate = Links(PAIRS, rows).estimate(marks(rows))
    (low,), (high,) = estimate.proportion_interval()
    if not (expected := double_sum((1, rows, True))):
        assert np.isnan([low, high, *estimate.difference_interval().low]).all()
        return
    (p, variance, df), asked = expected, rows["pair"].value_counts()
    pairs, q, signs = len(asked), stats.t.ppf(0.975, df), np.array([-1, 1])
    k = q**2 / (min(pairs**2 / (1 / asked).sum(), p * (1 - p) / variance) if variance > 1e-15 else pairs)
    assert [low, high] == pytest.approx((p + k / 2 + signs * np.sqrt(k * p * (1 - p) + k**2 / 4)) / (1 + k), abs=1e-7)
    assert (estimate.proportion_p()[0] < 0.05) == (not low <= 0.5 <= high)
    nothing = Marks(asked.index.to_numpy(), np.zeros(pairs))
    contrast = Links(PAIRS, rows).contrast([(1, marks(rows)), (-1, nothing)])
    reach = stats.t.ppf(0.975, contrast.df[0]) * np.sqrt(pairs**2 * contrast.variance[0] + 1)
    padded = (pairs * p + signs * reach) / (pairs + 2)
    assert np.ravel(contrast.difference_interval()) == pytest.approx(padded.clip(-1, 1))
    assert (contrast.difference_p()[0] < 0.05) == (padded[0] > 0)


@pytest.mark.parametrize(("wrong", "expected"), [(0, [0.839, 1]), (1, [0.910, 0.997])])
def test_a_cell_at_the_ceiling_keeps_an_honest_width(wrong, expected):
    rows = pd.DataFrame({"pair": np.arange(20).repeat(3), "worker": np.arange(60), "y": np.arange(60) >= wrong})
    links = Links(pd.DataFrame({"person_a": range(20), "person_b": range(20, 40)}), rows)
    estimate = links.estimate(marks(rows), Grouping(np.zeros((20, 1), int), 1, normal=True))
    assert np.ravel(estimate.proportion_interval()) == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=15))
def test_holm_matches_statsmodels_and_skips_blanks(p):
    adjusted = holm([np.nan, *p])
    assert np.isnan(adjusted[0])
    with patch("gc.collect"):  # statsmodels collects garbage on each call, which takes seconds in a long run.
        assert adjusted[1:] == pytest.approx(multipletests(p, method="holm")[1])
