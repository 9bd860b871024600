"""A classifier benchmark's training, validation and test photos."""

import re

import numpy as np
import pandas as pd

from studies.errors import Refusal

PARTS = ["training", "validation", "test"]
USUAL, GIVEN = "50/25/25", "given"
VALIDATION_SHARE = 0.1  # of the training people, where the test photos are given


def shares(split: str) -> list[float]:
    if split == GIVEN:
        return [1 - VALIDATION_SHARE, VALIDATION_SHARE, 0]
    found = re.fullmatch("/".join([r" *([1-9][0-9]?) *"] * 3), split)
    if not found or sum(map(int, found.groups())) != 100:
        raise Refusal(
            f"The split “{split}” should be percentages for training, validation and test that add up to 100, "
            f"such as {USUAL}, or “{GIVEN}” for the datasets' own test photos."
        )
    return [int(percent) / 100 for percent in found.groups()]


def hold_out(rows: pd.DataFrame, split: str, seed: int) -> pd.Series:
    """Each row's part. `rows` has person, label and split; a person's photos stay together."""
    tested = (rows["split"] == "test") & (split == GIVEN)
    if split == GIVEN and not tested.any():
        raise Refusal(f"No dataset marks any test photos. Choose a split such as {USUAL}.")
    if leaked := len(set(rows.loc[tested, "person"]) & set(rows.loc[~tested, "person"])):
        raise Refusal(
            f"The given split puts {leaked:,} of the people in both the training and the test photos, "
            f"which flatters a network. Correct it, or choose a split such as {USUAL}."
        )
    people = rows[~tested].sort_values("label").groupby("person")[["label"]].first()
    shuffled = people.sample(frac=1, random_state=np.random.default_rng([seed, 5])).groupby("label")
    # Each class is cut at the same places, so that every part has its share of each.
    places = (shuffled.cumcount() + 0.5) / shuffled["label"].transform("size")
    parts = pd.Series(np.take(PARTS, np.searchsorted(np.cumsum(shares(split))[:2], places)), places.index)
    return rows["person"].map(parts).fillna("test")
