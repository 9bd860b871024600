"""Psychometric curves: the chance of a right answer as the gap grows, and the gap at which it reaches 75%."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri

from studies.analysis.contest import Contest
from studies.analysis.evidence import HUMANS
from studies.analysis.intervals import Codes, Floats, Links

MAX_LAPSE = 0.3
MIN_PAIRS = 10


def chance_correct(gaps: Floats, sigma: float, lapse: float) -> Floats:
    return (0.5 + (1 - lapse) * (ndtr(gaps / sigma) - 0.5)).clip(max=1 - 1e-9)


def _density(z: Floats) -> Floats:
    return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)


def _chance_and_slopes(gaps: Floats, log_sigma: float, lapse: float) -> tuple[Floats, Floats]:
    z = gaps / np.exp(log_sigma)
    slopes = np.stack([-(1 - lapse) * _density(z) * z, 0.5 - ndtr(z)])
    return chance_correct(gaps, np.exp(log_sigma), lapse), slopes


def fit_curve(gaps: Floats, pair: Codes, correct: Floats, links: Links) -> dict[str, float | str]:
    """Maximum likelihood, with a sandwich interval over linked rows. Nothing is given beyond the gaps seen."""
    blank: dict[str, float | str] = dict.fromkeys(["sigma", "lapse", "threshold", "ci_low", "ci_high"], np.nan)
    if len(gaps) < MIN_PAIRS or gaps.min() == gaps.max():
        return blank | {"note": "too few pairs or gaps"}
    asked, right = np.bincount(pair), np.bincount(pair, correct)

    def cost(parameters: Floats) -> tuple[float, Floats]:
        p, slopes = _chance_and_slopes(gaps, *parameters)
        likelihood = (right * np.log(p) + (asked - right) * np.log1p(-p)).sum()
        return -likelihood / len(pair), -(slopes * (right - asked * p) / (p * (1 - p))).sum(axis=1) / len(pair)

    span = np.log([gaps.min() / 10, gaps.max() * 100])
    # A shallow curve and a steep one with many lapses can each be a local best.
    starts = [(np.log(np.median(gaps)), 0.02), (np.log(np.median(gaps) / 4), 0.25)]
    fits = [
        minimize(cost, start, method="SLSQP", jac=True, bounds=[span, (0, MAX_LAPSE)], tol=1e-14) for start in starts
    ]
    log_sigma, lapse = min(fits, key=lambda fit: fit.fun).x
    z = ndtri(0.5 + 0.25 / (1 - lapse))
    threshold = np.exp(log_sigma) * z
    fitted = blank | {"sigma": np.exp(log_sigma), "lapse": lapse}
    if not gaps.min() <= threshold <= gaps.max():
        return fitted | {"note": "below the gaps seen" if threshold < gaps.min() else "above the gaps seen"}

    # Each row's pull on the log threshold. The lapse rate counts as free even at its bound, or coverage falls.
    p, slopes = _chance_and_slopes(gaps, log_sigma, lapse)
    weighted = slopes / (p * (1 - p))
    gradient = np.array([1, 0.25 / ((1 - lapse) ** 2 * _density(z) * z)])
    direction = np.linalg.pinv((weighted * asked) @ slopes.T) @ gradient
    pull = links.estimate(len(pair) * (direction @ weighted)[pair] * (correct - p[pair]))
    reach = (pull.quantile() * np.sqrt(pull.variance))[0].clip(max=50)
    low, high = threshold * np.exp([-reach, reach])
    return fitted | {
        "threshold": threshold,
        "ci_low": low if low >= gaps.min() else np.nan,
        "ci_high": high if high <= gaps.max() else np.nan,
        "note": "interval runs past the gaps seen" if low < gaps.min() or high > gaps.max() else "",
    }


def curves(contest: Contest) -> pd.DataFrame:
    gaps, answers = contest.pairs["gap"].to_numpy(), contest.answers
    fits = {HUMANS: fit_curve(gaps, answers["pair"].to_numpy(), answers["correct"].to_numpy(), contest.answer_links)}
    for model, marks in contest.marks.items():
        fits[model] = fit_curve(gaps, np.arange(len(gaps)), marks.to_numpy(), contest.pair_links)
    return pd.DataFrame([{"contestant": name, **fit} for name, fit in fits.items()])
