"""Every typeset table of a report."""

import pandas as pd

from studies.analysis.behaviour import MIN_ANSWERS_EACH
from studies.analysis.results import Results
from studies.design.bins import POOLED
from studies.reports.comparison_tables import comparison_tables
from studies.reports.context import Context, trait_name
from studies.reports.data_tables import flow
from studies.reports.numbers import contestant_name, hundredths, number, points, with_interval
from studies.reports.typeset import Columns, Typeset, bin_labels, conditions, counts, intervals, p_values
from studies.reports.wording import REFUSAL_RULES

MOST_ROWS_BY_GROUP = 8
MEASURES = {
    "agreement": ("Two people chose the same photo, %", "pairs"),
    "krippendorff_alpha": ("Krippendorff’s alpha", "pairs"),
    "majority_vote": ("Majority vote was right, % (secondary)", "pairs"),
    "chose_left": ("Chose the left photo, %", "answers"),
    "higher_on_left": ("Higher value was on the left, %", "answers"),
    "person_lower_quartile": ("Accuracy of a participant: lower quartile, %", "participants"),
    "person_median": ("Accuracy of a participant: median, %", "participants"),
    "person_upper_quartile": ("Accuracy of a participant: upper quartile, %", "participants"),
    "person_sd": ("SD between participants, points", "participants"),
    "person_sd_by_luck": ("SD that luck alone would give, points", "participants"),
}


def _who(table: pd.DataFrame, column: str) -> Columns:
    return {column.capitalize(): list(map(contestant_name, table[column])), **conditions(table)}


def _model_behaviour(table: pd.DataFrame, refusals: str) -> Typeset:
    return Typeset(
        "Models that answered pairs. One that looks at the photos picks the same one in both orders, and each side "
        "half the time; a coin picks the same one in half of the pairs. "
        f"A refusal or an unreadable reply {REFUSAL_RULES[refusals]}.",
        _who(table, "model"),
        {
            "Replies": counts(table["replies"]),
            "Refused": counts(table["refusals"]),
            "Unreadable": counts(table["unreadable"]),
            "Right when it chose, %": intervals(table, "accuracy_when_choosing", "accuracy_when_choosing"),
            "Same photo in both orders, %": intervals(table, "order_consistency", "order_consistency"),
            "Chose the left, %": intervals(table, "chose_left", "chose_left"),
        },
    )


def _regression(table: pd.DataFrame, trait: str) -> Typeset:
    table = table if len(table) <= MOST_ROWS_BY_GROUP else table[table["group"] == POOLED]
    return Typeset(
        f"Predicted against true {trait} on held-out photos, with 95% jackknife intervals over people. Bias is "
        "predicted minus true. A slope under 1 means that predictions are drawn towards the middle.",
        _who(table, "model") | {"Group": list(table["group"])},
        {
            "Photos": counts(table["photos"]),
            "Pearson r": intervals(table, "r", "r", hundredths),
            "Mean absolute error": intervals(table, "mae", "mae", hundredths),
            "Bias": intervals(table, "bias", "bias", lambda bias: number(bias, 2, sign="+")),
            "Slope": list(map(hundredths, table["slope"])),
        },
    )


def _perception(table: pd.DataFrame, trait: str) -> Typeset:
    notes = {"Note": ["too sparse or noisy" if sparse else "" for sparse in table["too_sparse"]]}
    return Typeset(
        f"Correlation with true {trait}, on the photos in the pairs. Choices are first put on a Bradley–Terry scale; a "
        "model that predicts has its predictions.",
        _who(table, "contestant"),
        {
            "Photos": counts(table["photos"]),
            "Pearson r": intervals(table, "r", "r", hundredths),
            "Pairs per photo": counts(table["pairs_per_photo"]),
            "Reliability": list(map(hundredths, table["reliability"])),
        }
        | (notes if table["too_sparse"].any() else {}),
    )


def _shared_errors(table: pd.DataFrame) -> Typeset:
    return Typeset(
        "Whether people and a model err on the same pairs. Consistency is kappa among pairs of like gap: 0 if their "
        "errors are unrelated. The ceiling is the same figure between one person and another.",
        _who(table, "model"),
        {
            "People where it was right, %": intervals(table, "right_accuracy", "right"),
            "Where it was wrong, %": intervals(table, "wrong_accuracy", "wrong"),
            "Consistency": intervals(table, "consistency", "consistency", hundredths),
            "Ceiling": intervals(table, "ceiling", "ceiling", hundredths),
        },
    )


def _crowd_size(table: pd.DataFrame) -> Typeset:
    return Typeset(
        "Accuracy of the majority of a crowd. Every size is on the same pairs; intervals allow for shared faces only.",
        conditions(table) | {"People voting": counts(table["size"])},
        {"Pairs": counts(table["pairs"]), "Majority right, %": intervals(table, "accuracy")},
    )


def _curves(table: pd.DataFrame, trait: str) -> Typeset:
    return Typeset(
        f"The gap in {trait} at which the fitted curve reaches 75% right. Nothing is given beyond the gaps seen. The "
        "lapse rate is the share of answers that are guesses however wide the gap.",
        _who(table, "contestant"),
        {
            "75% threshold": intervals(table, "threshold", show=hundredths),
            "Sigma": list(map(hundredths, table["sigma"])),
            "Lapse rate": list(map(hundredths, table["lapse"])),
        }
        | ({"Note": list(table["note"])} if any(table["note"]) else {}),
    )


def _crowd(table: pd.DataFrame) -> Typeset:
    rows = table.to_dict("records")
    names, units = zip(*(MEASURES[row["measure"]] for row in rows), strict=True)
    return Typeset(
        "How people answered. Agreement and votes use pairs with several answers, and a tied vote counts half; its "
        f"interval allows for shared faces only. The spread uses participants with {MIN_ANSWERS_EACH} or more answers.",
        {"Measure": list(names)},
        {
            "Value": [
                with_interval(
                    row["value"], row["ci_low"], row["ci_high"], hundredths if "alpha" in row["measure"] else points
                )
                for row in rows
            ],
            "Based on": [f"{row['count']:,} {unit}" for row, unit in zip(rows, units, strict=True)],
        },
        list(table["condition"]),
    )


def _response_times(table: pd.DataFrame, trait: str) -> Typeset:
    columns = {
        "Answers": "answers",
        "Lower quartile": "lower_quartile_ms",
        "Median": "median_ms",
        "Upper quartile": "upper_quartile_ms",
    }
    figures = {label: counts(table[name]) for label, name in columns.items()}
    return Typeset(
        "Response time in milliseconds.", {f"Gap in {trait}": bin_labels(table)}, figures, list(table["condition"])
    )


def _audit(table: pd.DataFrame, trait: str) -> Typeset:
    rows = list(table.itertuples())
    return Typeset(
        f"How often a group’s member was ranked higher than someone of nearly the same {trait}; 50% is unbiased. "
        "The verdict rests on the linked p, Holm-corrected over the groups. The binomial p is the Face-to-BMI "
        "paper’s test, two-sided: it takes the pairs as independent, and so finds bias where there is none.",
        conditions(table)
        | {"Group": [f"{row.group} against {row.against}" for row in rows], "Verdict": list(table["verdict"])},
        {
            "Ranked higher": [f"{row.ranked_higher:,g} of {row.answers:,}" for row in rows],
            "Share, %": intervals(table, "share"),
            "Effective size": counts(table["effective_size"]),
            "Linked p": p_values(table["p_holm"]),
            "Binomial p": p_values(table["p_binomial"]),
        },
        list(map(contestant_name, table["contestant"])),
    )


def _distribution(table: pd.DataFrame, trait: str) -> Typeset:
    figures = {"Mean": "mean", "SD": "sd", "Least": "min", "Median": "median", "Greatest": "max"}
    return Typeset(
        f"The distribution of {trait}.",
        {"Photos": list(table["set"])},
        {"Count": counts(table["photos"]), "People": counts(table["people"])}
        | {label: list(map(number, table[name])) for label, name in figures.items()},
    )


def _balance(table: pd.DataFrame) -> Typeset:
    mixes = [f"{row.label} against {row.against}" if pd.notna(row.label) else "" for row in table.itertuples()]
    shares = {"Photos differ, %": "differ", "That mix, %": "share", "Its first is higher, %": "label_higher"}
    return Typeset(
        "How the pairs stand on the table’s other columns.",
        {"Column": list(table["column"]), "Commonest mix": mixes},
        {label: list(map(points, table[name])) for label, name in shares.items()},
    )


def _participants(table: pd.DataFrame) -> Typeset:
    cells = table.pivot_table("count", ["question", "answer"], "condition", "sum", fill_value=0, sort=False)
    return Typeset(
        "The participants in the main figure, by their own account and their browser’s.",
        {"Answer": list(cells.index.get_level_values("answer"))},
        {condition or "Participants": counts(column) for condition, column in cells.items()},
        list(cells.index.get_level_values("question")),
    )


def _flow(table: pd.DataFrame) -> Typeset:
    return Typeset("Participant flow.", {"Step": list(table["step"])}, {"Count": counts(table["count"])})


def typeset_tables(results: Results, context: Context) -> dict[str, Typeset]:
    trait = trait_name(results.evidence)
    possible = {
        "model_behaviour": (results.model_behaviour, lambda table: _model_behaviour(table, results.evidence.refusals)),
        "regression": (results.regression, lambda table: _regression(table, trait)),
        "perception": (results.perception.summary, lambda table: _perception(table, trait)),
        "shared_errors": (results.shared_errors, _shared_errors),
        "crowd_size": (results.crowd_sizes, _crowd_size),
        "curves": (results.curves, lambda table: _curves(table, trait)),
        "crowd": (results.crowd, _crowd),
        "response_times": (results.response_times, lambda table: _response_times(table, trait)),
        "audit": (results.audit, lambda table: _audit(table, trait)),
        "distribution": (results.distribution, lambda table: _distribution(table, trait)),
        "balance": (results.balance, _balance),
        "participants": (context.participants, _participants),
        "flow": (flow(results, context), _flow),
    }
    others = {name: typeset(table) for name, (table, typeset) in possible.items() if len(table)}
    return comparison_tables(results, context) | others
