"""The result with the exclusion rules applied, without each of them, and without any."""

from dataclasses import dataclass, replace

import pandas as pd

from studies.analysis.accuracy import accuracies, stack
from studies.analysis.contest import Contest, mark
from studies.analysis.contrasts import Contrast, Kind, Tests, Verdict, differences
from studies.analysis.divisions import whole
from studies.analysis.evidence import Evidence

APPLIED, IGNORED = "applied", "ignored"
UNSTATED = "unstated"


@dataclass(frozen=True)
class Exclusions:
    """The tables' `exclusions` column is applied, “without RULE” or ignored."""

    accuracy: pd.DataFrame
    differences: pd.DataFrame
    primary: dict[str, Verdict]


def _variants(evidence: Evidence, excluded: pd.DataFrame, contest: Contest) -> dict[str, Contest]:
    if excluded.empty:
        return {APPLIED: contest, IGNORED: contest}
    reasons = excluded["excluded_by"].fillna("").replace("", UNSTATED) if "excluded_by" in excluded else UNSTATED
    answers = pd.concat([evidence.answers.assign(excluded_by=""), excluded.assign(excluded_by=reasons)])
    everyone = mark(replace(evidence, answers=answers))
    by = everyone.answers["excluded_by"]
    rules = sorted({rule for listed in by.unique() for rule in listed.split()} - {UNSTATED})
    # Lifting a rule brings back the answers that no other rule excludes.
    lifted = {f"without {rule}": everyone.only(by.isin(["", rule])) for rule in rules}
    return {APPLIED: contest, **lifted, IGNORED: everyone}


def exclusions(evidence: Evidence, contest: Contest, tests: Tests) -> Exclusions:
    if evidence.excluded is None:
        return Exclusions(pd.DataFrame(), pd.DataFrame(), {})
    shown: list[Contrast] = [
        each for each in tests.contrasts if each.kind == Kind.PEOPLE_MODEL or each == tests.primary
    ]
    accuracy, difference, primary = [], [], {}
    for name, variant in _variants(evidence, evidence.excluded, contest).items():
        division = replace(whole(variant), keys=pd.DataFrame({"exclusions": [name]}))
        accuracy.append(accuracies(variant, division))
        difference.append(differences(variant, shown, division))
        if tests.primary:
            primary[name] = tests.judge(tests.primary, tests.primary.estimate(variant))
    return Exclusions(_by_entry(accuracy), _by_entry(difference), primary)


def _by_entry(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Each contestant's or contrast's variants together. Every table lists them in the same order."""
    return pd.concat(tables).sort_index(kind="stable", ignore_index=True) if len(stack(tables)) else pd.DataFrame()
