"""Fitted models, as bytes."""

from collections.abc import Iterable

import numpy as np

from inference.errors import InferenceError


def learned_from(fitted: bytes, digests: Iterable[str]) -> bool | None:
    """Whether any of these photos is in a model's training set. None if its file cannot be read."""
    from inference.fitted import Fitted, marks  # It brings SciPy, which the site otherwise starts without.

    try:
        return bool(np.isin(marks(digests), Fitted.load(fitted).trained_on).any())
    except InferenceError:
        return None
