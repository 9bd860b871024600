"""How well each model predicts the trait itself: Table 1 of the Face-to-BMI paper, with intervals."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from studies.analysis.evidence import Evidence
from studies.analysis.intervals import ALPHA, Floats
from studies.design.bins import POOLED

MIN_PEOPLE = 5


def held_out(evidence: Evidence, condition: str) -> pd.DataFrame:
    """Predictions for the photos that every model of the condition predicts, less any training rows."""
    return evidence.predicted(condition)[evidence.items["split"] != "train"].dropna()


def _measures(sums: Floats) -> Floats:
    """Fisher's z of r, the log of the mean absolute error, and the mean signed error."""
    n, x, y, xx, yy, xy, absolute, signed = sums.T
    r = ((n * xy - x * y) / np.sqrt((n * xx - x**2) * (n * yy - y**2))).clip(-1, 1)
    return np.array([np.arctanh(r), np.log(absolute / n), signed / n])


def fit_quality(true: Floats, predicted: Floats, person: pd.Series) -> dict[str, float]:
    """Pearson's r, the mean absolute error, and the bias: the mean of predicted minus true.

    Intervals leave out one person, with all their photos, at a time.
    """
    x, y, error = true - true.mean(), predicted - predicted.mean(), predicted - true
    terms = [np.ones_like(x), x, y, x * x, y * y, x * y, np.abs(error), error]
    code = pd.factorize(person)[0]
    each = np.stack([np.bincount(code, term) for term in terms], axis=1)
    people = len(each)
    with np.errstate(all="ignore"):
        estimates, without_each = _measures(each.sum(axis=0)), _measures(each.sum(axis=0) - each)
        reach = stdtrit(people - 1, 1 - ALPHA / 2) * np.sqrt((people - 1) * without_each.var(axis=1))
        reach = reach if people >= MIN_PEOPLE else reach * np.nan
        z, log_mae, bias = np.stack([estimates, estimates - reach, estimates + reach], axis=1)
        varies = len(true) >= 3 and np.ptp(true) and np.ptp(predicted)
        measures = {"r": np.tanh(z) if varies else z * np.nan, "mae": np.exp(log_mae), "bias": bias}
        slope = x @ y / (x @ x)
    figures = {"photos": len(true), "people": people}
    for name, (value, low, high) in measures.items():
        figures |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return figures | {"slope": slope}


def regression(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for condition in evidence.conditions:
        predictions = held_out(evidence, condition)
        items = evidence.items.loc[predictions.index]
        groups = [(POOLED, items), *(group for group in items.groupby(evidence.labels[items.index]) if group[0])]
        rows += [
            {"model": model, "group": label}
            | fit_quality(own["value"].to_numpy(), predictions.loc[own.index, model].to_numpy(), own["person"])
            | {"condition": condition}
            for model in predictions
            for label, own in groups
            if len(own)
        ]
    return pd.DataFrame(sorted(rows, key=lambda row: evidence.models.index(str(row["model"]))))
