"""The report's tables as numbers, for CSV, XLSX and Python. None names a photo or a participant."""

import pandas as pd

from studies.analysis.contrasts import Kind
from studies.analysis.results import Results
from studies.reports.context import Context, exported

# The verdict on a model, from how people stand against it.
MODEL_VERDICTS = {"higher": "worse", "lower": "better"}
VERDICT_FIGURES = ["difference", "level", "ci_low", "ci_high", "equivalence_low", "equivalence_high", "margin"]


def _verdicts(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "model": each.contrast.second,
            "primary": each.primary,
            "verdict": MODEL_VERDICTS.get(each.outcome, each.outcome),
        }
        | {name: getattr(each, name) for name in VERDICT_FIGURES}
        | {"condition": each.contrast.condition}
        for each in results.verdicts
        if each.contrast.kind == Kind.PEOPLE_MODEL
    )


def people_minus_models(contrasts: pd.DataFrame, keys: list[str], *more: str) -> pd.DataFrame:
    if contrasts.empty:
        return pd.DataFrame()
    rows = contrasts[contrasts["kind"] == Kind.PEOPLE_MODEL].rename(columns={"second": "model"})
    figures = ["pairs", "answers", "difference", "ci_low", "ci_high", "p", *more]
    return rows[["model", *keys, *figures, "condition"]].reset_index(drop=True)


def difference_by_bin(results: Results) -> pd.DataFrame:
    contrasts = results.contrasts
    binned = contrasts.assign(p_holm=contrasts["p_corrected"].where(contrasts["bin_low"].notna()))
    return people_minus_models(binned, ["category", "bin_low", "bin_high"], "p_holm")


def flow(results: Results, context: Context) -> pd.DataFrame:
    contest = results.contest
    steps = context.flow | {f"Answers left out: {why}": count for why, count in contest.left_out.items() if count}
    steps["Answers in the main figure"] = len(contest.answers)
    if len(contest.conditions) > 1:
        for name, answers in contest.people.items():
            steps |= {f"Participants in “{name}”": answers["worker"].nunique(), f"Answers in “{name}”": len(answers)}
    return pd.DataFrame({"step": list(steps), "count": list(steps.values())})


def data_tables(results: Results, context: Context) -> dict[str, pd.DataFrame]:
    """By file name. All but the first two are left out where they are empty."""
    band, exclusions = ["low", "high", "median", "mean_gap"], results.exclusions
    always = {"accuracy_by_bin": results.accuracy, "contrasts": results.contrasts}
    others = {
        "verdicts": _verdicts(results),
        "difference_by_bin": difference_by_bin(results),
        "accuracy_by_mean_value": results.by_mean.accuracy,
        "difference_by_mean_value": people_minus_models(results.by_mean.differences, band),
        "accuracy_by_ratio": results.by_ratio.accuracy,
        "difference_by_ratio": people_minus_models(results.by_ratio.differences, band),
        "accuracy_by_exclusions": exclusions.accuracy,
        "difference_by_exclusions": people_minus_models(exclusions.differences, ["exclusions"]),
        "primary_by_exclusions": pd.DataFrame(
            {"exclusions": variant, "pairs": each.pairs, "verdict": each.outcome}
            | {name: getattr(each, name) for name in ("difference", "ci_low", "ci_high")}
            for variant, each in exclusions.primary.items()
        ),
        "model_behaviour": results.model_behaviour,
        "regression": results.regression,
        "perception": results.perception.summary,
        "curves": results.curves,
        "crowd": results.crowd,
        "crowd_size": results.crowd_sizes,
        "shared_errors": results.shared_errors,
        "response_times": results.response_times,
        "audit": results.audit,
        "distribution": results.distribution,
        "balance": results.balance,
        "flow": flow(results, context),
    }
    tables = always | {name: table for name, table in others.items() if len(table)}
    return {name: exported(table.round(12), results.evidence) for name, table in tables.items()}
