"""The bias audit: of two people with nearly the same value, is one group's member ranked higher too often?"""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from studies.analysis.accuracy import stack
from studies.analysis.contest import ranks_higher
from studies.analysis.evidence import HUMANS, AuditEvidence, Evidence
from studies.analysis.intervals import ALPHA, Codes, Floats, Links, combine, holm


def binomial_p(higher: np.ndarray, lower: np.ndarray) -> Floats:
    """The paper's test, two-sided. It takes pairs to be independent, so it finds bias far too often."""
    trials = (higher + lower).astype(int)
    return np.where(trials > 0, np.minimum(1, 2 * bdtr(np.minimum(higher, lower), trials, 0.5)), np.nan)


def _judge(name: str, rows: pd.DataFrame, higher: Floats, comparisons: pd.DataFrame) -> pd.DataFrame:
    group, count = rows["comparison"].to_numpy(), len(comparisons)
    estimate = Links(rows, group, count).estimate(higher)
    low, high = estimate.proportion_interval()
    p = estimate.proportion_p()
    leaning = np.where(estimate.mean > 0.5, "ranked higher", "ranked lower")
    return pd.DataFrame(
        {
            "contestant": name,
            **comparisons,
            "pairs": estimate.pairs.astype(int),
            "answers": estimate.rows.astype(int),
            "ranked_higher": estimate.total,
            "share": estimate.mean,
            "ci_low": low,
            "ci_high": high,
            "effective_size": estimate.effective_size,
            "p": p,
            "p_holm": holm(p),
            "p_binomial": binomial_p(*(np.bincount(group, higher == side, count) for side in (1, 0))),
            "verdict": np.select([np.isnan(p), holm(p) < ALPHA], ["unknown", leaning], "no bias shown"),
        }
    )


def audit(evidence: Evidence, given: AuditEvidence) -> pd.DataFrame:
    """A row for each contestant and each group, which is the group of `item_a`, against that of `item_b`.

    All contestants are judged on pairs that every model predicts. People's rows use those that they answered.
    """
    items = evidence.items.index
    predictions = (evidence.predictions if given.predictions is None else given.predictions).reindex(items)
    predicted = predictions.notna().all(axis=1).to_numpy()
    a, b = items.get_indexer(given.pairs["item_a"]), items.get_indexer(given.pairs["item_b"])
    usable = (a >= 0) & (b >= 0) & predicted[a] & predicted[b]
    a, b = a[usable], b[usable]
    if not len(a):
        return pd.DataFrame()

    labels, person = evidence.groups[given.column].reindex(items).to_numpy(), pd.factorize(evidence.items["person"])[0]
    comparison, names = pd.MultiIndex.from_arrays([labels[a], labels[b]]).factorize(sort=True)
    comparisons = names.to_frame(index=False, name=["group", "against"])
    pairs = pd.DataFrame(
        {"pair": combine(a, b), "person_a": person[a], "person_b": person[b], "comparison": comparison}
    )
    results = [
        _judge(model, pairs, ranks_higher(values.to_numpy()[a], values.to_numpy()[b]), comparisons)
        for model, values in predictions.items()
    ]
    if given.answers is not None:

        def unordered(first: Codes, second: Codes) -> pd.Index:
            return pd.Index(np.minimum(first, second) * len(items) + np.maximum(first, second))

        left, right, chosen = (items.get_indexer(given.answers[side]) for side in ("left", "right", "chosen"))
        pair = unordered(a, b).get_indexer(unordered(left, right))
        kept = (pair >= 0) & (chosen >= 0)
        rows = pairs.iloc[pair[kept]].assign(worker=pd.factorize(given.answers["worker"])[0][kept])
        results.append(_judge(HUMANS, rows, (chosen == a[pair])[kept].astype(float), comparisons))
    return stack(results)
