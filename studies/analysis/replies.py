"""How each model that answers pairs behaved: its refusals, its sides, and whether the order changed its mind."""

import numpy as np
import pandas as pd

from studies.analysis.contest import Contest, Entry
from studies.analysis.intervals import Marks

# Past these shares, a model's accuracy is that of a habit and not of a judgment.
ONE_SIDED = 0.9
MOSTLY_SILENT = 0.5
MIN_CHOICES = 8


def _same_both_ways(contest: Contest, entry: Entry) -> Marks:
    """For each pair with a choice in both orders, whether it was the same photo. Repeated samples give a chance."""
    rows = contest.rows(entry).dropna(subset="chose_higher")
    chose_higher = Marks(rows["pair"].to_numpy(), rows["chose_higher"].to_numpy())
    higher_left = rows["higher_left"].to_numpy(bool)
    one, other = (chose_higher.where(order).by_pair(len(contest.pairs)) for order in (higher_left, ~higher_left))
    same = Marks(np.arange(len(one)), one * other + (1 - one) * (1 - other))
    return same.where(~np.isnan(same.score))


def _habit(rows: pd.DataFrame) -> str:
    sides = rows["chose_left"].dropna()
    if len(rows) - len(sides) > MOSTLY_SILENT * len(rows):
        return "declines"
    if len(sides) >= MIN_CHOICES and max(sides.mean(), 1 - sides.mean()) >= ONE_SIDED:
        return "left" if sides.mean() > 0.5 else "right"
    return ""


def model_behaviour(contest: Contest) -> pd.DataFrame:
    found = []
    for entry, replies in contest.replies.items():
        if "refused" not in replies:
            continue
        rows = contest.rows(entry)
        orders = rows.groupby("pair")["higher_left"].nunique()
        row = {
            "model": entry.contestant,
            "pairs": len(orders),
            "pairs_in_one_order": int((orders == 1).sum()),
            "replies": len(rows),
            "refusals": int(rows["refused"].sum()),
            "unreadable": int(rows["unreadable"].sum()),
            "lefts": int((rows["chose_left"] == 1).sum()),
            "rights": int((rows["chose_left"] == 0).sum()),
        }
        for name, marks in {
            "accuracy_when_choosing": contest.marks(entry, "chose_higher"),
            "order_consistency": _same_both_ways(contest, entry),
            "chose_left": contest.marks(entry, "chose_left"),
        }.items():
            estimate = contest.links.estimate(marks)
            (low,), (high,) = estimate.proportion_interval()
            row |= {name: estimate.mean[0], f"{name}_low": low, f"{name}_high": high}
        found.append(row | {"habit": _habit(rows), "condition": entry.condition})
    return pd.DataFrame(found)
