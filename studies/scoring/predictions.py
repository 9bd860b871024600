"""The last step of scoring: from cached features, trained folds or a brought table, to a model's rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from django.db import transaction

from inference import head, recipes
from inference.fitted import Fitted, marks
from inference.registry import trainable
from studies.design.conditions import Picture
from studies.errors import Refusal
from studies.models import Chunk, Contestant, FittedModel, ModelAnswer, ModelFile, Prediction
from studies.scoring import allocations, brought, chunks, crops, features, files, history
from studies.scoring.notes import listing

FOLDS = {False: "fold", True: "audit_fold"}  # by whether the predictions are for the audit
Scores = dict[bool, pd.Series]  # by the same, each with a value for some photos


@dataclass
class Result:
    provenance: dict[str, Any]
    scores: list[Scores] = field(default_factory=list)  # for each condition
    answers: list[ModelAnswer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fitted: Fitted | None = None
    unreadable: set[str] = field(default_factory=set)


def run_chunk(chunk: Chunk) -> None:
    contestant = chunk.contestant
    assert contestant
    rows = allocations.rows_of(contestant.study)
    result = _from_table(contestant, rows) if contestant.is_brought else _from_photos(contestant, rows)
    predictions = [
        Prediction(contestant=contestant, photo_id=photo, condition=condition, for_audit=for_audit, value=value)
        for condition, scores in enumerate(result.scores)
        for for_audit, values in scores.items()
        for photo, value in values.reindex(rows.index[rows[FOLDS[for_audit]] >= 0]).dropna().items()
    ]
    with transaction.atomic():
        if not chunks.finish(chunk):
            return
        contestant.chunks.update(result={})
        Prediction.objects.bulk_create(predictions, batch_size=2000)
        ModelAnswer.objects.bulk_create(result.answers, batch_size=2000)
        if result.fitted:
            FittedModel.objects.create(contestant=contestant, data=result.fitted.dump())
        history.note_scored(contestant)
        contestant.move(Contestant.State.DONE, provenance=result.provenance, notes=result.notes)


def _from_table(contestant: Contestant, rows: pd.DataFrame) -> Result:
    file, parts = brought.rows_of(contestant)
    result = Result(
        {
            "recipe": contestant.recipe,
            "description": f"{file.role} made outside Pairlab",
            **(crops.seen(contestant.pictures) if contestant.crop else {"crop": None, "pictures": None}),
            "saw_paired_people": None,
            "file_sha256": file.digest,
        }
    )
    if contestant.answers_pairs:
        result.answers = brought.answers_of(contestant, parts, file.name)
        return result
    for part in parts:
        values = rows["item"].map(part.set_index("item")["prediction"])
        # Left unsaid, a gap would take pairs away from every contestant.
        if missing := rows.loc[rows["paired"] & values.isna(), "item"].tolist():
            raise Refusal(listing(f"Paired photos with no prediction in {file.name}", missing))
        result.scores.append(dict.fromkeys(FOLDS, values))
    if len(parts) > 1 and not parts[0]["condition"].any():
        result.notes.append("Its table names no condition, so the same predictions stand in each.")
    return result


def _from_photos(contestant: Contestant, rows: pd.DataFrame) -> Result:
    study, pictures = contestant.study, contestant.pictures
    faces = crops.require(study.dataset, pictures)
    result = _from_folds(contestant, rows) if trainable(contestant.recipe) else _from_features(contestant, rows)
    partial = [picture for picture in pictures if Picture.named(picture).crop in crops.PARTIAL]
    listings = {
        "Photos that cannot be decoded, and have no prediction": sorted(result.unreadable),
        f"Photos with no face found, {'dropped' if partial else 'used whole'}": faces.no_face,
        "Photos with several faces, cropped to the largest": faces.several,
    }
    result.notes += [listing(title, items) for title, items in listings.items() if items]
    result.provenance = {
        "recipe": contestant.recipe,
        **crops.seen(pictures),
        **result.provenance,
        "unreadable": len(result.unreadable),
    }
    if len(pictures) > 1:
        result.provenance.setdefault("fitted_on", f"{contestant.fit_on} condition")
    if any(Picture.named(picture).crop != "whole" for picture in pictures):
        result.provenance |= {"no_face": len(faces.no_face), "several_faces": len(faces.several)}
    if partial and len(crops.usable(study.dataset, partial[0], rows)) < len(rows):
        column = study.group_column or study.audit_group.strip().lower()
        result.provenance["dropped"] = crops.dropped_by_group(study.dataset, partial[0], column)
    return result


def _from_features(contestant: Contestant, rows: pd.DataFrame) -> Result:
    """One picture at a time, so that memory holds one set of features."""
    dataset, result = contestant.study.dataset, Result({})
    file = contestant.files.filter(role=ModelFile.Role.FITTED).first()
    scores: dict[str, Scores] = {}
    fits: dict[bool, head.CrossFit] = {}
    facts = []
    for picture in dict.fromkeys(contestant.pictures):
        usable = crops.usable(dataset, picture, rows)
        matrix = features.read_matrix(contestant, [dataset], picture, usable["digest"].tolist())
        readable = usable[matrix.complete]
        vectors = matrix.rows if matrix.complete.all() else matrix.rows[matrix.complete]
        result.unreadable.update(usable.loc[~matrix.complete, "item"])
        if file:
            scores[picture], result.provenance = _apply(file, matrix.hashes, vectors, readable)
        else:
            if picture in contestant.fitted_pictures:
                fits = _fit(contestant, matrix, vectors, readable)
                _describe_fit(result, contestant, picture, matrix.hashes, fits, readable)
            scores[picture] = {
                for_audit: pd.Series(fit.predict(vectors, readable[FOLDS[for_audit]].to_numpy()), readable.index)
                for for_audit, fit in fits.items()
            }
        facts.append(matrix.facts())
    backbones = " joined with ".join(backbone.description for backbone in recipes.parse(contestant.recipe))
    description = f"features from {backbones}, with {result.provenance['head']}"
    result.provenance = {"description": description, **result.provenance, **_merged(facts)}
    if file and len(contestant.pictures) > 1:
        result.provenance["fitted_on"] = "another study"
    result.scores = [scores[picture] for picture in contestant.pictures]
    return result


def _fit(
    contestant: Contestant, matrix: features.Matrix, vectors: np.ndarray, rows: pd.DataFrame
) -> dict[bool, head.CrossFit]:
    people = pd.factorize(rows["person"], sort=True)[0]
    examples = head.Examples(vectors, rows["value"].to_numpy(), people, matrix.widths)
    return {
        for_audit: head.cross_fit(examples, rows[column].to_numpy(), contestant.study.seed)
        for for_audit, column in FOLDS.items()
        if not for_audit or (rows[column] >= 0).any()
    }


def _describe_fit(
    result: Result,
    contestant: Contestant,
    picture: str,
    hashes: list[str],
    fits: dict[bool, head.CrossFit],
    rows: pd.DataFrame,
) -> None:
    """The first picture's fit is the one that is described and exported."""
    fit, study = fits[False], contestant.study
    if not result.fitted:
        result.provenance = {
            **_split_facts(contestant, rows),
            "head": head.DESCRIPTION,
            "svr_cost": ", ".join(f"{cost:.3g}" for cost in fit.costs),
        }
        trained_on = rows.loc[rows["fold"] < 0, "digest"] if len(fit.heads) == 1 else rows["digest"]
        result.fitted = Fitted(
            contestant.recipe, picture, study.dataset.trait, hashes, fit.mean_head, np.sort(marks(trained_on))
        )
    if not all(each.converged for each in fits.values()):
        result.provenance["head"] = f"{head.DESCRIPTION}, which stopped before it had converged"
        result.notes = ["Its SVR stopped before it had converged, so it may do worse than it could."]


def _from_folds(contestant: Contestant, rows: pd.DataFrame) -> Result:
    trained = list(contestant.chunks.filter(kind=Chunk.Kind.TRAIN).order_by("pk"))
    values: dict[str, dict[bool, dict[int, float]]] = {
        picture: {False: {}, True: {}} for picture in contestant.pictures
    }
    for fold in trained:
        for picture, predicted in {fold.crop: fold.result["predictions"], **fold.result.get("others", {})}.items():
            values[picture][fold.for_audit].update(predicted)
    unreadable = rows.index.isin({photo for fold in trained for photo in fold.result["unreadable"]})
    provenance = {
        **_merged([fold.result["facts"] for fold in trained]),
        **_split_facts(contestant, crops.usable(contestant.study.dataset, contestant.pictures[0], rows[~unreadable])),
        "head": "one linear output, trained on squared error",
    }
    scores = [
        {for_audit: pd.Series(by_photo, dtype=float) for for_audit, by_photo in values[picture].items()}
        for picture in contestant.pictures
    ]
    return Result(provenance, scores, unreadable=set(rows.loc[unreadable, "item"]))


def _merged(facts: list[dict[str, Any]]) -> dict[str, str]:
    return {name: features.distinct(str(each[name]) for each in facts) for name in facts[0]}


def _split_facts(contestant: Contestant, rows: pd.DataFrame) -> dict[str, Any]:
    study = contestant.study
    # A person, or a copy of their photo, in two folds is in the training rows of each.
    spread = [rows.groupby(column)["fold"].transform("nunique") > 1 for column in ("person", "digest")]
    seen = bool(((spread[0] | spread[1]) & rows["paired"]).any())
    training = [rows[rows["fold"] != fold] for fold in sorted(set(rows["fold"])) if fold >= 0]
    return {
        # With no person column, nothing tells whether two photos show one person.
        "saw_paired_people": seen if seen or study.dataset.has_people else None,
        "split": study.split if len(training) == 1 else f"cross-fitted in {len(training)} folds",
        "seed": study.seed,
        "training_photos": ", ".join(str(len(part)) for part in training),
        "trained_on": _training_size(rows, study.dataset.has_people),
    }


def _training_size(rows: pd.DataFrame, has_people: bool) -> str:
    """Of the models that judge the pairs, each counted by its share of the paired photos."""
    judged = rows.loc[rows["paired"] & (rows["fold"] >= 0), "fold"].value_counts()
    if judged.empty:
        return ""
    training = [rows[rows["fold"] != fold] for fold in judged.index]
    size = f"{np.average([len(part) for part in training], weights=judged):,.0f} photos"
    if has_people:
        size += f" of {np.average([part['person'].nunique() for part in training], weights=judged):,.0f} people"
    return size if len(training) == 1 else f"{size} in each fold, on average"


def _apply(
    file: ModelFile, hashes: list[str], vectors: np.ndarray, rows: pd.DataFrame
) -> tuple[Scores, dict[str, Any]]:
    fitted = Fitted.load(files.read(file.stored_name))
    if fitted.weights_sha256 != hashes or len(fitted.head.weights) != vectors.shape[1]:
        raise Refusal(f"{file.name} was fitted on other backbone weights than the workers have.")
    values = pd.Series(fitted.head.predict(vectors), rows.index)
    seen = rows.loc[np.isin(marks(rows["digest"]), fitted.trained_on), "person"]
    provenance = {
        # Other photos of the same people cannot be recognised, so the answer is yes or unknown.
        "saw_paired_people": bool(rows.loc[rows["paired"], "person"].isin(seen).any()) or None,
        "head": "a linear epsilon-SVR fitted in another study",
        "trained_on": f"{len(fitted.trained_on):,} photos in another study",
        "file_sha256": file.digest,
    }
    return dict.fromkeys(FOLDS, values), provenance
