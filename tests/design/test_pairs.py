from collections import Counter
from decimal import Decimal
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.design.bins import PAPER_BINS, Bins, category, gap
from studies.design.folds import assign_folds, with_labels
from studies.design.pairs import build_pairs, capacity
from studies.errors import Refusal
from tests.design.tables import made_up_items


def with_folds(items, seed=0, **options):
    return items.assign(fold=assign_folds(items, seed=seed, **options))


def allowed_pairs(items, bins):
    """Every allowed pair by (category, low edge), with the lower photo's group, in exact arithmetic."""
    cells = {}
    for a, b in combinations(items[items["fold"] >= 0].itertuples(), 2):
        apart = abs(Decimal(str(a.value)) - Decimal(str(b.value)))
        for low, high in bins.intervals:
            if a.fold == b.fold and a.person != b.person and Decimal(str(low)) < apart <= Decimal(str(high)):
                lower = min(a, b, key=lambda row: row.value).group
                cells.setdefault((category(a.group, b.group), low), {})[frozenset((a.item, b.item))] = lower
    return cells


@given(
    people=st.integers(12, 45),
    photos=st.integers(1, 3),
    groups=st.sampled_from([("",), ("female", "male"), ("a", "b", "c")]),
    decimals=st.integers(0, 1),
    edges=st.sampled_from(["0,5,20", "0.5:12.5:4", "0.1,6.3,40"]),
    split=st.sampled_from(["", "test"]),
    seed=st.integers(0, 10_000),
)
def test_the_largest_design_is_exact_and_one_more_is_refused(people, photos, groups, decimals, edges, split, seed):
    items = made_up_items(people, seed, groups=groups, photos=photos, decimals=decimals, split=split)
    items, bins = with_folds(items, seed, folds=2), Bins.parse(edges)
    allowed, sizes = allowed_pairs(items, bins), capacity(items, bins)
    for name, low, _, size in sizes.itertuples(index=False):
        lower = Counter(allowed.get((name, low), {}).values())
        sides = [lower[group] for group in set(name.replace("all", "").split("-"))]
        assert size == (sides[0] if len(sides) == 1 else min(2 * min(sides) + 1, sum(sides)))

    largest = sizes["capacity"].min()
    with pytest.raises(Refusal, match=f"largest size that fits is {largest} "):
        build_pairs(items, bins, largest + 1, seed)
    if largest:
        pairs = build_pairs(items, bins, largest, seed)
        assert len(pairs) == largest * len(sizes)
        for key, cell in pairs.groupby(["category", "bin_low"]):
            chosen = set(map(frozenset, zip(cell["item_a"], cell["item_b"], strict=True)))
            assert len(chosen) == largest and chosen <= set(allowed[key])
            if len(set(key[0].split("-"))) == 2:
                assert max(Counter(allowed[key][pair] for pair in chosen).values()) == -(-largest // 2)


@pytest.mark.parametrize("seed", range(5))
def test_the_papers_design_spans_the_range_and_uses_photos_evenly(seed):
    items = with_folds(made_up_items(419, seed, decimals=4))
    pairs = build_pairs(items, Bins.parse(PAPER_BINS), 20, seed)
    uses = pd.concat([pairs["item_a"], pairs["item_b"]]).value_counts()
    assert len(pairs) == 900 and uses.max() == 3 and len(uses) >= 836
    values = pairs[["value_a", "value_b"]]
    cells = pairs.assign(lowest=values.min(axis=1), highest=values.max(axis=1)).groupby(["category", "bin_low"])
    assert cells["lowest"].min().max() < items["value"].quantile(0.2)
    assert cells["highest"].max().min() > items["value"].quantile(0.8)
    assert 0.43 < (pairs["value_a"] > pairs["value_b"]).mean() < 0.57


@pytest.mark.parametrize("split", ["", "test"])
def test_pairs_follow_the_seed_and_not_the_row_order(split):
    items, bins = made_up_items(200, decimals=0, split=split), Bins.parse("0:12:3")
    first = build_pairs(with_folds(items, 7), bins, 10, 7)
    shuffled = items.sample(frac=1, random_state=1, ignore_index=True)
    pd.testing.assert_frame_equal(first, build_pairs(with_folds(shuffled, 7), bins, 10, 7))
    assert not first.equals(build_pairs(with_folds(items, 8), bins, 10, 8))


def test_a_refusal_names_only_the_short_cells():
    items = with_folds(made_up_items(40))
    with pytest.raises(Refusal) as refusal:
        build_pairs(items, Bins.parse("0,10,200,300"), 5, 0)
    assert "male-male, gap (200, 300]: at most 0" in str(refusal.value)
    assert "(0, 10]" not in str(refusal.value)


def test_a_gap_on_an_edge_belongs_to_the_bin_below():
    assert Bins.parse(PAPER_BINS).index(gap([32.2, 30.5, 30, 50], [30.7, 30, 30, 30])).tolist() == [0, -1, -1, -1]


@pytest.mark.parametrize(
    "text", ["", "1", "a:b:c", "0:5", "5:0:1", "0:5:0", "0:5:2", "2,1", "-1,3", "0,nan", "0:1e9:1"]
)
def test_bad_bins_are_refused(text):
    with pytest.raises(Refusal, match="The bins"):
        Bins.parse(text)


def test_rows_without_a_wanted_label_are_not_paired():
    items = with_folds(made_up_items(90, groups=("female", "male", "", "other", "male")))
    pairs = build_pairs(with_labels(items, "Female, male"), Bins.parse("0,10"), 6, 0)
    assert set(pairs["category"]) == {"female-female", "female-male", "male-male"}
    assert build_pairs(items, Bins.parse("0,10"), 6, 0)["category"].nunique() == 6
    with pytest.raises(Refusal, match="No row has the group label mlae"):
        with_labels(items, "mlae")


def test_folds_keep_people_whole_and_are_balanced():
    items = with_folds(made_up_items(200, split=""))
    assert items.groupby("person")["fold"].nunique().max() == 1
    assert set(items.groupby(["fold", "group"]).size()) == {40}
    assert np.ptp(items.groupby("fold")["value"].mean()) < 0.7


def test_a_person_on_both_sides_is_refused_unless_that_was_chosen():
    items = made_up_items(20).assign(split=["train", "test"] * 20)
    with pytest.raises(Refusal, match="20 of the people in both"):
        assign_folds(items, seed=0)
    assert assign_folds(items, seed=0, split="within-person").tolist() == [-1, 0] * 20


def test_a_within_person_split_has_the_papers_sizes():
    items = with_folds(made_up_items(2103, split=""), split="within-person")
    tested = items[items["fold"] == 0]
    assert len(tested) == tested["person"].nunique() == 838
