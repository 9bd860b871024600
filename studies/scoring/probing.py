"""A linear classifier on a backbone's cached features."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from inference import recipes
from inference.training import probe
from studies.design.holdout import PARTS
from studies.models import Dataset, Entrant
from studies.scoring import features


class Probed(NamedTuple):
    scores: NDArray
    targets: NDArray
    seconds: float
    facts: dict[str, Any]


def probe_features(model: Entrant, datasets: Sequence[Dataset], rows: pd.DataFrame, classes: int) -> Probed:
    """Fit on the training rows, and score the test rows for each class."""
    matrix = features.read_matrix(model, datasets, model.crop, rows["digest"].tolist())
    targets = rows["target"].to_numpy()
    learned, validation, test = (np.flatnonzero((rows["part"] == part) & matrix.complete) for part in PARTS)
    began = time.perf_counter()
    scores = probe.class_scores(matrix.rows, targets, learned, validation, test)
    backbones = " joined with ".join(backbone.description for backbone in recipes.parse(model.recipe))
    facts = {
        "description": f"frozen features from {backbones}, with {probe.DESCRIPTION}",
        "parameters": (matrix.rows.shape[1] + 1) * classes,
        **matrix.facts(),
    }
    return Probed(scores, targets[test], time.perf_counter() - began, facts)
