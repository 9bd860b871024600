"""Do the 95% intervals cover the truth 95% of the time, and does the audit flag 5% of unbiased models?

Each simulated study has new people, pairs, blocks and workers, and goes through Pairlab's own design and analysis.
The truth that an interval should cover is the mean of that figure over all the studies.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd

from studies.analysis.accuracy import by_cell
from studies.analysis.audit import audit
from studies.analysis.contest import mark
from studies.analysis.curves import curves
from studies.analysis.evidence import HUMANS, AuditEvidence
from studies.analysis.regression import regression
from studies.analysis.simulation import simulate
from studies.design.bins import PAPER_BINS, POOLED, Bins
from studies.design.blocks import deal_blocks
from studies.design.matched import matched_pairs
from studies.design.pairs import build_pairs

PEOPLE, WORKERS, RATERS = 419, 100, 3
BINS = Bins.parse(PAPER_BINS)


def draw_people(rng: np.random.Generator) -> pd.DataFrame:
    """The paper's test set in outline: a photo before and after a change in weight, and 58% men."""
    person = np.arange(PEOPLE).repeat(2)
    log_bmi = 3.45 + rng.normal(0, 0.2, PEOPLE)[person] + np.tile([0.12, -0.12], PEOPLE)
    value = np.exp(log_bmi + rng.normal(0, 0.07, 2 * PEOPLE))
    group = np.where(rng.random(PEOPLE) < 0.58, "male", "female")[person]
    columns = {"item": np.arange(2 * PEOPLE), "person": person, "value": value, "group": group}
    return pd.DataFrame(columns).assign(split="test", fold=0)


def run_study(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Every interval of one study, and its audit of a model that knows nothing of gender."""
    rng = np.random.default_rng(seed)
    items = draw_people(rng)
    pairs = build_pairs(items, BINS, 20, seed)
    block = deal_blocks(pairs.assign(person_a=pairs["item_a"] // 2, person_b=pairs["item_b"] // 2), 30, seed)
    workloads = rng.lognormal(0, 1, WORKERS)
    raters = [rng.choice(WORKERS, RATERS, replace=False, p=workloads / workloads.sum()) for _ in np.unique(block)]
    evidence = replace(simulate(items, pairs, BINS, np.array(raters)[block], rng), group="group")

    contest = mark(evidence)
    accuracy, difference = by_cell(contest)
    cells = pd.concat(
        [
            accuracy.rename(columns={"accuracy": "value"}),
            difference.rename(columns={"difference": "value"}).assign(contestant="difference"),
        ]
    )
    scope = np.select(
        [(cells["category"] == POOLED) & cells["bin_low"].isna(), cells["category"] == POOLED, cells["bin_low"].isna()],
        ["overall", "per_bin", "per_category"],
        "per_cell",
    )
    fit = regression(replace(evidence, group="")).iloc[0]
    intervals = pd.concat(
        [
            cells.assign(scope=scope),
            curves(contest).rename(columns={"threshold": "value"}).assign(scope="threshold"),
            pd.DataFrame(
                {
                    "scope": "pearson_r",
                    "contestant": "model",
                    "value": [fit.r],
                    "ci_low": fit.r_low,
                    "ci_high": fit.r_high,
                }
            ),
        ],
        ignore_index=True,
    )
    matched = AuditEvidence("group", matched_pairs(items, 2000, seed))
    columns = ["scope", "contestant", "answers", "value", "ci_low", "ci_high"]
    return intervals[columns], audit(evidence, matched).iloc[0]


def summarise(studies: list[tuple[pd.DataFrame, pd.Series]]) -> dict[str, float]:
    figures, audits = studies[0][0], pd.DataFrame([verdict for _, verdict in studies])
    value, low, high = np.stack([rows[["value", "ci_low", "ci_high"]].to_numpy().T for rows, _ in studies], axis=1)
    truth = np.nanmean(value, axis=0)
    # A blank counts as a miss.
    figures = figures.assign(truth=truth, covered=((low <= truth) & (truth <= high)).mean(axis=0))
    figures["half_width"] = np.nanmean(high - low, axis=0) / 2
    table = figures.groupby(["scope", "contestant"], sort=False)[["truth", "covered", "half_width"]].mean()
    print(table.round(4).to_string())

    people = figures.index[(figures["scope"] == "overall") & (figures["contestant"] == HUMANS)][0]
    error = np.sqrt(truth[people] * (1 - truth[people]) / figures.at[people, "answers"])
    rates = table["covered"].groupby("scope", sort=False).mean().to_dict() | {
        "audit": (audits["verdict"] != "no bias shown").mean(),
        "audit_binomial": (audits["p_binomial"] < 0.05).mean(),
        "overall_humans_naive": (np.abs(value[:, people] - truth[people]) < 1.96 * error).mean(),
    }
    return {name: round(float(rate), 4) for name, rate in rates.items()} | {"studies": len(studies)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=4000)
    seeds = range(parser.parse_args().studies)
    with ProcessPoolExecutor() as pool:
        print(json.dumps(summarise(list(pool.map(run_study, seeds, chunksize=20)))))


if __name__ == "__main__":
    main()
