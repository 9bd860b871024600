from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from studies.analysis.accuracy import accuracies
from studies.analysis.contest import mark
from studies.analysis.divisions import by_mean_value, cells
from studies.analysis.intervals import holm
from studies.analysis.results import analyse
from studies.errors import Refusal
from tests.analysis.made import by_hand, simulated, with_models

VALUES = {"a": 20, "b": 22, "c": 28, "d": 22, "e": 50}


def by_cell(evidence):
    contest = mark(evidence)
    return accuracies(contest, cells(contest))


def counts(evidence, contestant, category="all"):
    table = by_cell(evidence).query("contestant == @contestant and category == @category")
    return table[["pairs", "answers", "correct"]].to_numpy().tolist()


def test_a_model_answers_each_pair_once_and_a_tie_counts_half():
    answers = ["w1 a b b", "w2 b a b", "w3 a b a", "w1 c a c"]
    evidence = by_hand(VALUES, answers, {"m": {"a": 1, "b": 1, "c": 0}})
    assert counts(evidence, "humans") == [[2, 4, 3], [1, 3, 2], [1, 1, 1]]
    assert counts(evidence, "m") == [[2, 2, 0.5], [1, 1, 0.5], [1, 1, 0]]
    assert analyse(evidence).primary.difference == pytest.approx((2 / 3 + 1) / 2 - (0.5 + 0) / 2)


def test_answers_that_cannot_be_scored_are_counted_and_left_out_for_everyone():
    answers = ["w1 a b b", "w2 a b", "w1 b d b", "w1 a e e", "w1 a c c", "w1 a gone a"]
    evidence = by_hand(VALUES, answers, {"full": VALUES, "gappy": {"a": 1, "b": 2}})
    assert list(mark(evidence).left_out.values()) == [1, 1, 1, 1, 1, 0]
    assert {tuple(counts(evidence, name)[0]) for name in ("humans", "full", "gappy")} == {(1, 1, 1)}


def test_a_gap_on_an_edge_belongs_to_the_lower_bin():
    evidence = by_hand({"a": 32.2, "b": 30.7}, ["w a b a"], bins="0.5:2.5:1")
    assert counts(evidence, "humans") == [[1, 1, 1], [1, 1, 1], [0, 0, 0]]


def test_empty_cells_are_blank_and_unlabelled_pairs_count_only_in_all():
    genders = {"a": "male", "b": "female", "c": "", "d": "male", "e": "male"}
    evidence = by_hand(VALUES, ["w1 a b b", "w2 a c c"], genders=genders)
    table = by_cell(evidence)
    pooled = table[table["bin_low"].isna()].set_index("category")["answers"].to_dict()
    assert pooled == {"all": 2, "female-female": 0, "female-male": 1, "male-male": 0}
    assert table.query("answers == 0")[["accuracy", "ci_low", "ci_high"]].isna().all(axis=None)


def test_a_column_of_names_is_refused_as_a_group():
    values = {f"i{n}": n for n in range(30)}
    with pytest.raises(Refusal, match="30 different labels"):
        mark(by_hand(values, [], genders={item: item for item in values}))


def test_one_worker_gives_no_interval_but_the_model_keeps_its_own():
    evidence = simulated()
    results = analyse(replace(evidence, answers=evidence.answers.assign(worker=0)))
    blank = results.accuracy.groupby("contestant")["ci_low"].agg(lambda column: column.isna().mean())
    assert blank.to_dict() == {"humans": 1, "model": 0}
    assert results.primary.outcome == "unknown"


def test_holm_runs_over_the_bins_of_one_category():
    table = analyse(simulated()).contrasts
    bins = table[table["bin_low"].notna() & (table["category"] == "male-male")]
    assert bins["p_corrected"].tolist() == pytest.approx(holm(bins["p"]))
    overall, *categories = table.index[table["bin_low"].isna()]
    assert table.loc[categories, "p_corrected"].tolist() == pytest.approx(holm(table.loc[categories, "p"]))
    assert table.loc[overall, "p_corrected"] == table.loc[overall, "p"]


def test_each_verdict_is_reached_and_later_models_are_corrected():
    evidence = simulated(count=400, per_cell=80)
    truth = evidence.items["value"]
    found = analyse(replace(with_models(evidence, oracle=truth, backwards=-truth), margin=10)).verdicts[:3]
    assert [verdict.outcome for verdict in found] == ["equivalent", "lower", "higher"]
    assert [verdict.level for verdict in found] == pytest.approx([0.95, 1 - 0.05 / 3, 1 - 0.05 / 3])
    assert analyse(replace(evidence, margin=0.5)).primary.outcome == "inconclusive"


def test_results_do_not_depend_on_the_order_of_rows():
    evidence = simulated()
    shuffled = replace(
        evidence,
        items=evidence.items.sample(frac=1, random_state=1),
        answers=evidence.answers.sample(frac=1, random_state=1),
    )
    first, second = analyse(evidence), analyse(shuffled)
    for name in ("accuracy", "contrasts", "curves", "crowd", "crowd_sizes", "shared_errors", "regression"):
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name))
    pd.testing.assert_frame_equal(first.perception.summary, second.perception.summary)
    for name in ("by_mean", "by_ratio"):
        pd.testing.assert_frame_equal(getattr(first, name).accuracy, getattr(second, name).accuracy)


def test_bands_share_out_every_pair_and_ratios_need_positive_values():
    results = analyse(simulated())
    pairs = results.by_ratio.accuracy.query("contestant == 'model'")["pairs"]
    assert (pairs.sum(), pairs.tolist()) == (300, pytest.approx([60] * 5, abs=1))
    assert np.all(np.diff(results.by_mean.accuracy["median"][:5]) > 0)
    assert analyse(by_hand({"a": -1, "b": 1}, ["w a b b"])).by_ratio.accuracy.empty


def test_fifths_by_mean_value_are_equally_hard_even_where_high_pairs_have_wide_gaps():
    rng = np.random.default_rng(0)
    gaps = rng.uniform(1, 10, 1000)
    lows = 20 + 2 * gaps + rng.normal(0, 4, 1000)
    values = {f"{side}{n}": value for side, row in {"a": lows, "b": lows + gaps}.items() for n, value in enumerate(row)}
    fifths = by_mean_value(mark(by_hand(values, [f"w a{n} b{n} b{n}" for n in range(1000)]))).keys
    assert np.corrcoef(gaps, lows)[0, 1] > 0.7
    assert np.ptp(fifths["mean_gap"]) < 0.2 < 8 < np.ptp(fifths["median"])


def test_results_are_given_with_and_without_each_exclusion_rule():
    excluded = by_hand(VALUES, ["w7 a b a", "w8 a c a", "w9 a c c", "w6 a c c"]).answers
    excluded["excluded_by"] = ["too-fast", "away", "away too-fast", ""]
    table = analyse(by_hand(VALUES, ["w1 a b b"], excluded=excluded)).exclusions.accuracy
    assert table[["exclusions", "answers", "correct"]].to_numpy().tolist() == [
        ["applied", 1, 1],
        ["without away", 2, 1],
        ["without too-fast", 2, 1],
        ["ignored", 5, 3],
    ]
