"""trials.csv: every trial of every sitting of a study."""

import numpy as np
import pandas as pd
from django.db.models import F, Q, QuerySet

from studies.analysis.contest import Entry, Shown, pair_key, ranks_higher
from studies.analysis.results import Results
from studies.design.bins import gap
from studies.lifecycle.primary import condition_names
from studies.models import Answer, Pair, Study

MEASURES = ["response_ms", "away_ms", "shown_px", "input"]
# These follow the released columns, whose order stays.
LATER_MEASURES = ["exposed_ms", "server_ms", "doubt"]
LATER_FACTS = ["excluded_by", "motion", "condition"]


def frame(rows: QuerySet, *fields: str, **renamed: str) -> pd.DataFrame:
    values = rows.order_by("pk").values_list("pk", *fields, *renamed.values())
    return pd.DataFrame(list(values), columns=["pk", *fields, *renamed]).set_index("pk")


def about(question: str) -> str:
    return f"about: {question}"


def read_sittings(study: Study, questions: list[str]) -> pd.DataFrame:
    rows = frame(
        study.sittings.all(), "participant", "flags", "excluded_by", "motion", "device", "about_you",
        status="state", block="seat__block", condition="seat__condition",
    )  # fmt: skip
    columns = {
        "worker": [f"w{number + 1:04}" for number in pd.factorize(rows["participant"])[0]],
        "sitting": range(1, len(rows) + 1),
        "status": rows["status"],
        "flags": rows["flags"].map(" ".join),
        "device": rows["device"],
        "block": rows["block"],
    }
    for question in questions:
        # A person is asked once, in one of their sittings.
        given = pd.Series([replies.get(question) or None for replies in rows["about_you"]], rows.index, object)
        columns[about(question)] = given.groupby(rows["participant"]).transform("first")
    columns |= {
        "excluded_by": rows["excluded_by"].map(" ".join),
        "motion": rows["motion"],
        "condition": rows["condition"].map(dict(enumerate(condition_names(study)))),
    }
    return pd.DataFrame(columns, rows.index)


def read_trials(study: Study, sittings: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """A row for each answer, and one for each sitting that has none. Read `sittings` first: a winner's are all in."""
    given = Answer.objects.filter(Q(trial__pair__isnull=False) | ~Q(trial__catch_answer=""), sitting__study=study)
    answers = frame(
        given.annotate(server_ms=F("received_ms") - F("served_ms")), "sitting_id", "choice", *MEASURES, *LATER_MEASURES,
        position="trial__position", a_on_left="trial__a_on_left", pair_id="trial__pair_id", catch="trial__catch_answer",
    ).sort_values(["sitting_id", "position"], ignore_index=True)  # fmt: skip
    pair, a_on_left = pairs.reindex(answers["pair_id"]).reset_index(drop=True), answers["a_on_left"].astype(bool)
    is_catch = answers["catch"] != ""
    shapes = is_catch & (pair["kind"] != Pair.Kind.CATCH)
    pair = pair.mask(shapes, axis=0)
    trials = pair[["kind", "pair", "category", "bin_low", "bin_high"]].copy()
    trials["kind"] = trials["kind"].astype(object).mask(is_catch, Pair.Kind.CATCH.value)
    trials.insert(0, "order", answers["position"] + 1)
    for field, suffix in {"item": "", "person": "_person", "value": "_value"}.items():
        trials[f"left{suffix}"] = pair[f"{field}_a"].where(a_on_left, pair[f"{field}_b"])
        trials[f"right{suffix}"] = pair[f"{field}_b"].where(a_on_left, pair[f"{field}_a"])
    trials["gap"] = gap(trials["left_value"], trials["right_value"])
    higher_side = (trials["left_value"] > trials["right_value"]).map({True: "left", False: "right"})
    trials["higher_side"] = higher_side.where(trials["gap"] > 0).astype(object).mask(shapes, answers["catch"])
    choice = trials["choice"] = answers["choice"]
    chosen = np.select([choice == "left", choice == "right"], [trials["left"], trials["right"]], "")
    trials["chosen"] = pd.Series(chosen, dtype=str).fillna("")
    scored = trials["higher_side"].notna() & choice.isin(["left", "right"])
    trials["correct"] = (choice == trials["higher_side"]).astype(float).where(scored)
    trials[MEASURES + LATER_MEASURES] = answers[MEASURES + LATER_MEASURES]
    joined = sittings.join(trials.set_axis(answers["sitting_id"].astype(int))).reset_index(drop=True)
    return joined[[*joined.columns.drop(LATER_FACTS), *LATER_FACTS]]


def with_model(trials: pd.DataFrame, results: Results) -> pd.DataFrame:
    """Add the primary model's score on each trial's pair, in its condition."""
    evidence, contest = results.evidence, results.contest
    if not evidence.models:
        return trials
    shown, model = Shown.of(trials, evidence.items), evidence.models[0]
    keys = pd.Index(pair_key(contest.pairs["higher"].to_numpy(), contest.pairs["lower"].to_numpy(), evidence.items))
    correct = np.full(len(trials), np.nan)
    for condition in evidence.conditions:
        if model in evidence.answering_models:
            scores = contest.marks(Entry(model, condition)).by_pair(len(keys))
            scores = np.append(scores, np.nan)[keys.get_indexer(shown.key)]
        else:
            predicted = np.append(evidence.predicted(condition)[model], np.nan)
            picks_left = ranks_higher(predicted[shown.left], predicted[shown.right])
            scores = np.where(trials["higher_side"] == "left", picks_left, 1 - picks_left)
        correct = np.where((trials["condition"] == condition) & trials["higher_side"].notna(), scores, correct)
    trials = trials.copy(deep=False)
    trials.insert(trials.columns.get_loc("correct") + 1, "model_correct", correct)
    return trials
