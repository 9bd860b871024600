"""What the photos and the pairs were like."""

import numpy as np
import pandas as pd

from studies.analysis.contest import Contest
from studies.analysis.evidence import Evidence
from studies.design.bins import MAX_GROUPS

MIN_PEOPLE_NAMED = 5  # A rarer label might point at someone.


def distribution(evidence: Evidence, contest: Contest) -> pd.DataFrame:
    """The trait over the whole table, its training rows, the photos in the pairs, and those of each group."""
    items = evidence.items.assign(label=evidence.labels)
    paired = items.iloc[np.unique(contest.pairs[["higher", "lower"]])]
    sets = {"all": items, "training": items[items["split"] == "train"], "in the pairs": paired}
    sets |= {f"in the pairs, {label}": rows for label, rows in paired.groupby("label") if label}
    return pd.DataFrame(
        {"set": name, "photos": len(rows), "people": rows["person"].nunique()}
        | rows["value"].agg(["mean", "std", "min", "median", "max"]).rename({"std": "sd"}).to_dict()
        for name, rows in sets.items()
        if len(rows)
    )


def balance(evidence: Evidence, contest: Contest) -> pd.DataFrame:
    """For each other column of a few labels, how often a pair's photos differ in it, and the commonest such mix."""
    rows, groups = [], evidence.groups.reindex(evidence.items.index)
    for column, labels in groups.items():
        code, names = pd.factorize(labels.where(labels != ""), sort=True)
        higher, lower = code[contest.pairs["higher"]], code[contest.pairs["lower"]]
        known = (higher >= 0) & (lower >= 0)
        if column == evidence.group or not 2 <= len(names) <= MAX_GROUPS or not known.any():
            continue
        mixes = np.zeros((len(names), len(names)))
        np.add.at(mixes, (higher[known], lower[known]), 1)
        row = {"column": column, "pairs": int(known.sum()), "differ": 1 - mixes.trace() / known.sum()}
        either_way = np.triu(mixes + mixes.T, 1)
        first, second = np.unravel_index(either_way.argmax(), mixes.shape)
        people = evidence.items["person"].groupby(code).nunique()
        if either_way.any() and min(people[first], people[second]) >= MIN_PEOPLE_NAMED:
            row |= {"label": names[first], "against": names[second], "share": either_way[first, second] / known.sum()}
            row["label_higher"] = mixes[first, second] / either_way[first, second]
        rows.append(row)
    return pd.DataFrame(rows, columns=["column", "pairs", "differ", "label", "against", "share", "label_higher"])
