"""Made-up raters and a made-up model, for planning a study and for checking the intervals.

The sizes are assumptions, chosen so that on BMI both score about 77%, the model's r is near 0.65, and their
errors are related. They are in units of log BMI, and other traits are scaled to the same spread.
"""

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


def perceive(items: pd.DataFrame, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """How each photo strikes all raters alike, and how it strikes the model."""
    values, person = items["value"].to_numpy(float), pd.factorize(items["person"])[0]
    signal = np.log(values) if values.min() > 0 else values
    signal = (signal - signal.mean()) / signal.std() * LOG_BMI_SD
    shared, own = (rng.normal(size=(2, person.max() + 1))[:, person] + rng.normal(size=(2, len(items)))) / np.sqrt(2)
    difficulty = rng.lognormal(0, DIFFICULTY_SD, len(items))
    model = ERROR_CORRELATION * shared + np.sqrt(1 - ERROR_CORRELATION**2) * own
    return signal + difficulty * SHARED_ERROR_SD * shared, signal + difficulty * MODEL_ERROR_SD * model


def simulate(
    items: pd.DataFrame, pairs: pd.DataFrame, bins: Bins, workers: Codes, rng: np.random.Generator
) -> Evidence:
    """One study on `items` (by item: person, value, split). `workers` has a row of raters for each pair."""
    looks, predictions = perceive(items, rng)
    worker, count = workers.ravel(), workers.max() + 1
    a, b = (items.index.get_indexer(pairs[side]).repeat(workers.shape[1]) for side in ("item_a", "item_b"))
    noise = RATER_NOISE_SD * rng.lognormal(0, 0.4, count)
    lapse = np.where(rng.random(count) < GUESSERS, 1, rng.beta(1, 19, count))
    picks_a = looks[a] - looks[b] + np.sqrt(2) * noise[worker] * rng.normal(size=len(a)) > 0
    picks_a = np.where(rng.random(len(a)) < lapse[worker], rng.random(len(a)) < 0.5, picks_a)
    names = items.index
    answers = {"worker": worker, "left": names[a], "right": names[b], "chosen": names[np.where(picks_a, a, b)]}
    model = pd.DataFrame({"model": predictions}, names)
    return Evidence(items, items, pd.DataFrame(answers), model, bins, simulated=True)
