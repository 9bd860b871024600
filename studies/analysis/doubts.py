"""The pairs that everyone got wrong, and the labels that they put in doubt."""

import numpy as np
import pandas as pd

from studies.analysis.contest import Contest
from studies.analysis.evidence import Evidence

MIN_PEOPLE = 2
MIN_PAIRS = 2


def everyone_wrong(evidence: Evidence, contest: Contest) -> pd.DataFrame:
    """The widest gap first. `people` counts those who answered, and `models_wrong` the models that erred too."""
    by_pair = contest.answers.groupby("pair").agg(people=("worker", "nunique"), right=("correct", "sum"))
    wrong = by_pair[(by_pair["people"] >= MIN_PEOPLE) & (by_pair["right"] == 0)]
    pairs, names = contest.pairs.loc[wrong.index], evidence.items.index
    erred = np.zeros(len(pairs), int)
    for model in evidence.models:
        entries = [entry for entry in contest.replies if entry.contestant == model]
        scores = pd.DataFrame({entry.condition: contest.marks(entry).by_pair(len(contest.pairs)) for entry in entries})
        erred += scores.reindex(wrong.index).mean(axis="columns").to_numpy(float) < 0.5
    found = {"higher": names[pairs["higher"]], "lower": names[pairs["lower"]], "gap": pairs["gap"]}
    table = pd.DataFrame(found).assign(people=wrong["people"], models_wrong=erred)
    return table.sort_values(["gap", "higher", "lower"], ascending=[False, True, True], ignore_index=True)


def labels_in_doubt(evidence: Evidence, contest: Contest, wrong: pd.DataFrame) -> pd.DataFrame:
    """Photos that everyone placed on one side of their label, in several pairs and in most of those that could show it.

    `looks` is higher or lower than its label, and `by` is the widest gap that it was seen across.
    """
    tables = []
    for side, looks in {"lower": "higher", "higher": "lower"}.items():
        chances = pd.Series(evidence.items.index[contest.pairs[side]]).value_counts()
        found = wrong.groupby(side)["gap"].agg(wrong="size", by="max").rename_axis("item")
        tables.append(found.assign(looks=looks, pairs=chances.reindex(found.index)))
    table = pd.concat(tables).reset_index()
    table = table[(table["wrong"] >= MIN_PAIRS) & (2 * table["wrong"] > table["pairs"])]
    return table.sort_values(["wrong", "by"], ascending=False, ignore_index=True)
