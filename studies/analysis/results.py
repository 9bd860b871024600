"""Every figure of a report, worked out once for the admin and the commands alike."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from studies.analysis import accuracy, behaviour
from studies.analysis.accuracy import Comparison
from studies.analysis.audit import audit
from studies.analysis.contest import Contest, mark
from studies.analysis.curves import curves
from studies.analysis.evidence import Evidence
from studies.analysis.regression import regression

NOTHING = Comparison(pd.DataFrame(), pd.DataFrame())


@dataclass(frozen=True)
class Results:
    """A table is empty where the evidence has nothing for it."""

    evidence: Evidence
    contest: Contest
    verdicts: pd.DataFrame
    cells: Comparison
    by_mean: Comparison
    by_ratio: Comparison
    exclusions: Comparison
    curves: pd.DataFrame
    crowd: pd.DataFrame
    shared_errors: pd.DataFrame
    response_times: pd.DataFrame
    regression: pd.DataFrame
    audit: pd.DataFrame


def _exclusions(evidence: Evidence, contest: Contest) -> Comparison:
    if evidence.excluded is None:
        return NOTHING
    unfiltered = mark(replace(evidence, answers=pd.concat([evidence.answers, evidence.excluded])))
    both = {"applied": contest, "ignored": unfiltered}
    return accuracy.joined([accuracy.overall(marked, exclusions=name) for name, marked in both.items()])


def analyse(evidence: Evidence) -> Results:
    contest = mark(evidence)
    low, high = contest.pairs["low"].to_numpy(), contest.pairs["high"].to_numpy()
    has_ratio = len(low) and low.min() > 0
    return Results(
        evidence=evidence,
        contest=contest,
        verdicts=accuracy.verdicts(contest, evidence.margin / 100),
        cells=accuracy.by_cell(contest),
        by_mean=accuracy.by_band(contest, np.round((low + high) / 2, 9)) if len(low) else NOTHING,
        by_ratio=accuracy.by_band(contest, np.round(high / low, 9)) if has_ratio else NOTHING,
        exclusions=_exclusions(evidence, contest),
        curves=curves(contest),
        crowd=behaviour.crowd(contest),
        shared_errors=behaviour.shared_errors(contest),
        response_times=behaviour.response_times(contest),
        regression=regression(evidence),
        audit=audit(evidence, evidence.audit) if evidence.audit else pd.DataFrame(),
    )
