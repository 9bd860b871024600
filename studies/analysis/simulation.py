"""Made-up raters and a made-up model, for planning a study and for checking the intervals.

The sizes are assumptions, chosen so that on BMI both score about 77%, the model's r is near 0.65, and their
errors are related. They are in units of log BMI, and other traits are scaled to the same spread.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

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


class Drawn(NamedTuple):
    """One condition of a simulated study."""

    picks_a: NDArray[np.bool_]  # for each pair and each of its raters
    predictions: list[Floats]  # each model's, for each photo


def draw(
    items: pd.DataFrame, a: Codes, b: Codes, workers: Codes, rng: np.random.Generator, *, conditions: Iterable[float],
    models: Collection[float], rater_noise: Floats | float = RATER_NOISE_SD,
) -> Iterator[Drawn]:  # fmt: skip
    """`a` and `b` are each pair's rows of `items`, and `workers` its raters, who are other people in each condition.

    `conditions` and `models` are factors on the size of errors. `rater_noise` may differ by worker.
    """
    photos, count = Photos(items, rng), max(workers.max() + 1, np.size(rater_noise))
    first_errors = np.vstack([photos.shared, photos.own, photos.errors(len(models) - 1)])
    for place, hardness in enumerate(conditions):
        shared, *own = photos.changed(first_errors) if place else first_errors
        looks = photos.to_raters(shared, hardness)
        noise = rater_noise * rng.lognormal(0, 0.4, count)
        lapse = np.where(rng.random(count) < GUESSERS, 1, rng.beta(1, 19, count))
        picks_a = (looks[a] - looks[b])[:, None] + np.sqrt(2) * noise[workers] * rng.normal(size=workers.shape) > 0
        picks_a = np.where(rng.random(workers.shape) < lapse[workers], rng.random(workers.shape) < 0.5, picks_a)
        yield Drawn(
            picks_a, [photos.to_model(shared, each, hardness * size) for each, size in zip(own, models, strict=True)]
        )


def simulate(
    items: pd.DataFrame, pairs: pd.DataFrame, bins: Bins, workers: Codes, rng: np.random.Generator, *,
    conditions: Mapping[str, float] | None = None, models: Mapping[str, float] | None = None,
    rater_noise: Floats | float = RATER_NOISE_SD,
) -> Evidence:  # fmt: skip
    """What `draw` gives, as evidence with named conditions and models."""
    conditions, models, names = conditions or {"": 1}, models or {"model": 1}, items.index
    a, b = (names.get_indexer(pairs[side]) for side in ("item_a", "item_b"))
    drawn = draw(
        items, a, b, workers, rng, conditions=conditions.values(), models=models.values(), rater_noise=rater_noise
    )
    left, right = a.repeat(workers.shape[1]), b.repeat(workers.shape[1])
    answers, predictions = [], []
    for place, (condition, each) in enumerate(zip(conditions, drawn, strict=True)):
        worker = workers.ravel() + place * max(workers.max() + 1, np.size(rater_noise))
        shown = {
            "left": names[left],
            "right": names[right],
            "chosen": names[np.where(each.picks_a.ravel(), left, right)],
        }
        answers.append(pd.DataFrame({"worker": worker, **shown, "condition": condition}))
        for model, values in zip(models, each.predictions, strict=True):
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
