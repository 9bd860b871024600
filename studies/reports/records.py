"""A study's rows as the evidence of its report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from studies.analysis.contrasts import NO_PRIMARY, choose
from studies.analysis.evidence import AuditEvidence, Evidence
from studies.analysis.frames import MODEL_ANSWERS, PREDICTIONS
from studies.datasets.cells import labels
from studies.design.bins import Bins
from studies.design.pairs import COLUMNS
from studies.errors import Refusal
from studies.lifecycle.primary import condition_names, contrasts_among, grouping_question, primary_contrast
from studies.models import Contestant, ModelAnswer, Pair, Sitting, Study
from studies.reports.trials import about, frame, read_sittings, read_trials


@dataclass(frozen=True)
class Records:
    evidence: Evidence
    pairs: pd.DataFrame  # the scored ones, as pairs.csv has them
    unscored: pd.DataFrame  # practice and catch pairs: kind, and each side's item, person and value
    sittings: pd.DataFrame
    trials: pd.DataFrame
    entered: list[Contestant]
    left_out: list[Contestant]
    unmet: list[str]  # why the planned analysis cannot be given


def _photos(study: Study) -> pd.DataFrame:
    photos = frame(study.dataset.photos.all(), "item", "person", "value", "groups")
    # The split is the study's own, which need not be the table's.
    trained = photos.index.isin(study.allocations.filter(fold__lt=0).values_list("photo_id", flat=True))
    return photos.assign(split=np.where(trained, "train", "test") if trained.any() else "")


def _pairs(study: Study, photos: pd.DataFrame) -> pd.DataFrame:
    pairs = frame(study.pairs.all(), "kind", "category", "bin_low", "bin_high", "photo_a", "photo_b", pair="number")
    sides = {
        f"{field}_{side}": pairs[f"photo_{side}"].map(photos[field])
        for field in ("item", "value", "person")
        for side in "ab"
    }
    return pairs.assign(**sides).astype({"bin_low": float, "bin_high": float, "value_a": float, "value_b": float})


def _predictions(model: Contestant, photos: pd.DataFrame, *, for_audit: bool) -> pd.DataFrame:
    rows = frame(model.predictions.filter(for_audit=for_audit), "photo", "condition", prediction="value")
    rows = rows.sort_values(["condition", "photo"])
    names = dict(enumerate(condition_names(model.study)))
    return rows.assign(item=rows["photo"].map(photos["item"]), model=model.name, condition=rows["condition"].map(names))


def _model_answers(model: Contestant, pairs: pd.DataFrame) -> pd.DataFrame:
    asked = model.answers.filter(pair__kind__in=[Pair.Kind.SCORED, Pair.Kind.AUDIT])
    rows = frame(asked, "pair", "condition", "a_on_left", "choice").sort_values(["condition", "pair", "a_on_left"])
    a, b = (rows["pair"].map(pairs[side]) for side in ("item_a", "item_b"))
    left, right = a.where(rows["a_on_left"].astype(bool), b), b.where(rows["a_on_left"].astype(bool), a)
    choice, names = rows["choice"], dict(enumerate(condition_names(model.study)))
    replies = {
        "model": model.name,
        "left": left,
        "right": right,
        "chosen": left.where(choice == ModelAnswer.Choice.LEFT, right.where(choice == ModelAnswer.Choice.RIGHT, "")),
        "unreadable": choice == ModelAnswer.Choice.UNREADABLE,
        "condition": rows["condition"].map(names),
    }
    # An audit's pair may be a scored pair too.
    return pd.DataFrame(replies).drop_duplicates(["left", "right", "condition"])


def _covered(given: pd.DataFrame, scored: pd.DataFrame, conditions: tuple[str, ...]) -> np.ndarray:
    """For each condition and scored pair, whether these predictions or answers of one model reach it."""
    covered = []
    for condition in conditions:
        rows = given[given["condition"] == condition]
        if "item" in rows:
            covered.append(scored["item_a"].isin(rows["item"]) & scored["item_b"].isin(rows["item"]))
        else:
            asked = set(map(frozenset, rows[["left", "right"]].to_numpy()))
            covered.append([frozenset(pair) in asked for pair in scored[["item_a", "item_b"]].to_numpy()])
    return np.array(covered, bool)


def _entering(study: Study, photos: pd.DataFrame, pairs: pd.DataFrame) -> dict[Contestant, pd.DataFrame]:
    """The models that can stand in the report, each with its predictions or its answers."""
    models = list(study.contestants.order_by("-primary", "pk"))
    scored, conditions = pairs[pairs["kind"] == Pair.Kind.SCORED], condition_names(study)
    given = {
        model: _model_answers(model, pairs) if model.answers_pairs else _predictions(model, photos, for_audit=False)
        for model in models
        # Until the primary model is scored, no other may take its place.
        if model.state == models[0].state == Contestant.State.DONE
    }
    covered = {model: _covered(rows, scored, conditions) for model, rows in given.items()}
    usable = [model for model in given if covered[model].any(axis=1).all()]
    if models[:1] != usable[:1]:
        return {}
    # A late model with gaps would take pairs away from the comparison that was fixed at launch.
    fixed = [model for model in usable if not model.exploratory and (model.primary or not model.answers_pairs)]
    needed = np.all([covered[model] for model in fixed], axis=0)
    return {model: given[model] for model in usable if model.answers_pairs or (covered[model] | ~needed).all()}


def _primary(study: Study, models: list[str], groups: list[str]) -> tuple[str, list[str]]:
    """The planned contrast as the evidence names it or, if it cannot be given, none and the reason."""
    try:
        planned = primary_contrast(study)
    except Refusal as refusal:
        return NO_PRIMARY, [f"No contrast is primary. {refusal}"]
    available = contrasts_among(study, models, groups)
    if not planned:
        return NO_PRIMARY if available else "", []
    try:
        return "" if choose(available, str(planned)) == available[0] else str(planned), []
    except Refusal:
        return NO_PRIMARY, [
            f"The primary contrast, {planned.in_words()}, cannot be given yet, and no other takes its place."
        ]


def read_study(study: Study, questions: list[str]) -> Records:
    """`questions` are those that participants were asked about themselves."""
    photos = _photos(study)
    pairs = _pairs(study, photos)
    scored, matched = (pairs[pairs["kind"] == kind] for kind in (Pair.Kind.SCORED, Pair.Kind.AUDIT))
    sittings = read_sittings(study, questions)
    trials, given = read_trials(study, sittings, pairs), _entering(study, photos, pairs)
    try:
        question = grouping_question(study)
    except Refusal:
        question = ""  # The report says why, with the primary contrast.

    def answers(status: str, kind: str, *more: str) -> pd.DataFrame:
        rows = trials[trials["status"].isin([status]) & trials["kind"].isin([kind]) & ~trials["chosen"].isin([""])]
        groups = {"participant_group": labels(rows[about(question)].fillna(""))} if question in questions else {}
        return rows[["worker", "left", "right", "chosen", "response_ms", "condition", *more]].assign(**groups)

    def stacked(frames: list[pd.DataFrame], otherwise: pd.DataFrame) -> pd.DataFrame:
        return pd.concat(frames, ignore_index=True) if frames else otherwise

    predicting = [model for model in given if not model.answers_pairs]
    audit = None
    if len(matched):
        crossed = [rows for model in predicting if len(rows := _predictions(model, photos, for_audit=True))]
        audit = AuditEvidence(
            column=study.audit_group.strip().lower(),
            pairs=matched,
            predictions=pd.concat(crossed, ignore_index=True) if crossed else None,
            answers=answers(Sitting.State.WON, Pair.Kind.AUDIT) if study.audit_people else None,
            wanted=study.audit_pairs,
        )
    items, dataset, won = photos.set_index("item"), study.dataset, answers(Sitting.State.WON, Pair.Kind.SCORED)
    groups = sorted(set(won.get("participant_group", [])) - {""})
    primary, unmet = _primary(study, [model.name for model in given], groups)
    evidence = Evidence(
        items=items,
        groups=pd.DataFrame(items["groups"].tolist(), items.index, dataset.group_columns).fillna(""),
        answers=won,
        bins=Bins.parse(study.bins),
        predictions=stacked([given[model] for model in predicting], PREDICTIONS.empty()),
        model_answers=stacked([given[model] for model in given if model.answers_pairs], MODEL_ANSWERS.empty()),
        conditions=condition_names(study),
        trait=dataset.trait,
        group=study.group_column,
        margin=study.margin,
        primary_model=next((model.name for model in given), ""),
        primary_contrast=primary,
        refusals=study.refusals,
        participants_by=question if "participant_group" in won else "",
        exploratory=tuple(model.name for model in given if model.exploratory),
        excluded=answers(Sitting.State.EXCLUDED, Pair.Kind.SCORED, "excluded_by"),
        audit=audit,
        has_people=dataset.has_people,
        simulated=study.simulated,
        drawn=dataset.drawn,
    )
    return Records(
        evidence=evidence,
        pairs=scored[COLUMNS],
        unscored=pairs[pairs["kind"].isin([Pair.Kind.PRACTICE, Pair.Kind.CATCH])],
        sittings=sittings,
        trials=trials,
        entered=list(given),
        left_out=[model for model in study.contestants.order_by("-primary", "pk") if model not in given],
        unmet=unmet,
    )
