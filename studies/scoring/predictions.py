"""The last step of scoring: from cached features, trained folds or a brought file, to Prediction rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from django.db import transaction

from inference import head, recipes
from inference.fitted import Fitted, marks
from inference.trainable import TRAINABLE
from studies.errors import Refusal
from studies.models import Chunk, Contestant, FittedModel, ModelFile, Prediction
from studies.scoring import allocations, brought, chunks, crops, features, files, history

LISTED = 20


@dataclass
class Result:
    predictions: pd.Series  # by row of the design, NaN where there is none
    audit: pd.Series
    provenance: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    fitted: Fitted | None = None
    unreadable: list[str] = field(default_factory=list)


def run_chunk(chunk: Chunk) -> None:
    contestant = chunk.contestant
    assert contestant
    rows = allocations.rows_of(contestant.study)
    if contestant.recipe == brought.RECIPE:
        result = _from_file(contestant, rows)
    else:
        result = _from_photos(contestant, chunk.crop, rows)
    wanted = {False: result.predictions[rows["fold"] >= 0], True: result.audit[rows["audit_fold"] >= 0]}
    predictions = [
        Prediction(contestant=contestant, photo_id=photo, for_audit=for_audit, value=value)
        for for_audit, values in wanted.items()
        for photo, value in values.dropna().items()
    ]
    with transaction.atomic():
        if not chunks.finish(chunk):
            return
        contestant.chunks.update(result={})
        Prediction.objects.bulk_create(predictions, batch_size=2000)
        if result.fitted:
            FittedModel.objects.create(contestant=contestant, data=result.fitted.dump())
        history.note_scored(contestant)
        Contestant.objects.filter(pk=contestant.pk).move(
            Contestant.State.DONE, provenance=result.provenance, notes=result.notes
        )


def _from_file(contestant: Contestant, rows: pd.DataFrame) -> Result:
    file = contestant.files.get(role=ModelFile.Role.PREDICTIONS)
    with files.local_copy(file) as path:
        values = rows["item"].map(brought.read(path, contestant.csv_model, rows["item"]))
    # Left unsaid, a gap would take pairs away from every contestant.
    if missing := rows.loc[rows["paired"] & values.isna(), "item"].tolist():
        raise Refusal(_listing(f"Paired photos with no prediction in {file.name}", missing))
    provenance = {
        "recipe": contestant.recipe,
        "description": "predictions made outside Pairlab",
        "crop": contestant.crop or None,
        "saw_paired_people": None,
        "file_sha256": file.digest,
    }
    return Result(values, values, provenance)


def _from_photos(contestant: Contestant, crop: str, rows: pd.DataFrame) -> Result:
    study = contestant.study
    usable = rows[~rows["digest"].isin(crops.dropped(study.dataset, crop))]
    result = (
        _from_folds(contestant, usable) if contestant.recipe in TRAINABLE else _from_features(contestant, crop, usable)
    )
    faces = crops.status(study.dataset, crop)
    listings = {
        "Photos that cannot be decoded, and have no prediction": result.unreadable,
        f"Photos with no face found, {'dropped' if crop in crops.PARTIAL else 'used whole'}": faces.no_face,
        "Photos with several faces, cropped to the largest": faces.several,
    }
    result.notes = [_listing(title, items) for title, items in listings.items() if items]
    result.provenance = {
        "recipe": contestant.recipe,
        "crop": crop,
        **result.provenance,
        "unreadable": len(result.unreadable),
    }
    if faces.total:
        result.provenance |= {"no_face": len(faces.no_face), "several_faces": len(faces.several)}
    if len(usable) < len(rows):
        column = study.group_column or study.audit_group.strip().lower()
        result.provenance["dropped"] = crops.dropped_by_group(study.dataset, crop, column)
    result.predictions, result.audit = (values.reindex(rows.index) for values in (result.predictions, result.audit))
    return result


def _from_features(contestant: Contestant, crop: str, rows: pd.DataFrame) -> Result:
    matrix = features.read_matrix(contestant, [contestant.study.dataset], crop, rows["digest"].tolist())
    readable = rows[matrix.complete]
    vectors = matrix.rows if matrix.complete.all() else matrix.rows[matrix.complete]
    if file := contestant.files.filter(role=ModelFile.Role.FITTED).first():
        result = _apply(file, matrix.hashes, vectors, readable)
    else:
        people = pd.factorize(readable["person"], sort=True)[0]
        examples = head.Examples(vectors, readable["value"].to_numpy(), people, matrix.widths)
        result = _train(contestant, crop, matrix.hashes, examples, readable)
    backbones = " joined with ".join(backbone.description for backbone in recipes.parse(contestant.recipe))
    description = f"features from {backbones}, with {result.provenance['head']}"
    result.provenance = {"description": description, **result.provenance, **matrix.facts()}
    result.unreadable = rows.loc[~matrix.complete, "item"].tolist()
    return result


def _from_folds(contestant: Contestant, rows: pd.DataFrame) -> Result:
    trained = contestant.chunks.filter(kind=Chunk.Kind.TRAIN).order_by("fold").values_list("result", flat=True)
    own, audit = (list(trained.filter(for_audit=for_audit)) for for_audit in (False, True))
    predictions, audited = (
        pd.Series({photo: value for fold in folds for photo, value in fold["predictions"]}, dtype=float)
        for folds in (own, audit)
    )
    provenance = {
        **{name: features.distinct(str(fold["facts"][name]) for fold in own + audit) for name in own[0]["facts"]},
        **_split_facts(contestant, rows, [fold["training_photos"] for fold in own]),
        "head": "one linear output, trained on squared error",
    }
    unreadable = rows.loc[rows.index.isin(own[0]["unreadable"]), "item"].tolist()
    return Result(predictions, audited, provenance, unreadable=unreadable)


def _split_facts(contestant: Contestant, rows: pd.DataFrame, training_photos: list[int]) -> dict[str, Any]:
    # A person, or a copy of their photo, in two folds is in the training rows of each.
    spread = [rows.groupby(column)["fold"].transform("nunique") > 1 for column in ("person", "digest")]
    folds = len(training_photos)
    return {
        "saw_paired_people": bool(((spread[0] | spread[1]) & rows["paired"]).any()),
        "split": contestant.study.split if folds == 1 else f"cross-fitted in {folds} folds",
        "seed": contestant.study.seed,
        "training_photos": ", ".join(map(str, training_photos)),
    }


def _train(contestant: Contestant, crop: str, hashes: list[str], examples: head.Examples, rows: pd.DataFrame) -> Result:
    study = contestant.study
    fit = head.cross_fit(examples, rows["fold"].to_numpy(), study.seed)
    audit = pd.Series(np.nan, rows.index)
    if (rows["audit_fold"] >= 0).any():
        audit[:] = head.cross_fit(examples, rows["audit_fold"].to_numpy(), study.seed).predictions
    provenance = {
        **_split_facts(contestant, rows, fit.training_rows),
        "head": head.DESCRIPTION,
        "svr_cost": ", ".join(f"{cost:.3g}" for cost in fit.costs),
    }
    trained_on = rows.loc[rows["fold"] < 0, "digest"] if len(fit.costs) == 1 else rows["digest"]
    fitted = Fitted(contestant.recipe, crop, study.dataset.trait, hashes, fit.head, np.sort(marks(trained_on)))
    return Result(pd.Series(fit.predictions, rows.index), audit, provenance, fitted=fitted)


def _apply(file: ModelFile, hashes: list[str], vectors: np.ndarray, rows: pd.DataFrame) -> Result:
    fitted = Fitted.load(files.read(file.stored_name))
    if fitted.weights_sha256 != hashes or len(fitted.head.weights) != vectors.shape[1]:
        raise Refusal(f"{file.name} was fitted on other backbone weights than the workers have.")
    values = pd.Series(fitted.head.predict(vectors), rows.index)
    seen = rows.loc[np.isin(marks(rows["digest"]), fitted.trained_on), "person"]
    provenance = {
        # Other photos of the same people cannot be recognised, so the answer is yes or unknown.
        "saw_paired_people": bool(rows.loc[rows["paired"], "person"].isin(seen).any()) or None,
        "head": "a linear epsilon-SVR fitted in another study",
        "file_sha256": file.digest,
    }
    return Result(values, values, provenance)


def _listing(title: str, items: list[str]) -> str:
    return f"{title} ({len(items):,}): {', '.join(items[:LISTED])}{', …' if len(items) > LISTED else '.'}"
