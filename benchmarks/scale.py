"""Fit the perceived scale to a million answers, beside choix and Crowd-Kit, and check that the three agree.

Needs `pip install choix crowd-kit`. Each starts from the same answers in memory, in the form that it asks for. The
peers' fast fits have no normal prior, so for this comparison Pairlab's is made too wide to matter; a test holds its
usual one against choix's slower fit. Both peers keep a table of every photo against every other, hence 1,000 photos.

Crowd-Kit 1.4 compares each step with itself, and so stops after two. Agreement is taken with its stopping rule off,
but the speed is against the quickest run of any peer, that unfinished one included.
"""

import json
import time
from collections.abc import Callable

import choix
import numpy as np
import pandas as pd
from crowdkit.aggregation import BradleyTerry
from scipy.special import expit

from studies.analysis.scale import PRIOR_SD, bradley_terry

PHOTOS, PAIRS, ANSWERS = 1000, 100_000, 1_000_000


def draw_answers(photos: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The winner and the loser of each."""
    scores, first = rng.normal(size=photos), rng.integers(photos, size=PAIRS)
    second = (first + rng.integers(1, photos, size=PAIRS)) % photos
    asked = rng.integers(PAIRS, size=ANSWERS)
    a, b = first[asked], second[asked]
    chose_a = rng.random(ANSWERS) < expit(scores[a] - scores[b])
    return np.where(chose_a, a, b), np.where(chose_a, b, a)


def with_pairlab(winner: np.ndarray, loser: np.ndarray, photos: int, prior_sd: float) -> np.ndarray:
    pair, keys = pd.factorize(np.minimum(winner, loser) * photos + np.maximum(winner, loser))
    asked, chose_a = np.bincount(pair).astype(float), np.bincount(pair, winner < loser)
    return bradley_terry(keys // photos, keys % photos, asked, chose_a, photos, prior_sd)


def timed(fit: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    start = time.perf_counter()
    scores = fit()
    return time.perf_counter() - start, scores - scores.mean()


def main() -> None:
    winner, loser = draw_answers(PHOTOS, np.random.default_rng(0))
    listed = list(zip(winner.tolist(), loser.tolist(), strict=True))
    frame = pd.DataFrame({"left": winner, "right": loser, "label": winner, "worker": 0})
    seconds, ours = timed(lambda: with_pairlab(winner, loser, PHOTOS, prior_sd=1000))

    def with_crowd_kit(**options: float) -> np.ndarray:
        return np.log(BradleyTerry(n_iter=200, **options).fit_predict(frame).sort_index().to_numpy())

    peers = {
        "choix": timed(lambda: choix.ilsr_pairwise(PHOTOS, listed)),
        "crowd_kit": timed(lambda: with_crowd_kit(tol=0)),
        "crowd_kit_unfinished": timed(with_crowd_kit),
    }
    figures = {"pairlab_seconds": round(seconds, 3)}
    for name, (their_seconds, theirs) in peers.items():
        figures[f"{name}_seconds"] = round(their_seconds, 3)
        figures[f"{name}_largest_gap"] = float(f"{np.abs(ours - theirs).max():.2g}")
    figures["speed"] = round(min(their_seconds for their_seconds, _ in peers.values()) / seconds, 1)
    winner, loser = draw_answers(10 * PHOTOS, np.random.default_rng(0))
    figures["ten_times_the_photos_seconds"] = round(
        timed(lambda: with_pairlab(winner, loser, 10 * PHOTOS, PRIOR_SD))[0], 3
    )
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
