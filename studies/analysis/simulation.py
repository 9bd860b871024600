"""Made-up raters and a made-up model, for planning a study and for checking the intervals.

The sizes are assumptions, chosen so that on BMI both score about 77%, the model's r is near 0.65, and their
errors are related. They are in units of log BMI, and other traits are scaled to the same spread.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from studies.analysis.evidence import Evidence
from studies.analysis.intervals import Codes, Floats
from studies.design.bins import Bins

LOG_BMI_SD = 0.2435
SHARED_ERROR_SD = 0.115
MODEL_ERROR_SD = 0.195
ERROR_CORRELATION = 0.5
DIFFICULTY_SD = 0.6
RATER_NOISE_SD = 0.10
GUESSERS = 0.05
KEPT_ACROSS_CONDITIONS = 0.7  # the correlation of an error with the same error in the first condition


class Photos:
    """How photos strike raters and models. Each error is half the pictured person's and half the photo's."""

    def __init__(self, items: pd.DataFrame, rng: np.random.Generator) -> None:
        self.rng, self.person = rng, pd.factorize(items["person"])[0]
        values = items["value"].to_numpy(float)
        signal = np.log(values) if values.min() > 0 else values
        self.signal = (signal - signal.mean()) / signal.std() * LOG_BMI_SD
        self.shared, self.own = self.errors(2)
        self.difficulty = rng.lognormal(0, DIFFICULTY_SD, len(items))

    def errors(self, count: int) -> Floats:
        of_people = self.rng.normal(size=(count, self.person.max() + 1))[:, self.person]
        return (of_people + self.rng.normal(size=(count, len(self.person)))) / np.sqrt(2)

    def changed(self, errors: Floats) -> Floats:
        """The same errors in another condition."""
        return _mixed(errors, self.errors(len(errors)), KEPT_ACROSS_CONDITIONS)

    def to_raters(self, shared: Floats, size: float = 1) -> Floats:
        return self.signal + size * self.difficulty * SHARED_ERROR_SD * shared

    def to_model(self, shared: Floats, own: Floats, size: float = 1) -> Floats:
        return self.signal + size * self.difficulty * MODEL_ERROR_SD * _mixed(shared, own, ERROR_CORRELATION)


def _mixed(kept: Floats, fresh: Floats, correlation: float) -> Floats:
    return correlation * kept + np.sqrt(1 - correlation**2) * fresh


def simulate(
    items: pd.DataFrame, pairs: pd.DataFrame, bins: Bins, workers: Codes, rng: np.random.Generator, *,
    conditions: Mapping[str, float] | None = None, models: Mapping[str, float] | None = None,
    rater_noise: Floats | float = RATER_NOISE_SD,
) -> Evidence:  # fmt: skip
    """One study on `items`. `workers` has a row of raters for each pair, and each condition gets raters of its own.

    `conditions` and `models` give each name a factor on the size of errors. `rater_noise` may differ by worker.
    """
    conditions, models = conditions or {"": 1}, models or {"model": 1}
    photos, names = Photos(items, rng), items.index
    first_errors = np.vstack([photos.shared, photos.own, photos.errors(len(models) - 1)])
    worker, count = workers.ravel(), max(workers.max() + 1, np.size(rater_noise))
    a, b = (names.get_indexer(pairs[side]).repeat(workers.shape[1]) for side in ("item_a", "item_b"))
    answers, predictions = [], []
    for place, (condition, hardness) in enumerate(conditions.items()):
        shared, *own = photos.changed(first_errors) if place else first_errors
        looks = photos.to_raters(shared, hardness)
        noise = rater_noise * rng.lognormal(0, 0.4, count)
        lapse = np.where(rng.random(count) < GUESSERS, 1, rng.beta(1, 19, count))
        picks_a = looks[a] - looks[b] + np.sqrt(2) * noise[worker] * rng.normal(size=len(a)) > 0
        picks_a = np.where(rng.random(len(a)) < lapse[worker], rng.random(len(a)) < 0.5, picks_a)
        shown = {"left": names[a], "right": names[b], "chosen": names[np.where(picks_a, a, b)]}
        answers.append(pd.DataFrame({"worker": worker + place * count, **shown, "condition": condition}))
        for (model, size), errors in zip(models.items(), own, strict=True):
            values = photos.to_model(shared, errors, hardness * size)
            predictions.append(
                pd.DataFrame({"item": names, "prediction": values, "model": model, "condition": condition})
            )
    return Evidence(
        items=items,
        groups=items[[]],
        answers=pd.concat(answers, ignore_index=True),
        bins=bins,
        predictions=pd.concat(predictions, ignore_index=True),
        conditions=tuple(conditions),
        simulated=True,
    )
