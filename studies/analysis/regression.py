"""How well each model predicts the trait itself: Table 1 of the Face-to-BMI paper, with intervals."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from studies.analysis.evidence import Evidence
from studies.analysis.intervals import ALPHA, Floats
from studies.design.bins import POOLED

MIN_PEOPLE = 5


def held_out(items: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    """Predictions for the photos that every model predicts, less any training rows."""
    return predictions.reindex(items.index[items["split"] != "train"]).dropna()


def _r_and_mae(sums: Floats) -> tuple[Floats, Floats]:
    n, x, y, xx, yy, xy, error = sums.T
    return ((n * xy - x * y) / np.sqrt((n * xx - x**2) * (n * yy - y**2))).clip(-1, 1), error / n


def _jackknife(estimate: Floats, without_each: Floats) -> Floats:
    people = len(without_each)
    if people < MIN_PEOPLE:
        return np.full(2, np.nan)
    reach = stdtrit(people - 1, 1 - ALPHA / 2) * np.sqrt((people - 1) * without_each.var())
    return estimate + np.array([-reach, reach])


def fit_quality(true: Floats, predicted: Floats, person: pd.Series) -> dict[str, float]:
    """Pearson's r and the mean absolute error. Intervals leave out one person, with all their photos, at a time."""
    x, y = true - true.mean(), predicted - predicted.mean()
    terms = [np.ones_like(x), x, y, x * x, y * y, x * y, np.abs(true - predicted)]
    code = pd.factorize(person)[0]
    each = np.stack([np.bincount(code, term) for term in terms], axis=1)
    with np.errstate(all="ignore"):
        r, mae = _r_and_mae(each.sum(axis=0))
        r_without, mae_without = _r_and_mae(each.sum(axis=0) - each)
        if len(true) < 3 or not (np.ptp(true) and np.ptp(predicted)):
            r = r * np.nan
        r_low, r_high = np.tanh(_jackknife(np.arctanh(r), np.arctanh(r_without)))
        mae_low, mae_high = np.exp(_jackknife(np.log(mae), np.log(mae_without)))
    counts = {"photos": len(true), "people": len(each)}
    correlation = {"r": float(r), "r_low": r_low, "r_high": r_high}
    return counts | correlation | {"mae": float(mae), "mae_low": mae_low, "mae_high": mae_high}


def regression(evidence: Evidence) -> pd.DataFrame:
    predictions = held_out(evidence.items, evidence.predictions)
    items = evidence.items.loc[predictions.index]
    groups = [(POOLED, items), *(group for group in items.groupby(evidence.labels[items.index]) if group[0])]
    return pd.DataFrame(
        {"model": model, "group": label}
        | fit_quality(rows["value"].to_numpy(), predictions.loc[rows.index, model].to_numpy(), rows["person"])
        for model in predictions
        for label, rows in groups
        if len(rows)
    )
