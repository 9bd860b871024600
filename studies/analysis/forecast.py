"""The precision and power that a design can expect, found by analysing simulated studies of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from studies.analysis.contest import mark
from studies.analysis.contrasts import Kind, choose, possible
from studies.analysis.intervals import ALPHA, Floats, Grouping, Interval
from studies.analysis.simulation import simulate
from studies.design.bins import Bins
from studies.design.blocks import deal_blocks

# A large study's intervals vary less from run to run, so it needs fewer runs.
ANSWERS_SIMULATED = 200_000
MAX_RUNS = 60


@dataclass(frozen=True)
class Forecast:
    """In points: mean half-widths of 95% intervals, for the primary contrast unless said. NaN where none is given."""

    accuracy: float  # people's, in one condition
    difference: float
    bin_difference: float
    detectable: float  # with 80% power
    standard_error: float
    equivalence_reach: Floats  # each run's 90% half-width
    others: dict[Kind, float]  # over all pairs

    def power(self, margin: float) -> float:
        """The chance of showing equivalence within `margin` points, if the two sides are truly level."""
        chance = 2 * ndtr((margin - self.equivalence_reach) / self.standard_error) - 1
        return float(np.nan_to_num(chance).clip(0).mean())


def _half_widths(interval: Interval) -> Floats:
    return 50 * (interval.high - interval.low)


def forecast(
    items: pd.DataFrame, pairs: pd.DataFrame, bins: Bins, *, answers_per_pair: int, block_size: int,
    blocks_per_person: int = 1, kinds: Sequence[Kind] = (Kind.PEOPLE_MODEL,), max_runs: int = MAX_RUNS,
) -> Forecast:  # fmt: skip
    """`items` has item, person and value; `pairs` has category, bin_low, item_a and item_b. The first kind is primary.

    Participants are taken to do as many blocks as they may, and to fall into two groups of one size. Runs are seeded
    alike for every design, so that designs differ by their merits and not by their luck.
    """
    items = items.sort_values("item")
    a, b = (pd.Index(items["item"]).get_indexer(pairs[f"item_{side}"]) for side in "ab")
    person = pd.factorize(items["person"])[0]
    items = pd.DataFrame({"person": person, "value": items["value"].to_numpy()})
    pairs = pairs.assign(item_a=a, item_b=b, person_a=person[a], person_b=person[b])
    share = deal_blocks(pairs, block_size, 0) // blocks_per_person
    workers = share[:, None] * answers_per_pair + np.arange(answers_per_pair)
    conditions = {"first": 1, "second": 1} if {Kind.CONDITIONS, Kind.INTERACTION} & set(kinds) else None
    models = {"first": 1, "second": 1} if Kind.MODELS in kinds else None

    runs = []
    for run in range(int(np.clip(ANSWERS_SIMULATED // workers.size, 3, max_runs))):
        rng = np.random.default_rng(run)
        evidence = simulate(items, pairs, bins, workers, rng, conditions=conditions, models=models)
        if Kind.PARTICIPANTS in kinds:
            worker = evidence.answers["worker"]
            groups = rng.choice(["first", "second"], worker.max() + 1)[worker]
            evidence = replace(evidence, answers=evidence.answers.assign(participant_group=groups))
        contest = mark(evidence)
        contrasts = possible(contest.entries, ["first", "second"])
        primary, *others = (contrast for kind in kinds if (contrast := choose(contrasts, kind)))
        filled, place = np.unique(contest.pairs["bin"], return_inverse=True)
        codes = np.stack([np.zeros_like(place), 1 + place], axis=1)
        estimate = primary.estimate(contest, Grouping(codes, 1 + len(filled), normal=np.arange(1 + len(filled)) > 0))
        overall, *by_bin = _half_widths(estimate.difference_interval())
        people = contest.links.estimate(contest.marks(contest.entries[0]))
        runs.append(
            {
                "accuracy": _half_widths(people.proportion_interval())[0],
                "difference": overall,
                "bin_difference": np.mean(by_bin),
                "detectable": 100 * estimate.detectable()[0],
                "variance": estimate.variance[0],
                "reach": _half_widths(estimate.difference_interval(2 * ALPHA))[0],
            }
            | {other.kind: _half_widths(other.estimate(contest).difference_interval())[0] for other in others}
        )
    table = pd.DataFrame(runs)
    means = table.mean(skipna=False)
    return Forecast(
        accuracy=means["accuracy"],
        difference=means["difference"],
        bin_difference=means["bin_difference"],
        detectable=means["detectable"],
        standard_error=100 * np.sqrt(means["variance"]),
        equivalence_reach=table["reach"].to_numpy(),
        others={kind: means[kind] for kind in kinds[1:]},
    )
