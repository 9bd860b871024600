"""Evidence made up for tests."""

from dataclasses import replace

import numpy as np
import pandas as pd

from studies.analysis.evidence import Evidence
from studies.analysis.simulation import simulate
from studies.design.bins import Bins
from studies.design.pairs import build_pairs


def predicting(models, condition=""):
    """Predictions from each model's values by item."""
    rows = [(item, float(value), model, condition) for model, own in models.items() for item, value in own.items()]
    return pd.DataFrame(rows, columns=["item", "prediction", "model", "condition"])


def with_models(evidence, **models):
    return replace(evidence, predictions=pd.concat([evidence.predictions, predicting(models)], ignore_index=True))


def by_hand(values, answers, models=None, *, genders=None, bins="0,5,10", **fields):
    """Items are letters, and an answer is "worker left right chosen"; without the last it is no answer."""
    items = pd.DataFrame({"value": values, "split": ""}).assign(person=list(values))
    rows = [[*answer.split(), ""][:4] for answer in answers]
    return Evidence(
        items=items,
        groups=pd.DataFrame({"gender": genders} if genders else {}, items.index),
        answers=pd.DataFrame(rows, columns=["worker", "left", "right", "chosen"]),
        predictions=predicting(models or {}),
        bins=Bins.parse(bins),
        group="gender" if genders else "",
        **fields,
    )


def people(count, rng):
    person = np.arange(count).repeat(2)
    return pd.DataFrame(
        {
            "item": [f"face_{index}.jpg" for index in range(2 * count)],
            "person": [f"subject-{number}" for number in person],
            "value": rng.lognormal(3.45, 0.24, 2 * count).round(2),
            "group": np.where(person % 2, "male", "female"),
            "split": "",
            "fold": 0,
        }
    )


def simulated(seed=0, count=200, per_cell=20, bins="0.5:15.5:3", **scenario):
    rng = np.random.default_rng(seed)
    items, bins = people(count, rng), Bins.parse(bins)
    pairs = build_pairs(items, bins, per_cell, seed)
    workers = (rng.permutation(len(pairs)) // 30)[:, None] * 3 + np.arange(3)
    evidence = simulate(items.set_index("item"), pairs, bins, workers, rng, **scenario)
    return replace(evidence, groups=items.set_index("item")["group"].to_frame("gender"), group="gender")
