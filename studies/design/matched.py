"""Pairs for the bias audit: two people of different groups with nearly the same value."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from studies.design.bins import MAX_GROUPS
from studies.design.folds import assign_folds
from studies.errors import Refusal

MAX_GAP = 1.0
MIN_PEOPLE = 30
CANDIDATES_PER_PAIR = 4

Rows = NDArray[np.intp]


def _sample_windows(start: Rows, stop: Rows, wanted: int, rng: np.random.Generator) -> tuple[Rows, Rows]:
    """About `wanted` distinct (window, place) picks, shared evenly between windows and spread over each."""
    sizes = stop - start
    each = 1
    while np.minimum(sizes, each).sum() < min(wanted, sizes.sum()):
        each += 1 + each // 2
    taken = np.minimum(sizes, each)
    window = np.repeat(np.arange(len(sizes)), taken)
    turn = np.arange(len(window)) - (taken.cumsum() - taken)[window]
    first = (rng.random(len(sizes)) * sizes).astype(np.intp)
    return window, start[window] + (first[window] + turn * sizes[window] // taken[window]) % sizes[window]


def _candidates(group: pd.DataFrame, other: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Row labels a and b, and whether a's value is the higher (1), the lower (-1) or neither (0)."""
    other = other.sort_values(["fold", "value"], kind="stable")
    values, folds, their_values = (
        group["value"].to_numpy(),
        group["fold"].to_numpy(),
        other["value"].to_numpy(),
    )
    bounds = np.zeros((4, len(group)), np.intp)
    for fold in np.unique(folds):
        begin, end = np.searchsorted(other["fold"], [fold, fold + 1])
        theirs, ours = their_values[begin:end], values[folds == fold]
        bounds[:, folds == fold] = begin + np.stack(
            [
                np.searchsorted(theirs, np.round(ours - MAX_GAP, 9), "right"),
                np.searchsorted(theirs, ours, "left"),
                np.searchsorted(theirs, ours, "right"),
                np.searchsorted(theirs, np.round(ours + MAX_GAP, 9), "left"),
            ]
        )
    picks = [_sample_windows(bounds[i], bounds[i + 1], CANDIDATES_PER_PAIR * count, rng) for i in range(3)]
    a, b = np.concatenate(picks, axis=1)
    side = np.repeat([1, 0, -1], [len(window) for window, _ in picks])
    found = pd.DataFrame({"a": group.index[a], "b": other.index[b], "side": side})
    return found[group["person"].to_numpy()[a] != other["person"].to_numpy()[b]]


def _choose(candidates: pd.DataFrame, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Prefer the least-used photos, since people and not pairs carry the evidence, and balance the sides."""
    shuffled = candidates.iloc[rng.permutation(len(candidates))]
    use = np.maximum(shuffled.groupby("a").cumcount(), shuffled.groupby("b").cumcount())
    ranked = shuffled.iloc[np.argsort(use.to_numpy(), kind="stable")]
    above, level, below = (ranked[ranked["side"] == side] for side in (1, 0, -1))
    level_share = int((ranked["side"].iloc[:count] == 0).sum())
    each = min(len(above), len(below), (count - level_share) // 2)
    return pd.concat([above.iloc[:each], below.iloc[:each], level.iloc[: count - 2 * each]])


def _match(items: pd.DataFrame, count: int, seed: int, taken: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
    """The pairs of each group but the largest, which is the one they are all compared with."""
    labelled = items[items["group"] != ""].sort_values("item", ignore_index=True)
    sizes = labelled.groupby("group").size()
    if not 2 <= len(sizes) <= MAX_GROUPS:
        raise Refusal(f"An audit needs a column with 2 to {MAX_GROUPS} groups, and this one has {len(sizes):,}.")
    usable = labelled[labelled["fold"] >= 0]
    usable = usable.assign(value=usable["value"].round(9), person=pd.factorize(usable["person"])[0])
    largest, names, rng = sizes.idxmax(), labelled["item"].to_numpy(), np.random.default_rng(seed)
    other, matched = usable[usable["group"] == largest], {}
    for group in sizes.index.drop(largest):
        found = _candidates(usable[usable["group"] == group], other, count, rng)
        if taken is not None:
            a, b = (pd.Index(names).get_indexer(taken[side]) for side in ("item_a", "item_b"))
            either_way = pd.MultiIndex.from_arrays([np.r_[a, b], np.r_[b, a]])
            found = found[~pd.MultiIndex.from_frame(found[["a", "b"]]).isin(either_way)]
        chosen = _choose(found, count, rng)
        matched[group] = pd.DataFrame({"item_a": names[chosen["a"]], "item_b": names[chosen["b"]]})
    return matched


def matched_pairs(items: pd.DataFrame, count: int, seed: int, taken: pd.DataFrame | None = None) -> pd.DataFrame:
    """Up to `count` pairs for each group (`item_a`) against the largest group (`item_b`).

    A pair lies within one fold and is less than 1.0 apart, and each of its two groups is the higher one equally
    often. `items` has item, person, value, group and fold. Pairs in `taken` (item_a, item_b) are avoided.
    """
    pairs = pd.concat(_match(items, count, seed, taken).values(), ignore_index=True)
    if pairs.empty:
        raise Refusal(f"The audit found no people of different groups whose values are under {MAX_GAP} apart.")
    return pairs


def audit_folds(items: pd.DataFrame, count: int, seed: int) -> pd.Series | None:
    """Folds that cross-fit all rows, if the test rows hold too few of some group; otherwise None."""
    tested = items["fold"] >= 0
    if tested.all():
        return None
    people = items[tested].groupby("group")["person"].nunique()
    matched = _match(items, count, seed)
    if all(len(pairs) >= count - 1 and people[group] >= MIN_PEOPLE for group, pairs in matched.items()):
        return None
    return assign_folds(items, seed=seed, split="cross-fit")
