"""Very easy pairs for practice and catch trials, of people whom no scored pair may then show."""

import math
from itertools import product

import numpy as np
import pandas as pd

from studies.errors import Refusal

ENOUGH_TRAINING_PEOPLE = 50  # fewer may not reach the ends of the trait's range
OUTLIER_SHARE = 0.01  # the most extreme values of a large table are the likeliest typing errors


def practice_and_catch_pairs(items: pd.DataFrame, practice: int, catch: int, seed: int) -> pd.DataFrame:
    """The practice pairs and then the catch pairs. Nobody is in both, or the feedback would give the catches away."""
    chosen = []
    for count in filter(None, (catch, practice)):  # Catch pairs have to be the easier, so they choose first.
        chosen.append(easy_pairs(items, count, seed))
        taken = items.loc[items["item"].isin(chosen[-1].stack()), "person"]
        items = items[~items["person"].isin(taken)]
    return pd.concat(chosen[::-1], ignore_index=True)


def easy_pairs(items: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Return `count` distinct pairs (item_a, item_b) from the two ends of the range.

    The higher value alternates between the columns. Training rows are used where there are enough.
    """
    per_end = math.ceil(math.sqrt(count))
    tested = items.loc[items["fold"] >= 0, "person"]
    training = items[~items["person"].isin(tested)]
    pool = training if training["person"].nunique() >= max(ENOUGH_TRAINING_PEOPLE, 8 * per_end) else items
    trim = int(len(pool) * OUTLIER_SHARE) if len(pool) >= 500 else 0
    pool = pool.sort_values(["value", "item"]).iloc[trim : len(pool) - trim]

    lows = pool.drop_duplicates("person").head(per_end)
    highs = pool[~pool["person"].isin(lows["person"])].drop_duplicates("person", keep="last").tail(per_end)
    if pool["person"].nunique() < 4 * per_end or highs["value"].min() <= lows["value"].max():
        raise Refusal(
            f"Practice and catch trials need {2 * per_end} people from the ends of the range, and this dataset "
            "cannot spare them. Lower practice_trials, catch_trials or blocks_per_person."
        )
    pairs = list(product(lows["item"], highs["item"]))
    chosen = [pairs[index] for index in np.random.default_rng([seed, 2]).permutation(len(pairs))[:count]]
    rows = [pair[::-1] if turn % 2 else pair for turn, pair in enumerate(chosen)]
    return pd.DataFrame(rows, columns=["item_a", "item_b"])
