from dataclasses import replace

import choix
import numpy as np
import pytest

from studies.analysis.contest import mark
from studies.analysis.doubts import everyone_wrong, labels_in_doubt
from studies.analysis.scale import PRIOR_SD, perception
from tests.analysis.made import by_hand, simulated


def test_the_scale_is_choixs_with_the_same_prior():
    rng, values = np.random.default_rng(0), {f"i{n}": 20 + n / 2 for n in range(12)}
    # One photo never loses, which only a prior can hold.
    choices = [*(rng.choice(11, 2, replace=False) for _ in range(80)), (11, 0), (11, 1)]
    evidence = by_hand(values, [f"w{n} i{won} i{lost} i{won}" for n, (won, lost) in enumerate(choices)])
    expected = choix.opt_pairwise(12, choices, alpha=1 / (2 * PRIOR_SD**2), tol=1e-10)
    assert perception(evidence, mark(evidence)).scale["score"].tolist() == pytest.approx(expected, abs=1e-5)


def test_a_dense_design_gives_people_an_r_and_a_sparse_or_random_one_says_so():
    def people(evidence):
        return perception(evidence, mark(evidence)).summary.iloc[0]

    dense = simulated(count=40, per_cell=30)
    assert (people(dense)["too_sparse"], people(dense)["r"] > 0.6) == (False, True)
    assert people(simulated(count=200))["too_sparse"]
    coin = np.random.default_rng(0).random(len(dense.answers)) < 0.5
    guessed = dense.answers.assign(chosen=dense.answers["left"].where(coin, dense.answers["right"]))
    assert people(replace(dense, answers=guessed))["reliability"] < 0.3


def test_a_label_is_doubted_when_everyone_puts_its_photo_on_one_side_of_it():
    values = {"typo": 20, "a": 24, "b": 26, "c": 28, "d": 29}
    answers = [f"w{n} typo {other} typo" for other in "ab" for n in (1, 2)]
    answers += ["w1 typo c typo", "w2 typo c c", "w1 c d c", "w2 c d c", "w3 a b a"]
    evidence = by_hand(values, answers, {"m": values | {"typo": 25}})
    wrong = everyone_wrong(evidence, contest := mark(evidence))
    assert wrong.to_numpy().tolist() == [["b", "typo", 6, 2, 0], ["a", "typo", 4, 2, 1], ["d", "c", 1, 2, 0]]
    assert labels_in_doubt(evidence, contest, wrong).to_numpy().tolist() == [["typo", 2, 6, "higher", 3]]
