"""A classifier's measures, from its confusion matrix: true classes down, predicted classes across."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def per_class(confusion: ArrayLike, classes: Sequence[str]) -> pd.DataFrame:
    """A class that is never predicted has no precision, and an F1 of 0."""
    counts = np.asarray(confusion)
    right, photos, predicted = (pd.Series(sums) for sums in (counts.diagonal(), counts.sum(1), counts.sum(0)))
    measures = {"precision": right / predicted, "recall": right / photos, "f1": 2 * right / (photos + predicted)}
    return pd.DataFrame({"class": classes, "photos": photos, **measures})


def overall(confusion: ArrayLike) -> dict[str, float]:
    counts = np.asarray(confusion)
    each = per_class(counts, [""] * len(counts))
    return {
        "accuracy": counts.trace() / counts.sum(),
        "weighted_f1": (each["f1"] * each["photos"]).sum() / counts.sum(),
        "commonest_class": each["photos"].max() / counts.sum(),
    }
