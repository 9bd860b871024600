import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from studies.design.bins import PAPER_BINS, Bins
from studies.design.blocks import deal_blocks, higher_on_left
from studies.design.easy import easy_pairs
from studies.design.pairs import build_pairs
from studies.errors import Refusal
from tests.design.tables import made_up_items


def test_the_papers_blocks_are_even_and_repeat_nobody():
    items = made_up_items(419).assign(fold=0)
    pairs, person = build_pairs(items, Bins.parse(PAPER_BINS), 20, 0), items.set_index("item")["person"]
    pairs = pairs.assign(person_a=pairs["item_a"].map(person), person_b=pairs["item_b"].map(person))
    pairs["block"] = deal_blocks(pairs, 30, 0)
    assert set(pairs.groupby(["block", "bin_low"]).size()) == {2}
    assert pairs.groupby(["block", "category"]).size().between(8, 12).all()
    assert not pairs.melt("block", ["person_a", "person_b"]).duplicated(["block", "value"]).any()


@given(pairs=st.integers(1, 400), size=st.integers(1, 40))
def test_blocks_differ_by_at_most_one_pair(pairs, size):
    frame = pd.DataFrame({"category": "all", "bin_low": 0.0, "person_a": np.arange(pairs) % 7, "person_b": 9})
    sizes = np.bincount(deal_blocks(frame, size, 0))
    assert sizes.max() <= size and np.ptp(sizes) <= 1


@given(scored=st.integers(1, 40), catch=st.integers(0, 6), seats=st.integers(1, 5), seed=st.integers(0, 99))
def test_sides_are_balanced_within_a_seat_and_mirrored_between_seats(scored, catch, seats, seed):
    kinds = np.array(["scored"] * scored + ["catch"] * catch)
    sides = higher_on_left(kinds, seats, np.random.default_rng(seed))
    for part in (sides, sides[:, :scored], sides[:, scored:]):
        assert (abs(2 * part.sum(axis=1) - part.shape[1]) <= 1).all()
    assert (abs(2 * sides.sum(axis=0) - seats) <= 1).all()


def test_easy_pairs_come_from_the_ends_of_the_training_rows():
    items = made_up_items(200).assign(fold=[-1] * 300 + [0] * 100)
    easy, by_item = easy_pairs(items, 7, 0), items.set_index("item")
    assert (by_item.loc[easy.stack(), "fold"] == -1).all() and not easy.duplicated().any()
    gaps = easy["item_a"].map(by_item["value"]) - easy["item_b"].map(by_item["value"])
    assert gaps.abs().min() > 25 and (gaps > 0).sum() == 3


def test_a_table_too_small_for_easy_pairs_is_refused():
    with pytest.raises(Refusal, match="cannot spare"):
        easy_pairs(made_up_items(8).assign(fold=0), 7, 0)
