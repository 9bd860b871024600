import numpy as np
import pandas as pd
import pytest

import pairlab
from studies.errors import Refusal
from tests.analysis.made import people

OPTIONS = {"trait": "value", "group": "group", "bins": [0, 5, 10, 60]}


@pytest.fixture
def labels():
    table = people(100, np.random.default_rng(0)).drop(columns=["split", "fold"])
    return table.assign(expression=["neutral", "smiling", "smiling", ""] * 50)


def test_a_matched_column_is_equal_within_every_pair(labels):
    pairs, expression = (
        pairlab.pairs(labels, match="Expression", per_cell=6, **OPTIONS),
        labels.set_index("item")["expression"],
    )
    a, b = (expression[pairs[side]].tolist() for side in ("item_a", "item_b"))
    assert (len(pairs), a == b, set(a)) == (54, True, {"neutral", "smiling"})
    with pytest.raises(Refusal, match="makes the categories"):
        pairlab.pairs(labels, match="group", **OPTIONS)


def test_own_pairs_are_all_kept_with_no_person_in_two_folds_and_no_order_in_their_columns(labels):
    ranked = labels.sort_values("value")["item"].to_numpy()
    own = pd.DataFrame({"item_a": ranked[:30], "item_b": ranked[100:130]})
    pairs = pairlab.pairs(labels, file=own, **OPTIONS)
    assert set(map(frozenset, pairs[["item_a", "item_b"]].to_numpy())) == set(map(frozenset, own.to_numpy()))
    assert 0.2 < (pairs["value_a"] > pairs["value_b"]).mean() < 0.8
    shown = pairs.melt("fold", ["item_a", "item_b"], value_name="item").merge(labels)
    assert (shown.groupby("person")["fold"].nunique().max(), shown["fold"].nunique()) == (1, 5)

    with pytest.raises(Refusal, match="30 pairs with a gap outside every bin"):
        pairlab.pairs(labels, file=own, **OPTIONS | {"bins": "0,1"})
    with pytest.raises(Refusal, match="from the training rows"):
        pairlab.pairs(labels.assign(split=["train"] * 100 + ["test"] * 100), file=own, **OPTIONS)


def test_bins_that_run_past_the_data_are_named_as_the_cause(labels):
    narrow = labels.assign(value=20 + labels.index % 8)
    with pytest.raises(Refusal, match=r"(?s)run past the data: .* more than 8\..*up to a gap of 8 can be filled"):
        pairlab.pairs(narrow, trait="value", bins="0:16:4", per_cell=2)
