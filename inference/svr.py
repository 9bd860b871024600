"""Linear epsilon-SVR, for several costs at once, in time that grows linearly with the rows.

It minimises |w|²/2 + C Σ max(0, |y - xw - b| - ε), as libsvm does, by ADMM (Boyd et al., 2011, section 6):
each round is a ridge regression with a factorisation made once, then a shrinking of its residuals.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Floats = NDArray[np.floating]

EPSILON = 0.1
RELAXATION = 1.7
MAX_ROUNDS = 5000


class Solution(NamedTuple):
    weights: Floats  # (feature, cost)
    intercepts: Floats
    converged: bool


def solve(x: Floats, y: Floats, costs: Floats, tolerance: float = 1e-3) -> Solution:
    """For centred `x`, and a `y` of unit variance."""
    wide = x.shape[1] > len(x)
    # ADMM's step sets only its speed: best near the size of a residual, and larger where the fit is near exact.
    steps = (0.5 * np.sqrt(np.maximum(costs, 1))).astype(x.dtype)
    penalties = (steps / costs).astype(x.dtype)
    ridge = _ridge_solver(x @ x.T if wide else x.T @ x, penalties)
    y = y.astype(x.dtype)[:, None]
    residuals = np.zeros((len(x), len(costs)), x.dtype)
    duals = np.zeros_like(residuals)
    for _ in range(MAX_ROUNDS):
        targets = y + residuals - duals
        intercepts = targets.mean(0)
        centred = targets - intercepts
        solution = ridge(centred if wide else x.T @ centred)
        fitted = centred - solution * penalties if wide else x @ solution
        gap = fitted + intercepts - y - residuals
        moved = residuals + RELAXATION * gap + duals
        duals = np.sign(moved) * np.clip(np.abs(moved) - EPSILON, 0, steps)
        residuals, before = moved - duals, residuals
        if converged := np.sqrt(np.mean(gap**2 + (residuals - before) ** 2, axis=0)).max() < tolerance:
            break
    return Solution(x.T @ solution if wide else solution, intercepts, bool(converged))


def _ridge_solver(gram: Floats, penalties: Floats) -> Callable[[Floats], Floats]:
    """Solves (gram + penalty I) a = b, with one penalty for each column of b."""
    factors = []
    for penalty in penalties:
        shifted = gram.T.copy(order="F")
        shifted[np.diag_indices_from(shifted)] += penalty
        factors.append(linalg.cholesky(shifted, lower=True, overwrite_a=True, check_finite=False))
    # For one right-hand side, this is several times quicker than LAPACK's own solver.
    trsv = linalg.get_blas_funcs("trsv", [gram])

    def ridge(columns: Floats) -> Floats:
        pairs = zip(factors, columns.T, strict=True)
        return np.stack([trsv(f, trsv(f, b, lower=1), lower=1, trans=1) for f, b in pairs], axis=1)

    return ridge
