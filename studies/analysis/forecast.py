"""The precision and power that a design can expect, found by analysing simulated studies of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtr

from studies.analysis.contest import Entry
from studies.analysis.contrasts import Kind, choose, possible
from studies.analysis.evidence import HUMANS
from studies.analysis.intervals import ALPHA, Floats, Grouping, Interval, Links, Marks
from studies.analysis.simulation import draw
from studies.design.blocks import deal_blocks

# A large study's intervals vary less from run to run, so it needs fewer runs.
ANSWERS_SIMULATED = 200_000
MAX_RUNS = 60
TWO = ["first", "second"]  # conditions, models or groups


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
    items: pd.DataFrame, pairs: pd.DataFrame, *, answers_per_pair: int, block_size: int,
    blocks_per_person: int = 1, kinds: Sequence[Kind] = (Kind.PEOPLE_MODEL,), max_runs: int = MAX_RUNS,
) -> Forecast:  # fmt: skip
    """`items` has item, person and value; `pairs` has category, bin_low, item_a and item_b. The first kind is primary.

    Participants are taken to do as many blocks as they may, and to fall into two groups of one size. Runs are seeded
    alike for every design, so that designs differ by their merits and not by their luck.
    """
    items = items.sort_values("item")
    a, b = (pd.Index(items["item"]).get_indexer(pairs[f"item_{side}"]) for side in "ab")
    person, values = pd.factorize(items["person"])[0], items["value"].to_numpy()
    items, a_higher = pd.DataFrame({"person": person, "value": values}), values[a] > values[b]
    pairs = pairs.assign(person_a=person[a], person_b=person[b])
    share = deal_blocks(pairs, block_size, 0) // blocks_per_person
    workers = share[:, None] * answers_per_pair + np.arange(answers_per_pair)
    conditions = TWO if {Kind.CONDITIONS, Kind.INTERACTION} & set(kinds) else TWO[:1]
    models = TWO if Kind.MODELS in kinds else TWO[:1]
    contrasts = possible([Entry(name, condition) for name in (HUMANS, *models) for condition in conditions], TWO)
    primary, *others = (contrast for kind in kinds if (contrast := choose(contrasts, kind)))

    # Who answers what is the same in every run.
    every, worker = np.arange(len(pairs)), workers.ravel()
    pair = every.repeat(answers_per_pair)
    rows = [{"pair": pair, "worker": worker + place * (worker.max() + 1)} for place in range(len(conditions))]
    links = Links(pairs, pd.concat(map(pd.DataFrame, rows)))
    bins, in_bin = np.unique(pairs["bin_low"], return_inverse=True)
    grouping = Grouping(np.stack([0 * every, 1 + in_bin], axis=1), 1 + len(bins), normal=np.arange(1 + len(bins)) > 0)

    def marked(rng: np.random.Generator) -> dict[Entry, Marks]:
        marks = {}
        drawn = draw(items, a, b, workers, rng, conditions=[1] * len(conditions), models=[1] * len(models))
        for place, (condition, each) in enumerate(zip(conditions, drawn, strict=True)):
            right = (each.picks_a == a_higher[:, None]).ravel().astype(float)
            marks[Entry(HUMANS, condition)] = Marks(pair, right, place * len(pair) + np.arange(len(pair)))
            for model, predicted in zip(models, each.predictions, strict=True):
                marks[Entry(model, condition)] = Marks(every, ((predicted[a] > predicted[b]) == a_higher).astype(float))
        group = rng.choice(TWO, worker.max() + 1)[worker]
        return marks | {Entry(HUMANS, TWO[0], name): marks[Entry(HUMANS, TWO[0])].where(group == name) for name in TWO}

    runs = []
    for run in range(int(np.clip(ANSWERS_SIMULATED // workers.size, 3, max_runs))):
        marks = marked(np.random.default_rng(run))
        terms = {each: [(sign, marks[entry]) for sign, entry in each.terms] for each in (primary, *others)}
        estimate = links.contrast(terms[primary], grouping)
        overall, *by_bin = _half_widths(estimate.difference_interval())
        people = links.estimate(marks[Entry(HUMANS, TWO[0])])
        runs.append(
            {
                "accuracy": _half_widths(people.proportion_interval())[0],
                "difference": overall,
                "bin_difference": np.mean(by_bin),
                "detectable": 100 * estimate.detectable()[0],
                "variance": estimate.variance[0],
                "reach": _half_widths(estimate.difference_interval(2 * ALPHA))[0],
            }
            | {other.kind: _half_widths(links.contrast(terms[other]).difference_interval())[0] for other in others}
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
