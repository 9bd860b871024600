"""Pairs that a researcher brought: the folds that keep them fair, and their cells."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from studies.design.bins import POOLED, Bins, category, gap
from studies.design.folds import FOLDS, assign_folds
from studies.design.pairs import COLUMNS, MAX_PAIRS
from studies.errors import Refusal
from studies.phrases import counted

SIDES = ["item_a", "item_b"]


def folds_around(
    items: pd.DataFrame, listed: pd.DataFrame, *, seed: int, split: str = "across-people", folds: int = FOLDS
) -> pd.Series:
    """As `assign_folds`, except that cross-fitting keeps people whom the `listed` pairs connect in one fold."""
    assigned = assign_folds(items, seed=seed, split=split, folds=folds)
    if (assigned < 0).any() or assigned.max() == 0:
        return assigned
    person, people = pd.factorize(items["person"], sort=True)
    a, b = (person[pd.Index(items["item"]).get_indexer(listed[side])] for side in SIDES)
    _, circle = connected_components(coo_array((np.ones(len(a)), (a, b)), shape=(len(people),) * 2), directed=False)
    sizes = np.bincount(circle)
    fold_of, filled = np.zeros(len(sizes), int), np.zeros(folds, int)
    shuffled = np.random.default_rng([seed, 6]).permutation(len(sizes))
    for largest in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold_of[largest] = filled.argmin()
        filled[fold_of[largest]] += sizes[largest]
    return pd.Series(fold_of[circle[person]], items.index, name="fold")


def place_pairs(items: pd.DataFrame, listed: pd.DataFrame, bins: Bins, seed: int) -> pd.DataFrame:
    """The `listed` pairs (item_a, item_b) as `build_pairs` gives them. `items` are the photos that may be shown."""
    if not 1 <= len(listed) <= MAX_PAIRS:
        raise Refusal(f"A design holds from 1 to {MAX_PAIRS:,} pairs; your list has {len(listed):,}.")
    # The columns of a researcher's list often say which is the higher, and a pair's must not.
    sides = np.random.default_rng([seed, 7]).permuted(listed[SIDES].to_numpy(object), axis=1)
    a, b = (items.set_index("item").reindex(side).reset_index() for side in sides.T)
    gaps = gap(a["value"], b["value"])
    place = bins.index(gaps)
    faults = {
        "a photo that cannot be shown (left out, under 18, with no face found, or not of the labels to pair)": (
            a["value"].isna() | b["value"].isna()
        ),
        "a photo from the training rows. Choose the cross-fit split, or list test rows only": (
            (a["fold"] < 0) | (b["fold"] < 0)
        ),
        "equal values, and so no right answer": gaps == 0,
        f"a gap outside every bin. Yours run from {np.nanmin(gaps, initial=np.inf):g} to "
        f"{np.nanmax(gaps, initial=0):g}, and a bin does not hold its lower edge": place < 0,
    }
    if "match" in items:
        faults["different labels in a column that is to be held equal"] = a["match"] != b["match"]
    for fault, applies in faults.items():
        if (rows := np.flatnonzero(applies)).size:
            first, second = listed[SIDES].iloc[rows[0]]
            raise Refusal(f"Your list has {counted(len(rows), 'pair')} with {fault}. The first: {first}, {second}.")

    edges = np.array(bins.edges)
    pairs = pd.DataFrame(
        {
            "category": [category(*two) if all(two) else POOLED for two in zip(a["group"], b["group"], strict=True)],
            "bin_low": edges[place],
            "bin_high": edges[place + 1],
            "item_a": a["item"],
            "item_b": b["item"],
            "value_a": a["value"],
            "value_b": b["value"],
            "fold": a["fold"],
        }
    ).sort_values(["category", "bin_low"], kind="stable", ignore_index=True)
    return pairs.assign(pair=pairs.index + 1)[[*COLUMNS, "fold"]]
