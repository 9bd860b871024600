"""A study's rows as the evidence and the trial-level table of its report."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from django.db.models import QuerySet

from studies.analysis.contest import ranks_higher
from studies.analysis.evidence import AuditEvidence, Evidence
from studies.design.bins import Bins, gap
from studies.models import Answer, Contestant, Pair, Sitting, Study


def _frame(rows: QuerySet, *fields: str, **renamed: str) -> pd.DataFrame:
    values = rows.order_by("pk").values_list("pk", *fields, *renamed.values())
    return pd.DataFrame(list(values), columns=["pk", *fields, *renamed]).set_index("pk")


@dataclass(frozen=True)
class Records:
    evidence: Evidence
    pairs: pd.DataFrame  # the scored ones, as pairs.csv has them
    trials: pd.DataFrame
    entered: list[Contestant]
    left_out: list[Contestant]


def _photos(study: Study) -> pd.DataFrame:
    photos = _frame(study.dataset.photos.all(), "item", "person", "value", "groups")
    # The split is the study's own, which need not be the table's.
    trained = photos.index.isin(study.allocations.filter(fold__lt=0).values_list("photo_id", flat=True))
    return photos.assign(split=np.where(trained, "train", "test") if trained.any() else "")


def _pairs(study: Study, photos: pd.DataFrame) -> pd.DataFrame:
    pairs = _frame(study.pairs.all(), "kind", "category", "bin_low", "bin_high", "photo_a", "photo_b", pair="number")
    sides = {
        f"{field}_{side}": pairs[f"photo_{side}"].map(photos[field])
        for field in ("item", "value", "person")
        for side in "ab"
    }
    return pairs.assign(**sides).astype({"bin_low": float, "bin_high": float, "value_a": float, "value_b": float})


def _predictions(models: list[Contestant], photos: pd.DataFrame, *, for_audit: bool) -> pd.DataFrame:
    columns = {
        model.name: dict(model.predictions.filter(for_audit=for_audit).values_list("photo_id", "value"))
        for model in models
    }
    return pd.DataFrame(columns, index=photos.index, dtype=float).set_axis(photos["item"])


def _sittings(study: Study, questions: list[str]) -> pd.DataFrame:
    rows = _frame(
        study.sittings.all(), "participant", "flags", "device", "about_you", status="state", block="seat__block"
    )
    return pd.DataFrame(
        {
            "worker": [f"w{number + 1:04}" for number in pd.factorize(rows["participant"])[0]],
            "sitting": range(1, len(rows) + 1),
            "status": rows["status"],
            "flags": rows["flags"].map(" ".join),
            "device": rows["device"],
            "block": rows["block"],
        }
        | {f"about: {question}": [given.get(question) for given in rows["about_you"]] for question in questions},
        rows.index,
    )


def _trials(study: Study, pairs: pd.DataFrame, predictions: pd.DataFrame, questions: list[str]) -> pd.DataFrame:
    """A row for each answer, and one for each sitting that has none."""
    # Sittings are read first: one that has won by then has all its answers.
    sittings = _sittings(study, questions)
    measures = ["response_ms", "away_ms", "shown_px", "input"]
    answers = _frame(
        Answer.objects.filter(sitting__study=study, trial__pair__isnull=False), "sitting_id", "choice", *measures,
        position="trial__position", a_on_left="trial__a_on_left", pair_id="trial__pair_id",
    ).sort_values(["sitting_id", "position"], ignore_index=True)  # fmt: skip
    pair, a_on_left = pairs.loc[answers["pair_id"]].reset_index(drop=True), answers["a_on_left"].astype(bool)
    trials = pair[["kind", "pair", "category", "bin_low", "bin_high"]].copy()
    trials.insert(0, "order", answers["position"] + 1)
    for field, suffix in {"item": "", "person": "_person", "value": "_value"}.items():
        trials[f"left{suffix}"] = pair[f"{field}_a"].where(a_on_left, pair[f"{field}_b"])
        trials[f"right{suffix}"] = pair[f"{field}_b"].where(a_on_left, pair[f"{field}_a"])
    trials["gap"] = gap(trials["left_value"], trials["right_value"])
    unequal, higher_left = trials["gap"] > 0, trials["left_value"] > trials["right_value"]
    trials["higher_side"] = higher_left.map({True: "left", False: "right"}).where(unequal)
    choice = trials["choice"] = answers["choice"]
    trials["chosen"] = trials["left"].where(choice == "left", trials["right"].where(choice == "right", ""))
    trials["correct"] = (choice == trials["higher_side"]).astype(float).where(unequal & (trials["chosen"] != ""))
    if predictions.shape[1]:
        picks_left = ranks_higher(*(predictions.iloc[:, 0][trials[side]].to_numpy() for side in ("left", "right")))
        trials["model_correct"] = np.where(unequal, np.where(higher_left, picks_left, 1 - picks_left), np.nan)
    trials[measures] = answers[measures]
    return sittings.join(trials.set_axis(answers["sitting_id"].astype(int))).reset_index(drop=True)


def read_study(study: Study, questions: list[str]) -> Records:
    """`questions` are those that participants were asked about themselves."""
    photos = _photos(study)
    pairs = _pairs(study, photos)
    scored, matched = (pairs[pairs["kind"] == kind] for kind in (Pair.Kind.SCORED, Pair.Kind.AUDIT))

    models = list(study.contestants.order_by("-primary", "pk"))
    # Until the primary model is scored, no other may take its place.
    done = [model for model in models if model.state == models[0].state == Contestant.State.DONE]
    predictions = _predictions(done, photos, for_audit=False)
    # A late model with gaps would take pairs away from the comparison that was fixed at launch.
    needed = predictions[[model.name for model in done if not model.exploratory]].dropna()
    needed = needed.index.intersection(pd.concat([scored["item_a"], scored["item_b"]]))
    entered = [model for model in done if predictions.loc[needed, model.name].notna().all()]
    predictions = predictions[[model.name for model in entered]]
    trials = _trials(study, pairs, predictions, questions)

    def answers(status: str, kind: str) -> pd.DataFrame:
        given = trials["status"].isin([status]) & trials["kind"].isin([kind]) & ~trials["chosen"].isin([""])
        return trials.loc[given, ["worker", "left", "right", "chosen", "response_ms"]]

    audit = None
    if len(matched):
        crossed = _predictions(entered, photos, for_audit=True).dropna(axis="columns", how="all")
        audit = AuditEvidence(
            column=study.audit_group.strip().lower(),
            pairs=matched[["item_a", "item_b"]],
            predictions=crossed if crossed.shape[1] else None,
            answers=answers(Sitting.State.WON, Pair.Kind.AUDIT) if study.audit_people else None,
            wanted=study.audit_pairs,
        )
    items, dataset = photos.set_index("item"), study.dataset
    evidence = Evidence(
        items=items[["person", "value", "split"]],
        groups=pd.DataFrame(items["groups"].tolist(), items.index, dataset.group_columns).fillna(""),
        answers=answers(Sitting.State.WON, Pair.Kind.SCORED),
        predictions=predictions,
        bins=Bins.parse(study.bins),
        trait=dataset.trait,
        group=study.group_column,
        margin=study.margin,
        exploratory=tuple(model.name for model in entered if model.exploratory),
        excluded=answers(Sitting.State.EXCLUDED, Pair.Kind.SCORED),
        audit=audit,
        has_people=dataset.has_people,
        simulated=study.simulated,
        drawn=dataset.drawn,
    )
    columns = ["pair", "category", "bin_low", "bin_high", "item_a", "item_b", "value_a", "value_b"]
    return Records(evidence, scored[columns], trials, entered, [model for model in models if model not in entered])
