"""Do the 95% intervals cover the truth 95% of the time, and does the audit flag 5% of unbiased models?

Each simulated study has new people, pairs, blocks and workers, and goes through Pairlab's own design and analysis.
It has two conditions, two models and two groups of participants, which all truly differ. It is analysed twice: with
three answers to each pair, and with uneven answers, of which easy pairs get more.

The truth uses no simulated answer and no code of the analysis: it is each pair's chance of a right answer, integrated
from the generator's stated distributions, and averaged over the designs.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from studies.analysis import simulation
from studies.analysis.audit import audit
from studies.analysis.contest import Entry, mark
from studies.analysis.contrasts import Kind, choose, possible
from studies.analysis.curves import fit_curve
from studies.analysis.divisions import cells
from studies.analysis.evidence import HUMANS, AuditEvidence, Evidence
from studies.analysis.regression import fit_quality
from studies.design.bins import PAPER_BINS, POOLED, Bins
from studies.design.blocks import deal_blocks
from studies.design.matched import matched_pairs
from studies.design.pairs import build_pairs

PEOPLE, WORKERS, RATERS, MOST_RATERS = 419, 100, 3, 12
BINS = Bins.parse(PAPER_BINS)
CONDITIONS = {"whole": 1.0, "cropped": 1.4}
MODELS = {"first": 1.0, "second": 1.3}
GROUP_NOISE, GROUP_SHARES = {"careful": 0.08, "hasty": 0.16}, {"careful": 0.7, "hasty": 0.3}
FIGURES = {"people": Entry(HUMANS, "whole"), "model": Entry("first", "whole")}


def draw_people(rng: np.random.Generator) -> pd.DataFrame:
    """The paper's test set in outline: a photo before and after a change in weight, and 58% men."""
    person = np.arange(PEOPLE).repeat(2)
    log_bmi = 3.45 + rng.normal(0, 0.2, PEOPLE)[person] + np.tile([0.12, -0.12], PEOPLE)
    value = np.exp(log_bmi + rng.normal(0, 0.07, 2 * PEOPLE))
    group = np.where(rng.random(PEOPLE) < 0.58, "male", "female")[person]
    columns = {"item": np.arange(2 * PEOPLE), "person": person, "value": value, "group": group}
    return pd.DataFrame(columns).assign(split="test", fold=0)


DISTANCES = np.linspace(0, 1.5, 301)


@cache
def chance_right(entry: Entry) -> np.ndarray:
    """At each of DISTANCES in log BMI, over the two photos' difficulties and the rater's noise and lapses."""
    if entry.contestant == HUMANS and not entry.participants:
        return sum(share * chance_right(entry._replace(participants=name)) for name, share in GROUP_SHARES.items())
    first, second, rater = ndtri(qmc.Sobol(3, seed=0).random(2**14)).T
    difficulty = np.exp(2 * simulation.DIFFICULTY_SD * first) + np.exp(2 * simulation.DIFFICULTY_SD * second)
    difficulty *= CONDITIONS[entry.condition] ** 2
    if entry.contestant == HUMANS:
        noise = GROUP_NOISE[entry.participants] * np.exp(0.4 * rater)
        variance = simulation.SHARED_ERROR_SD**2 * difficulty + 2 * noise**2
        attentive = (1 - simulation.GUESSERS) * 19 / 20
    else:
        variance, attentive = (simulation.MODEL_ERROR_SD * MODELS[entry.contestant]) ** 2 * difficulty, 1
    return 0.5 + attentive * (ndtr(DISTANCES[:, None] / np.sqrt(variance)).mean(axis=1) - 0.5)


def true_chances(items: pd.DataFrame, pairs: pd.DataFrame, *entry: str) -> np.ndarray:
    distance = np.abs(np.log(pairs["value_a"] / pairs["value_b"]))
    distance *= simulation.LOG_BMI_SD / np.log(items["value"]).std(ddof=0)
    return np.interp(distance, DISTANCES, chance_right(Entry(*entry)))


def true_threshold(gaps: np.ndarray, chances: np.ndarray) -> float:
    """Where the curve that best fits the true chances reaches 75%."""

    def cost(parameters: np.ndarray) -> float:
        fitted = 0.5 + parameters[1] * (ndtr(gaps / parameters[0]) - 0.5)
        return -np.mean(chances * np.log(fitted) + (1 - chances) * np.log(1 - fitted))

    sigma, attentive = minimize(cost, [8, 0.8], method="Nelder-Mead", bounds=[(1, 50), (0.5, 1)]).x
    return sigma * ndtri(0.5 + 0.25 / attentive)


def secondary(evidence: Evidence, items: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The 75% thresholds, and the model's r. A threshold's bound is blank where it passes the gaps seen."""
    contest, gaps, rows = mark(evidence), np.abs(pairs["value_a"] - pairs["value_b"]).to_numpy(), []
    for name, entry in FIGURES.items():
        fit = fit_curve(contest.pairs["gap"].to_numpy(), contest.marks(entry), contest.links)
        bounds = {"low": np.nan_to_num(fit["ci_low"]), "high": np.nan_to_num(fit["ci_high"], nan=gaps.max())}
        truth = true_threshold(gaps, true_chances(items, pairs, *entry))
        rows.append({"figure": name, "scope": "threshold", "value": fit["threshold"], **bounds, "truth": truth})
    fit = fit_quality(items["value"].to_numpy(), evidence.predicted("whole")["first"].to_numpy(), items["person"])
    error = simulation.MODEL_ERROR_SD * np.exp(simulation.DIFFICULTY_SD**2)
    truth = items["value"].corr(np.log(items["value"])) * simulation.LOG_BMI_SD / np.hypot(simulation.LOG_BMI_SD, error)
    bounds = {"low": fit["r_low"], "high": fit["r_high"]}
    return pd.DataFrame([*rows, {"figure": "model", "scope": "pearson_r", "value": fit["r"], **bounds, "truth": truth}])


def truths(items: pd.DataFrame, pairs: pd.DataFrame, shared: np.ndarray) -> dict[str, np.ndarray]:
    """Overall, by bin, by category and by cell. `shared` is each pair's chance that both groups answer it."""
    right = partial(true_chances, items, pairs)
    people, model = right(HUMANS, "whole"), right("first", "whole")
    by_pair = {
        "people": people,
        "model": model,
        Kind.PEOPLE_MODEL: people - model,
        Kind.CONDITIONS: people - right(HUMANS, "cropped"),
        Kind.PARTICIPANTS: right(HUMANS, "whole", "careful") - right(HUMANS, "whole", "hasty"),
        Kind.MODELS: model - right("second", "whole"),
        Kind.INTERACTION: people - model - right(HUMANS, "cropped") + right("first", "cropped"),
    }
    category, place = pd.factorize(pairs["category"], sort=True)[0], pd.factorize(pairs["bin_low"], sort=True)[0]
    ways = [np.zeros_like(place), place, category, category * len(BINS.intervals) + place]
    found = {}
    for name, chances in by_pair.items():
        weight = shared if name == Kind.PARTICIPANTS else np.ones(len(pairs))
        found[name] = np.concatenate([np.bincount(way, weight * chances) / np.bincount(way, weight) for way in ways])
    return found


def intervals(evidence: Evidence, truth: dict[str, np.ndarray]) -> pd.DataFrame:
    contest = mark(evidence)
    division, contrasts = cells(contest), possible(contest.entries, list(GROUP_NOISE))
    pooled, binned = division.keys["category"] == POOLED, division.keys["bin_low"].notna()
    scope = np.select([pooled & ~binned, pooled, ~binned], ["overall", "per_bin", "per_category"], "per_cell")
    tables = []
    for name in truth:
        if name in FIGURES:
            estimate = contest.links.estimate(contest.marks(FIGURES[name]), division.grouping)
            low, high = estimate.proportion_interval()
        else:
            estimate = choose(contrasts, name).estimate(contest, division.grouping)
            low, high = estimate.difference_interval()
        columns = {"value": estimate.mean, "low": low, "high": high, "answers": estimate.rows, "truth": truth[name]}
        tables.append(pd.DataFrame({"figure": str(name), "scope": scope, **columns}))
    return pd.concat(tables)


def run_study(seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Every interval of one study, and its audit of a model that knows nothing of gender."""
    rng = np.random.default_rng(seed)
    items = draw_people(rng)
    pairs = build_pairs(items, BINS, 20, seed)
    block = deal_blocks(pairs.assign(person_a=pairs["item_a"] // 2, person_b=pairs["item_b"] // 2), 30, seed)
    workloads = rng.lognormal(0, 1, WORKERS)
    raters = [rng.choice(WORKERS, MOST_RATERS, replace=False, p=workloads / workloads.sum()) for _ in np.unique(block)]
    group = rng.choice(list(GROUP_SHARES), WORKERS, p=list(GROUP_SHARES.values()))
    noise = np.array([GROUP_NOISE[name] for name in group])
    evidence = simulation.simulate(
        items, pairs, BINS, np.array(raters)[block], rng, conditions=CONDITIONS, models=MODELS, rater_noise=noise
    )
    answers = evidence.answers.assign(participant_group=group[evidence.answers["worker"] % WORKERS])
    evidence = replace(evidence, groups=items[["group"]], group="group")

    # Counting answers, not pairs, would be biased here by several points.
    uneven = np.minimum(rng.geometric(1 / (1 + pairs["bin_low"] / 3)), MOST_RATERS)
    tables = []
    for name, wanted in {"even": np.full(len(pairs), RATERS), "uneven": uneven}.items():
        kept = np.tile((np.arange(MOST_RATERS) < wanted[:, None]).ravel(), len(CONDITIONS))
        shared = 1 - sum(share**wanted for share in GROUP_SHARES.values()) + 1e-12
        study = replace(evidence, answers=answers[kept])
        tables.append(intervals(study, truths(items, pairs, shared)).assign(split=name))
        if name == "even":
            tables.append(secondary(study, items, pairs).assign(split=name))
    matched = AuditEvidence("group", matched_pairs(items, 2000, seed))
    return pd.concat(tables, ignore_index=True), audit(replace(evidence, conditions=("whole",)), matched).iloc[0]


def summarise(studies: list[tuple[pd.DataFrame, pd.Series]]) -> dict[str, object]:
    figures, audits = studies[0][0], pd.DataFrame([verdict for _, verdict in studies])
    value, low, high, truth = np.stack([rows[["value", "low", "high", "truth"]].to_numpy().T for rows, _ in studies], 1)
    truth, given = truth.mean(axis=0), ~np.isnan(low)
    figures = figures.assign(
        truth=truth,
        bias=np.nanmean(value, axis=0) - truth,
        covered=((low <= truth) & (truth <= high)).sum(axis=0) / given.sum(axis=0),
        blank=1 - given.mean(axis=0),
        half_width=np.nanmean(high - low, axis=0) / 2,
    )
    table = figures.groupby(["split", "scope", "figure"], sort=False)[
        ["truth", "bias", "covered", "blank", "half_width"]
    ]
    table = table.mean().reset_index()
    print(table.round(4).to_string())

    leading = table[table["scope"].isin(["overall", "per_bin"])]
    contrasts = leading.loc[~leading["figure"].isin(list(FIGURES)), "covered"]
    usual = table[(table["split"] == "even") & table["figure"].isin([*FIGURES, Kind.PEOPLE_MODEL])]
    error = np.sqrt(truth[0] * (1 - truth[0]) / figures.at[0, "answers"])
    rates = usual.groupby("scope", sort=False)["covered"].mean().to_dict() | {
        "contrasts": max(contrasts, key=lambda covered: abs(covered - 0.95)),
        "contrasts_lowest": contrasts.min(),
        "contrasts_highest": contrasts.max(),
        "largest_bias": leading["bias"].abs().max(),
        "audit": audits["verdict"].str.startswith("ranked").mean(),
        "audit_binomial": (audits["p_binomial"] < 0.05).mean(),
        "overall_humans_naive": (np.abs(value[:, 0] - truth[0]) < 1.96 * error).mean(),
    }
    return {name: round(float(rate), 4) for name, rate in rates.items()} | {"studies": len(studies)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1200)
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    with ProcessPoolExecutor(options.processes) as pool:
        print(json.dumps(summarise(list(pool.map(run_study, range(options.studies), chunksize=20)))))


if __name__ == "__main__":
    main()
