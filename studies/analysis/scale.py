"""A perceived scale: where the choices put each photo, by Bradley and Terry's model with a normal prior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

from studies.analysis.accuracy import stack
from studies.analysis.contest import Contest, Entry
from studies.analysis.evidence import HUMANS, Evidence
from studies.analysis.intervals import Codes, Floats
from studies.analysis.regression import fit_quality

PRIOR_SD = 2.0  # log-odds
MAX_STEPS = 100
# Under either of these, the scale is mostly noise, and its r understates what was seen.
MIN_PAIRS_PER_PHOTO = 5
MIN_RELIABILITY = 0.7
# Reliability is averaged over several halvings, as far as this many pairs in all allow.
MAX_HALVINGS, PAIRS_HALVED = 5, 20_000


def bradley_terry(
    a: Codes, b: Codes, asked: Floats, chose_a: Floats, photos: int, prior_sd: float = PRIOR_SD
) -> Floats:
    """The most probable score of each photo, given how often each pair was asked and `a` chosen. Newton's method."""
    prior = prior_sd**-2

    def by_photo(per_pair: Floats, sign: int = -1) -> Floats:
        return np.asarray(np.bincount(a, per_pair, photos) + sign * np.bincount(b, per_pair, photos), float)

    def newton_step(slope: Floats, weight: Floats) -> Floats:
        """Conjugate gradients. SciPy's spends most of its time waking BLAS threads when the cores are busy."""
        diagonal, step, left = by_photo(weight, 1) + prior, np.zeros(photos), slope
        direction = left / diagonal
        size = start = (left * direction).sum()
        for _ in range(photos):
            if size <= 1e-4 * start:
                break
            bend = by_photo(weight * (direction[a] - direction[b])) + prior * direction
            length = size / (direction * bend).sum()
            step, left = step + length * direction, left - length * bend
            size, last = (left**2 / diagonal).sum(), size
            direction = left / diagonal + size / last * direction
        return step

    scores = np.zeros(photos)
    for _ in range(MAX_STEPS):
        chance = expit(scores[a] - scores[b])
        step = newton_step(by_photo(chose_a - asked * chance) - prior * scores, asked * chance * (1 - chance))
        longest = np.abs(step).max(initial=0)
        scores += step / max(1, longest / 2)
        if longest < 1e-8:
            break
    return scores


@dataclass(frozen=True)
class Tally:
    """The choices on each pair, whose photos are places among the items."""

    higher: Codes
    lower: Codes
    asked: Floats
    chose_higher: Floats

    def fit(self, photos: int, pairs: Codes | slice = slice(None)) -> Floats:
        """NaN for a photo that is in none of the pairs."""
        shown, places = np.unique(np.r_[self.higher[pairs], self.lower[pairs]], return_inverse=True)
        a, b = places.reshape(2, -1)
        scores = np.full(photos, np.nan)
        scores[shown] = bradley_terry(a, b, self.asked[pairs], self.chose_higher[pairs], len(shown))
        return scores


def _tally(contest: Contest, entry: Entry) -> Tally:
    marks = contest.marks(entry, "correct" if entry.contestant == HUMANS else "chose_higher")
    asked = np.bincount(marks.pair, minlength=len(contest.pairs)).astype(float)
    pairs = contest.pairs[asked > 0]
    right = np.bincount(marks.pair, marks.score, len(asked)).astype(float)
    return Tally(pairs["higher"].to_numpy(), pairs["lower"].to_numpy(), asked[asked > 0], right[asked > 0])


def _reliability(tally: Tally, scores: Floats, values: Floats) -> float:
    """Spearman and Brown's, from scales fitted to random halves of the pairs."""
    # An order that no renaming or sorting of the files can change.
    order = np.lexsort([key[side] for key in (scores.round(5), values) for side in (tally.higher, tally.lower)])
    rng, agreements = np.random.default_rng(0), []
    for _ in range(int(np.clip(PAIRS_HALVED // len(order), 1, MAX_HALVINGS))):
        halves = np.array([tally.fit(len(scores), half) for half in np.array_split(rng.permutation(order), 2)])
        halves = halves[:, ~np.isnan(halves).any(axis=0)]
        if halves.shape[1] < 3 or halves.std(axis=1).min() < 1e-6:
            return np.nan
        agreements.append(np.corrcoef(halves)[0, 1])
    agreement = max(0.0, float(np.mean(agreements)))
    return 2 * agreement / (1 + agreement)


@dataclass(frozen=True)
class Perception:
    scale: pd.DataFrame  # people's: item, score, condition. It names photos, so it is private.
    summary: pd.DataFrame


def perception(evidence: Evidence, contest: Contest) -> Perception:
    """Each contestant's r with the true values, on the photos that people compared.

    People and models that answer pairs are put on a scale first. Other models have their predictions.
    """
    items, scales, rows = evidence.items, [], []
    values = items["value"].to_numpy(float)
    for entry in contest.entries:
        compared = contest.pairs.iloc[contest.people[entry.condition]["pair"].unique()][["higher", "lower"]]
        row: dict[str, object] = {"pairs_per_photo": np.nan, "reliability": np.nan, "too_sparse": False}
        if entry.contestant in (HUMANS, *evidence.answering_models):
            if not len((tally := _tally(contest, entry)).asked):
                continue
            scores = tally.fit(len(items))
            showings = np.median(np.unique(np.r_[tally.higher, tally.lower], return_counts=True)[1])
            reliability = _reliability(tally, scores, values)
            sparse = showings < MIN_PAIRS_PER_PHOTO or not reliability >= MIN_RELIABILITY
            row = {"pairs_per_photo": showings, "reliability": reliability, "too_sparse": sparse}
        else:
            scores = evidence.predicted(entry.condition)[entry.contestant].to_numpy()
        photos = np.intersect1d(compared, np.flatnonzero(~np.isnan(scores)))
        if not len(photos):
            continue
        if entry.contestant == HUMANS:
            scale = {"item": items.index[photos], "score": scores[photos].round(6), "condition": entry.condition}
            scales.append(pd.DataFrame(scale))
        fit = fit_quality(values[photos], scores[photos].round(6), items["person"].iloc[photos])
        correlation = {name: fit[name] for name in ("photos", "r", "r_low", "r_high")}
        rows.append({"contestant": entry.contestant, **correlation, **row, "condition": entry.condition})
    return Perception(stack(scales), pd.DataFrame(rows))
