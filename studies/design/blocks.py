"""Deal pairs into blocks, and lay out the seats of a block."""

import math

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

MATCHED_AT_ONCE = 48  # keeps each assignment problem small, and the whole deal linear
REPEATED_PERSON_COST = 1000


def block_count(pairs: int, block_size: int) -> int:
    return math.ceil(pairs / block_size)


def deal_blocks(pairs: pd.DataFrame, block_size: int, seed: int) -> NDArray[np.intp]:
    """The block of each row of `pairs` (category, bin_low, person_a, person_b).

    Pairs go out in rounds, from the lowest bin up and one to each block, so sizes and bins are even. Within
    a round they go where their people have not been shown, and then where their category is rarest.
    """
    rng = np.random.default_rng([seed, 3])
    blocks = block_count(len(pairs), block_size)
    people = pd.factorize(pd.concat([pairs["person_a"], pairs["person_b"]]))[0].reshape(2, -1).T
    categories = pd.factorize(pairs["category"])[0]
    order = np.lexsort((rng.random(len(pairs)), pairs["bin_low"].fillna(-1).to_numpy(float)))

    shown = np.full((blocks, math.ceil(len(pairs) / blocks), 2), -1)
    of_category = np.zeros((blocks, categories.max() + 1), int)
    dealt = np.empty(len(pairs), np.intp)
    for turn, start in enumerate(range(0, len(pairs), blocks)):
        this_round, takers = order[start : start + blocks], rng.permutation(blocks)
        for offset in range(0, len(this_round), MATCHED_AT_ONCE):
            rows, targets = (each[offset : offset + MATCHED_AT_ONCE] for each in (this_round, takers))
            seen = shown[targets, :turn].reshape(1, len(targets), 1, 2 * turn)
            repeats = (seen == people[rows][:, None, :, None]).sum(axis=(2, 3))
            cost = REPEATED_PERSON_COST * repeats + of_category[targets][:, categories[rows]].T
            targets = targets[linear_sum_assignment(cost)[1]]
            dealt[rows] = targets
            shown[targets, turn] = people[rows]
            of_category[targets, categories[rows]] += 1
    return dealt


def higher_on_left(kinds: NDArray[np.str_], seats: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    """For each seat and pair, whether the higher value is on the left.

    It is for half of each kind of pair, and each odd seat mirrors the one before it.
    """
    sides = np.empty((seats, len(kinds)), bool)
    for seat in range(0, seats, 2):
        sides[seat, np.lexsort((rng.random(len(kinds)), kinds))] = (np.arange(len(kinds)) + rng.integers(2)) % 2
    sides[1::2] = ~sides[: seats - 1 : 2]
    return sides
