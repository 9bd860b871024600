"""Every figure of a report, worked out once for the admin, the commands and Python alike."""

from dataclasses import dataclass

import pandas as pd

from studies.analysis import behaviour, divisions, materials
from studies.analysis.accuracy import accuracies
from studies.analysis.audit import audit
from studies.analysis.consistency import shared_errors
from studies.analysis.contest import Contest, mark
from studies.analysis.contrasts import Kind, Tests, Verdict, choose, differences, possible
from studies.analysis.curves import curves
from studies.analysis.evidence import Evidence
from studies.analysis.exclusions import Exclusions, exclusions
from studies.analysis.regression import regression
from studies.analysis.replies import model_behaviour
from studies.analysis.scale import Perception, perception


@dataclass(frozen=True)
class Bands:
    """Fifths of the pairs: each contestant's accuracy, and people minus each model."""

    accuracy: pd.DataFrame
    differences: pd.DataFrame


@dataclass(frozen=True)
class Results:
    """A table is empty where the evidence has nothing for it. `condition` is "" throughout a study that has none."""

    evidence: Evidence
    contest: Contest
    accuracy: pd.DataFrame
    contrasts: pd.DataFrame
    verdicts: list[Verdict]
    by_mean: Bands
    by_ratio: Bands
    exclusions: Exclusions
    curves: pd.DataFrame
    crowd: pd.DataFrame
    crowd_sizes: pd.DataFrame
    shared_errors: pd.DataFrame
    model_behaviour: pd.DataFrame
    perception: Perception
    response_times: pd.DataFrame
    regression: pd.DataFrame
    audit: pd.DataFrame
    distribution: pd.DataFrame
    balance: pd.DataFrame

    @property
    def primary(self) -> Verdict | None:
        return next((verdict for verdict in self.verdicts if verdict.primary), None)


def tests_of(evidence: Evidence, contest: Contest) -> Tests:
    contrasts = possible(contest.entries, contest.participant_groups)
    return Tests(contrasts, choose(contrasts, evidence.primary_contrast), evidence.margin / 100)


def analyse(evidence: Evidence) -> Results:
    contest = mark(evidence)
    tests, cells = tests_of(evidence, contest), divisions.cells(contest)
    contrasts, verdicts = tests.run(contest, cells)

    def bands(division: divisions.Division) -> Bands:
        against_models = [each for each in tests.contrasts if each.kind == Kind.PEOPLE_MODEL]
        return Bands(accuracies(contest, division), differences(contest, against_models, division))

    nothing = Bands(pd.DataFrame(), pd.DataFrame())
    return Results(
        evidence=evidence,
        contest=contest,
        accuracy=accuracies(contest, cells),
        contrasts=contrasts,
        verdicts=verdicts,
        by_mean=bands(divisions.by_mean_value(contest)) if len(contest.pairs) else nothing,
        by_ratio=bands(divisions.by_ratio(contest)) if contest.pairs["low"].min() > 0 else nothing,
        exclusions=exclusions(evidence, contest, tests),
        curves=curves(contest),
        crowd=behaviour.crowd(contest),
        crowd_sizes=behaviour.crowd_sizes(contest),
        shared_errors=shared_errors(contest),
        model_behaviour=model_behaviour(contest),
        perception=perception(evidence, contest),
        response_times=behaviour.response_times(contest),
        regression=regression(evidence),
        audit=audit(evidence, evidence.audit) if evidence.audit else pd.DataFrame(),
        distribution=materials.distribution(evidence, contest),
        balance=materials.balance(evidence, contest),
    )
