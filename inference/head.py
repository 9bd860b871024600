"""The regression head: an epsilon-SVR whose cost is tuned inside its own training rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from inference import svr
from inference.errors import InferenceError
from inference.svr import Floats

COSTS = 4.0 ** np.arange(-3, 3)
TUNING_FOLDS = 3
TUNING_TOLERANCE = 1e-2
MIN_PEOPLE = TUNING_FOLDS
DESCRIPTION = f"a linear epsilon-SVR, tuned by {TUNING_FOLDS}-fold cross-validation grouped by person"

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Head:
    weights: Floats
    intercept: float

    def predict(self, features: Floats) -> Floats:
        # Row by row, since a matrix product's rounding depends on where in the matrix a row is.
        return np.array([np.sum(row * self.weights) for row in features]) + self.intercept


@dataclass(frozen=True)
class Examples:
    features: Floats
    values: Floats
    people: NDArray
    widths: Sequence[int]  # of each backbone's share of the features


@dataclass(frozen=True)
class CrossFit:
    heads: dict[int, Head]  # by the fold that each predicts
    costs: list[float]
    converged: bool

    @property
    def mean_head(self) -> Head:
        """For use on other data."""
        heads = self.heads.values()
        return Head(np.mean([h.weights for h in heads], axis=0), float(np.mean([h.intercept for h in heads])))

    def predict(self, features: Floats, folds: NDArray[np.integer]) -> Floats:
        """NaN for a row that is only trained on."""
        predictions = np.full(len(folds), np.nan)
        for fold, head in self.heads.items():
            predictions[folds == fold] = head.predict(features[folds == fold])
        return predictions


def cross_fit(examples: Examples, folds: NDArray[np.integer], seed: int) -> CrossFit:
    """For each fold from 0 up, a head that is tuned and fitted on all the other rows."""
    from threadpoolctl import threadpool_limits  # Only workers have it, and the site reads fitted heads.

    tested = np.unique(folds[folds >= 0])
    if not len(tested):
        raise InferenceError("There is no test photo to predict.")
    heads, costs, converged = {}, [], True
    # BLAS's own threads spin while they wait, which is twenty times slower on cores shared with the site.
    with threadpool_limits(limits=1, user_api="blas"):
        for fold in tested.tolist():
            rows = np.flatnonzero(folds != fold)
            costs.append(_tune(examples, rows, seed))
            solution = _fit(examples, rows, np.array(costs[-1:]), tolerance=1e-3)
            heads[fold] = Head(solution.weights[:, 0], float(solution.intercepts[0]))
            converged &= solution.converged
    return CrossFit(heads, costs, converged)


def _tune(examples: Examples, rows: Rows, seed: int) -> float:
    """The cost with the least squared error on people held out from `rows`."""
    people, person_of = np.unique(examples.people[rows], return_inverse=True)
    if len(people) < MIN_PEOPLE:
        raise InferenceError(
            f"A model needs at least {MIN_PEOPLE} people to train on, and this split leaves {len(people)}."
        )
    folds = np.random.default_rng([seed, 2]).permutation(len(people))[person_of] % TUNING_FOLDS
    errors = np.zeros(len(COSTS))
    for fold in range(TUNING_FOLDS):
        weights, intercepts, _ = _fit(examples, rows[folds != fold], COSTS, TUNING_TOLERANCE)
        held = rows[folds == fold]
        predicted = examples.features[held] @ weights.astype(examples.features.dtype) + intercepts
        errors += np.sum((predicted - examples.values[held, None]) ** 2, axis=0)
    return float(COSTS[errors.argmin()])


def _fit(examples: Examples, rows: Rows, costs: Floats, tolerance: float) -> svr.Solution:
    """Weights and intercepts for each cost, in the units of the raw features and values."""
    x, y = examples.features[rows], examples.values[rows]
    centre = x.mean(0, dtype=np.float64)
    x -= centre.astype(x.dtype)
    # Each backbone gets an equal say. Scaling single features instead would blow up the nearly dead ones.
    variances = np.split(np.einsum("ij,ij->j", x, x) / len(x), np.cumsum(examples.widths)[:-1])
    scale = np.repeat([np.sqrt(part.sum() * len(variances)) or 1 for part in variances], examples.widths)
    x /= scale.astype(x.dtype)
    spread = y.std() or 1
    weights, intercepts, converged = svr.solve(x, (y - y.mean()) / spread, costs, tolerance)
    weights = weights.astype(np.float64) * spread / scale[:, None]
    return svr.Solution(weights, y.mean() + spread * intercepts.astype(np.float64) - centre @ weights, converged)
