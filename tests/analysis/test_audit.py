from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from studies.analysis.audit import audit, binomial_p
from studies.analysis.evidence import AuditEvidence
from studies.analysis.simulation import Photos
from studies.design.bins import gap
from studies.design.matched import audit_folds, matched_pairs
from studies.errors import Refusal
from tests.analysis.made import people, predicting, simulated


@given(
    st.lists(st.tuples(st.integers(300, 325), st.sampled_from(["a", "b", "c", ""]), st.integers(-1, 1)), min_size=10),
    st.integers(2, 60),
)
def test_matched_pairs_are_close_balanced_distinct_and_blind_to_row_order(rows, count):
    items = pd.DataFrame(rows, columns=["value", "group", "fold"])
    items = items.assign(value=items["value"] / 10, item=items.index.map("i{}".format), person=items.index // 2)
    try:
        pairs = matched_pairs(items, count, 0)
    except Refusal:
        assume(False)
    a, b = (items.set_index("item").loc[pairs[side]].reset_index() for side in pairs)
    assert (gap(a["value"], b["value"]) < 1).all()
    assert ((a["fold"] == b["fold"]) & (a["fold"] >= 0) & (a["person"] != b["person"])).all()
    assert b["group"].nunique() == 1
    assert not {"", b["group"][0]} & set(a["group"])
    assert (np.sign(a["value"] - b["value"]).groupby(a["group"]).sum() == 0).all()
    assert a["group"].value_counts().max() <= count
    assert not pairs.duplicated().any()
    assert pairs.equals(matched_pairs(items[::-1], count, 0))


def test_the_papers_test_set_gives_2000_pairs_and_a_small_group_is_cross_fitted():
    items = people(2103, np.random.default_rng(0))
    items["fold"] = np.where(items.index < 838, 0, -1)
    pairs = matched_pairs(items, 2000, 0)
    others = matched_pairs(items, 2000, 0, taken=pairs.set_axis(["item_b", "item_a"], axis=1))
    assert (len(pairs), len(others), len(pairs.merge(others))) == (2000, 2000, 0)
    assert audit_folds(items, 2000, 0) is None
    items["group"] = np.where(items.index // 2 % 20, "many", "few")
    folds = audit_folds(items, 2000, 0)
    assert set(folds) == {0, 1, 2, 3, 4}
    assert len(matched_pairs(items.assign(fold=folds), 2000, 0)) == 2000


def test_the_binomial_figure_reproduces_the_papers_counts():
    assert binomial_p(np.array([1037, 1085]), np.array([963, 915])) == pytest.approx([0.1026, 0.00016], abs=5e-5)


@pytest.fixture(scope="module")
def study():
    evidence = simulated(count=419)
    return evidence, AuditEvidence(
        "gender", matched_pairs(evidence.items.assign(group=evidence.labels, fold=0).reset_index(), 2000, 0)
    )


def test_the_linked_test_keeps_its_size_where_the_binomial_does_not(study):
    evidence, matched = study
    photos = (Photos(evidence.items, np.random.default_rng(seed)) for seed in range(200))
    models = pd.DataFrame({f"m{n}": p.to_model(p.shared, p.own) for n, p in enumerate(photos)}, evidence.items.index)
    table = audit(replace(evidence, predictions=predicting(models)), matched)
    assert 0.01 <= table["verdict"].str.startswith("ranked").mean() <= 0.09
    assert (table["verdict"] == "no bias shown").mean() > 0.7
    assert (table["p_binomial"] < 0.05).mean() > 0.25


def test_a_biased_model_and_a_biased_crowd_are_found(study):
    evidence, matched = study
    predictions = predicting(evidence.predicted("").add(0.15 * (evidence.labels == "male"), axis=0))
    pairs = matched.pairs[:400]
    audited = evidence.labels[pairs["item_a"].iloc[0]]
    answers = pd.DataFrame({"worker": pairs.index % 20, "left": pairs["item_b"], "right": pairs["item_a"]})
    answers["chosen"] = answers["left"].where(pairs.index % 7 > 0, answers["right"])
    table = audit(evidence, replace(matched, predictions=predictions, answers=answers)).set_index("contestant")
    assert table.loc["model", "verdict"] == ("ranked higher" if audited == "male" else "ranked lower")
    assert table.loc["model", "effective_size"] < 600
    assert table.loc["humans", ["answers", "ranked_higher", "verdict"]].tolist() == [400, 58, "ranked lower"]


def test_neither_a_few_pairs_nor_a_model_that_always_says_one_side_is_cleared_of_bias(study):
    evidence, matched = study
    assert audit(evidence, replace(matched, pairs=matched.pairs[:4]))["verdict"].tolist() == ["too little data to tell"]
    orders = [matched.pairs.set_axis(sides, axis=1) for sides in (["left", "right"], ["right", "left"])]
    replies = pd.concat(orders).assign(model="lazy", chosen=lambda rows: rows["right"])
    lazy = audit(replace(evidence, model_answers=replies), matched).set_index("contestant").loc["lazy"]
    assert lazy[["answers", "share", "verdict"]].tolist() == [4000, 0.5, "too little data to tell"]
