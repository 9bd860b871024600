"""The precision and power that a design can expect, found by analysing simulated studies of it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from studies.analysis.accuracy import lead_over
from studies.analysis.contest import mark
from studies.analysis.intervals import ALPHA, Floats, Links
from studies.analysis.simulation import simulate
from studies.design.bins import Bins
from studies.design.blocks import deal_blocks

# A large study's intervals vary less from run to run, so it needs fewer runs.
ANSWERS_SIMULATED = 200_000
MAX_RUNS = 60


@dataclass(frozen=True)
class Forecast:
    """Mean half-widths of 95% intervals, in points. NaN where the design is too small to give one."""

    accuracy: float
    difference: float
    bin_difference: float
    standard_error: float
    equivalence_reach: Floats  # each run's 90% half-width

    def power(self, margin: float) -> float:
        """The chance of showing equivalence within `margin` points, if people and the model are truly level."""
        chance = 2 * ndtr((margin - self.equivalence_reach) / self.standard_error) - 1
        return float(np.nan_to_num(chance).clip(0).mean())


def _half_width(interval: tuple[Floats, Floats]) -> float:
    return float(50 * np.mean(interval[1] - interval[0]))


def forecast(
    items: pd.DataFrame, pairs: pd.DataFrame, bins: Bins, *, answers_per_pair: int, block_size: int,
    blocks_per_person: int = 1, max_runs: int = MAX_RUNS,
) -> Forecast:  # fmt: skip
    """`items` has item, person and value; `pairs` has category, bin_low, item_a and item_b.

    Participants are taken to do as many blocks as they may. Runs are seeded alike for every design, so that
    designs differ by their merits and not by their luck.
    """
    items = items.sort_values("item")
    a, b = (pd.Index(items["item"]).get_indexer(pairs[f"item_{side}"]) for side in "ab")
    person = pd.factorize(items["person"])[0]
    items = pd.DataFrame({"person": person, "value": items["value"].to_numpy()})
    pairs = pairs.assign(item_a=a, item_b=b, person_a=person[a], person_b=person[b])
    share = deal_blocks(pairs, block_size, 0) // blocks_per_person
    workers = share[:, None] * answers_per_pair + np.arange(answers_per_pair)

    runs, by_bin = [], None
    for run in range(int(np.clip(ANSWERS_SIMULATED // workers.size, 3, max_runs))):
        contest = mark(simulate(items, pairs, bins, workers, np.random.default_rng(run)))
        if by_bin is None:  # who answers what is the same in every run
            filled, group = np.unique(contest.by_answer(contest.pairs["bin"]), return_inverse=True)
            overall, by_bin = contest.answer_links, Links(contest.answers, group, len(filled))
        lead = lead_over(contest, "model", overall)
        runs.append(
            [
                _half_width(overall.estimate(contest.answers["correct"]).proportion_interval()),
                _half_width(lead.difference_interval()),
                _half_width(lead_over(contest, "model", by_bin).difference_interval(normal=True)),
                lead.variance[0],
                _half_width(lead.difference_interval(2 * ALPHA)),
            ]
        )
    accuracy, difference, bin_difference, variance, _ = np.mean(runs, axis=0)
    return Forecast(accuracy, difference, bin_difference, 100 * np.sqrt(variance), np.array(runs)[:, -1])
