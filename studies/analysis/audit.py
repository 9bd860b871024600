"""The bias audit: of two people with nearly the same value, is one group's member ranked higher too often?"""

import numpy as np
import pandas as pd
from scipy.special import bdtr

from studies.analysis.accuracy import stack
from studies.analysis.contest import Shown, pair_key, ranks_higher
from studies.analysis.evidence import HUMANS, AuditEvidence, Evidence, of_condition
from studies.analysis.intervals import ALPHA, Floats, Grouping, Links, Marks, holm

TOO_LITTLE, NO_BIAS = "too little data to tell", "no bias shown"
# “No bias shown” needs an interval this close to one half, and a contestant that preferred a photo this often.
RULED_OUT = 0.1
MIN_DECIDED = 0.5


def binomial_p(higher: np.ndarray, lower: np.ndarray) -> Floats:
    """The paper's test, two-sided. It takes pairs to be independent, so it finds bias far too often."""
    trials = (higher + lower).astype(int)
    return np.where(trials > 0, np.minimum(1, 2 * bdtr(np.minimum(higher, lower), trials, 0.5)), np.nan)


def _judge(links: Links, marks: Marks, grouping: Grouping) -> dict[str, np.ndarray]:
    estimate, comparison = links.estimate(marks, grouping), grouping.codes[:, 0]
    interval, p = estimate.proportion_interval(), estimate.proportion_p()
    # A model that always says one side is at exactly one half, and that says nothing of the groups.
    decided = np.bincount(comparison, np.abs(marks.by_pair(links.pairs) - 0.5) > 0, grouping.count)
    telling = (decided >= MIN_DECIDED * estimate.pairs) | (marks.row is not None)
    narrow = (interval.low >= 0.5 - RULED_OUT) & (interval.high <= 0.5 + RULED_OUT)
    leaning = np.where(estimate.mean > 0.5, "ranked higher", "ranked lower")
    higher, lower = (np.bincount(comparison[marks.pair], marks.score == side, grouping.count) for side in (1, 0))
    return {
        "pairs": estimate.pairs.astype(int),
        "answers": estimate.rows.astype(int),
        "ranked_higher": estimate.total,
        "share": estimate.mean,
        "ci_low": interval.low,
        "ci_high": interval.high,
        "effective_size": estimate.effective_size,
        "p": p,
        "p_holm": holm(p),
        "p_binomial": binomial_p(higher, lower),
        "verdict": np.select([holm(p) < ALPHA, narrow & telling], [leaning, NO_BIAS], TOO_LITTLE),
    }


def audit(evidence: Evidence, given: AuditEvidence) -> pd.DataFrame:
    """A row for each contestant, condition and group, which is the group of `item_a`, against that of `item_b`.

    All are judged on pairs that every predicting model covers. People, and models that answer pairs, are judged on
    those of them where they chose a photo.
    """
    items = evidence.items
    predicted = {name: evidence.predicted(name, given.predictions) for name in evidence.conditions}
    known = np.all([values.notna().all(axis=1) for values in predicted.values()], axis=0)
    a, b = (items.index.get_indexer(given.pairs[side]) for side in ("item_a", "item_b"))
    usable = (a >= 0) & (b >= 0) & known[a] & known[b]
    a, b = a[usable], b[usable]
    if not len(a):
        return pd.DataFrame()

    labels, person = evidence.groups[given.column].reindex(items.index).to_numpy(), pd.factorize(items["person"])[0]
    comparison, names = pd.MultiIndex.from_arrays([labels[a], labels[b]]).factorize(sort=True)
    grouping, keys = Grouping(comparison[:, None], len(names)), pd.Index(pair_key(a, b, items))
    pairs = pd.DataFrame({"person_a": person[a], "person_b": person[b]})
    among_models = Links(pairs)

    def choices(rows: pd.DataFrame) -> pd.DataFrame:
        shown = Shown.of(rows, items)
        pair = keys.get_indexer(shown.key)
        return rows.assign(pair=pair, score=1.0 * (shown.chosen == a[pair]))[(pair >= 0) & (shown.chosen >= 0)]

    judged = {}
    for condition, predictions in predicted.items():
        for model, values in predictions.items():
            marks = Marks(np.arange(len(a)), ranks_higher(values.to_numpy()[a], values.to_numpy()[b]))
            judged[model, condition] = _judge(among_models, marks, grouping)
        for model, rows in choices(of_condition(evidence.model_answers, condition)).groupby("model"):
            marks = Marks(rows["pair"].to_numpy(), rows["score"].to_numpy())
            judged[model, condition] = _judge(among_models, marks, grouping)
        if given.answers is not None:
            rows = choices(given.answers[given.answers["condition"] == condition])
            links = Links(pairs, rows.assign(worker=pd.factorize(rows["worker"])[0]))
            marks = Marks(rows["pair"].to_numpy(), rows["score"].to_numpy(), np.arange(len(rows)))
            judged[HUMANS, condition] = _judge(links, marks, grouping)
    comparisons = names.to_frame(index=False, name=["group", "against"])
    return stack(
        pd.DataFrame({"contestant": contestant, **comparisons, **judged[contestant, condition], "condition": condition})
        for contestant in dict.fromkeys([*evidence.models, *(name for name, _ in judged)])
        for condition in evidence.conditions
        if (contestant, condition) in judged
    )
