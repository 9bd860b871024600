"""Which photos a model learns from, and which it is tested on."""

import numpy as np
import pandas as pd

from studies.errors import Refusal

FOLDS = 5
TRAINING_ONLY = -1
WITHIN_PERSON_TEST_SHARE = 838 / 4206  # as in the Face-to-BMI paper


def assign_folds(items: pd.DataFrame, *, seed: int, split: str = "across-people", folds: int = FOLDS) -> pd.Series:
    """Give each row its fold: 0 for a split's test rows, -1 for its training rows, else 0 to `folds` - 1.

    `items` has item, person, value, group and split. The result does not depend on the order of its rows.
    """
    ordered = items.sort_values("item")
    rng = np.random.default_rng([seed, 0])
    if split == "within-person":
        assigned = _within_person(ordered, rng)
    elif split == "across-people" and (ordered["split"] != "").any():
        assigned = _from_table(ordered)
    else:
        assigned = _deal_people(ordered, folds, rng)
    return assigned.reindex(items.index).astype(int).rename("fold")


def _people_on_both_sides(items: pd.DataFrame) -> list[str]:
    test = items["split"] == "test"
    return sorted(set(items.loc[test, "person"].tolist()) & set(items.loc[~test, "person"].tolist()))


def _test_rows_as_fold(test: pd.Series) -> pd.Series:
    return pd.Series(np.where(test, 0, TRAINING_ONLY), test.index)


def _from_table(items: pd.DataFrame) -> pd.Series:
    if not (items["split"] == "test").any():
        raise Refusal("The table's split has no test rows. Mark some, or choose the cross-fit split.")
    if leaked := _people_on_both_sides(items):
        raise Refusal(
            f"The split puts {len(leaked)} of the people in both the training and the test rows "
            f"({', '.join(leaked[:5])}), which flatters the model. Correct it, or choose the "
            "cross-fit or the within-person split."
        )
    return _test_rows_as_fold(items["split"] == "test")


def _deal_people(items: pd.DataFrame, folds: int, rng: np.random.Generator) -> pd.Series:
    """Line people up by group and value, and give each run of neighbours one place in every fold."""
    people = items.groupby("person").agg(group=("group", "first"), value=("value", "mean"))
    people = people.assign(tie=rng.random(len(people))).sort_values(["group", "value", "tie"])
    runs = rng.permuted(np.tile(np.arange(folds), (len(people) // folds + 1, 1)), axis=1)
    return items["person"].map(pd.Series(runs.ravel()[: len(people)], people.index))


def _within_person(items: pd.DataFrame, rng: np.random.Generator) -> pd.Series:
    """Keep a table's own within-person split, or else test one photo each of people who have several."""
    if _people_on_both_sides(items):
        return _test_rows_as_fold(items["split"] == "test")
    several = items[items.duplicated("person", keep=False)]
    if several.empty:
        raise Refusal("A within-person split needs a person column, and people with two or more photos.")
    one_each = several.sample(frac=1, random_state=rng).drop_duplicates("person")
    test = one_each.index[: max(2, round(len(items) * WITHIN_PERSON_TEST_SHARE))]
    return _test_rows_as_fold(items.index.to_series().isin(test))


def with_labels(items: pd.DataFrame, labels: str) -> pd.DataFrame:
    """The rows whose group is in a comma-separated list, or all rows if it is empty."""
    wanted = {label.strip().lower() for label in labels.split(",")} - {""}
    present = set(items["group"].unique())
    if unknown := wanted - present:
        raise Refusal(
            f"No row has the group label {', '.join(sorted(unknown))}. "
            f"The labels are: {', '.join(sorted(present - {''})[:20]) or 'none'}."
        )
    return items[items["group"].isin(wanted)] if wanted else items
