"""Psychometric curves: the chance of a right answer as the gap grows, and the gap at which it reaches 75%."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from studies.analysis.contest import Contest
from studies.analysis.intervals import Floats, Links, Marks

MIN_PAIRS = 10


def chance_correct(gaps: Floats, sigma: float, lapse: float) -> Floats:
    return (0.5 + (1 - lapse) * (ndtr(gaps / sigma) - 0.5)).clip(max=1 - 1e-9)


def levels_off(sigma: float, gaps: Floats) -> bool:
    """Whether the curve is flat by the widest gap. If it is still rising there, its lapse rate is only a guess."""
    return gaps.max() > 2 * sigma


def _density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _chance_and_slopes(gaps: Floats, log_sigma: float, lapse: float) -> tuple[Floats, Floats]:
    z = gaps / np.exp(log_sigma)
    slopes = np.stack([-(1 - lapse) * _density(z) * z, 0.5 - ndtr(z)])
    return chance_correct(gaps, np.exp(log_sigma), lapse), slopes


def fit_curve(every_gap: Floats, marks: Marks, links: Links) -> dict[str, float | str]:
    """Maximum likelihood with one vote a pair, and a sandwich interval. Nothing is given beyond the gaps seen."""
    blank: dict[str, float | str] = dict.fromkeys(["sigma", "lapse", "threshold", "ci_low", "ci_high"], np.nan)
    scores = marks.by_pair(len(every_gap))
    gaps, right = every_gap[~np.isnan(scores)], scores[~np.isnan(scores)]
    if len(gaps) < MIN_PAIRS or gaps.min() == gaps.max():
        return blank | {"note": "too few pairs or gaps"}

    def cost(parameters: Floats) -> tuple[float, Floats]:
        p, slopes = _chance_and_slopes(gaps, *parameters)
        likelihood = (right * np.log(p) + (1 - right) * np.log1p(-p)).mean()
        return -likelihood, -(slopes * (right - p) / (p * (1 - p))).mean(axis=1)

    span = np.log([gaps.min() / 10, gaps.max() * 100])
    # A shallow curve and a steep one with many lapses can each be a local best.
    starts = [(np.log(np.median(gaps)), 0.02), (np.log(np.median(gaps) / 4), 0.4)]
    fits = [minimize(cost, start, method="SLSQP", jac=True, bounds=[span, (0, 1)], tol=1e-14) for start in starts]
    best = min(fits, key=lambda fit: fit.fun)
    if best.fun > np.log(2) - 1e-9:
        return blank | {"note": "no better than guessing"}
    log_sigma, lapse = best.x
    fitted = blank | {"sigma": np.exp(log_sigma), "lapse": lapse}
    if lapse >= 0.5:
        return fitted | {
            "note": "levels off below 75%" if levels_off(np.exp(log_sigma), gaps) else "above the gaps seen"
        }
    z = ndtri(0.5 + 0.25 / (1 - lapse))
    threshold = np.exp(log_sigma) * z
    if not gaps.min() <= threshold <= gaps.max():
        return fitted | {"note": "below the gaps seen" if threshold < gaps.min() else "above the gaps seen"}

    # Each answer's pull on the log threshold. The lapse rate counts as free even at zero, or coverage falls.
    p, slopes = _chance_and_slopes(every_gap, log_sigma, lapse)
    weighted = np.where(np.isnan(scores), 0, slopes / (p * (1 - p)))
    gradient = np.array([1, 0.25 / ((1 - lapse) ** 2 * _density(z) * z)])
    direction = np.linalg.pinv(weighted @ slopes.T / len(gaps)) @ gradient
    pull = links.estimate(replace(marks, score=(direction @ weighted)[marks.pair] * (marks.score - p[marks.pair])))
    reach = (pull.quantile() * np.sqrt(pull.variance))[0].clip(max=50)
    low, high = threshold * np.exp([-reach, reach])
    return fitted | {
        "threshold": threshold,
        "ci_low": low if low >= gaps.min() else np.nan,
        "ci_high": high if high <= gaps.max() else np.nan,
        "note": "interval runs past the gaps seen" if low < gaps.min() or high > gaps.max() else "",
    }


def curves(contest: Contest) -> pd.DataFrame:
    gaps = contest.pairs["gap"].to_numpy()
    return pd.DataFrame(
        {"contestant": entry.contestant}
        | fit_curve(gaps, contest.marks(entry), contest.links)
        | {"condition": entry.condition}
        for entry in contest.entries
    )
