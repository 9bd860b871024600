"""Starting, watching and stopping a study's scoring."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from django.db import transaction
from django.db.models import Sum

from inference.trainable import TRAINABLE
from studies.errors import Refusal
from studies.models import Chunk, Contestant, FittedModel, Photo, Prediction, Study
from studies.models.moves import MovingRows
from studies.scoring import allocations, brought, checkpoints, chunks, contestants, crops, features

State = Contestant.State
STAGES = {"crop": "Finding faces", "features": "Scoring photos", "train": "Training", "fit": "Fitting the model"}


@dataclass(frozen=True)
class Status:
    done: int
    total: int
    finished: bool
    error: str  # set only once nothing is running, so that a watcher can stop
    stage: str
    notes: list[str]


@transaction.atomic
def start(study: Study) -> None:
    """Score each model that is not scored, or being scored, on the study's present design."""
    contestants.require_scorable(study)
    Study.objects.select_for_update(no_key=True).get(pk=study.pk)
    rows = allocations.rows_of(study)
    if rows.empty:
        raise Refusal("Build the study's pairs before scoring it.")
    if not study.contestants.exists():
        contestants.add_contestant(study, {}, Path())
    crops.request(study.dataset, study.crop)
    fingerprint = allocations.fingerprint(study, rows)
    for contestant in study.contestants.select_for_update():
        if contestant.state in (State.SCORING, State.DONE) and contestant.scored_for == fingerprint:
            continue
        _plan(contestant, rows, fingerprint)
    chunks.wake()


@transaction.atomic
def refit(study: Study, photo: Photo) -> list[Contestant]:
    """Fit again, and return, the models that learned from a photo whose value has been corrected."""
    rows = allocations.rows_of(study)
    if photo.pk not in rows.index or not allocations.is_learned_from(rows, photo.pk):
        return []
    begun = study.contestants.filter(state__in=[State.SCORING, State.DONE]).select_for_update()
    learners = [contestant for contestant in begun if contestants.learns_here(contestant)]
    for contestant in learners:
        _plan(contestant, rows, allocations.fingerprint(study, rows))
    chunks.wake()
    return learners


def status(study: Study) -> Status:
    entered = list(study.contestants.all())
    own = Chunk.objects.filter(contestant__study=study)
    cropping = study.dataset.chunks.filter(kind=Chunk.Kind.CROP, crop__in=own.values("crop"))
    work = own | cropping
    # A fit chunk's size is all that its model has to score, cached photos included.
    total = (own.filter(kind=Chunk.Kind.FIT) | cropping).aggregate(total=Sum("size", default=0))["total"]
    left = chunks.photos_left(work.exclude(kind=Chunk.Kind.FIT))
    finished = bool(entered) and all(contestant.state == State.DONE for contestant in entered)
    errors = [f"{c.name}: {c.error}" for c in entered if c.error]
    notes = [f"{c.name}: {note}" for c in entered for note in c.notes]
    if any(contestant.state == State.SCORING for contestant in entered):
        running = work.filter(Chunk.in_hand())
        errors += [f"Trying again. {error}" for error in set(running.values_list("error", flat=True)) if error]
        kind = running.values_list("kind", flat=True).first()
        return Status(total - left, total, False, "", STAGES.get(kind or "", "Waiting for a worker"), errors + notes)
    stage = "Scored" if finished else "Stopped" if errors else "Not scored yet"
    return Status(total if finished else total - left, total, finished, " ".join(errors), stage, notes)


@transaction.atomic
def cancel(study: Study) -> None:
    """Stop after the chunks in hand. Cached features stay, so `start` carries on from there."""
    study.contestants.filter(state=State.SCORING).move(State.CANCELLED, error="Scoring was cancelled.")
    unfinished = study.dataset.chunks.filter(state=Chunk.State.OPEN)
    unfinished.filter(contestant__study=study).update(state=Chunk.State.FAILED)
    # Crops belong to the dataset: they go on while any study shows them, or any other model waits for them.
    shown = {condition.picture for each in study.dataset.studies.all() for condition in each.all_conditions}
    awaited = set(unfinished.exclude(kind=Chunk.Kind.CROP).values_list("crop", flat=True))
    its_own = set(Chunk.objects.filter(contestant__study=study).values_list("crop", flat=True))
    unwanted = unfinished.filter(crop__in=its_own - shown - awaited)
    unwanted.update(state=Chunk.State.FAILED, error="Cropping was cancelled.")


@transaction.atomic
def reset(study: Study) -> None:
    """Forget the predictions of a study whose design is about to change."""
    _clear(study.contestants.all(), State.UNSCORED, scored_for="")


def resume_stale() -> None:
    """Wake a worker for chunks whose message was lost, or whose worker has died."""
    chunks.wake()
    checkpoints.forget_ended()


def _clear(entered: MovingRows[Contestant], to: State, scored_for: str) -> None:
    entered.move(to, error="", notes=[], provenance={}, scored_for=scored_for)
    for model in (Chunk, Prediction, FittedModel):
        model.objects.filter(contestant__in=entered).delete()


def _plan(contestant: Contestant, rows: pd.DataFrame, fingerprint: str) -> None:
    _clear(Contestant.objects.filter(pk=contestant.pk), State.SCORING, scored_for=fingerprint)
    dataset, digests = contestant.study.dataset, set(rows["digest"])
    crop = Study.Crop.WHOLE if contestant.recipe == brought.RECIPE else contestant.seen_crop
    crops.request(dataset, crop)
    features.request(contestant, digests, dataset, crop, contestant=contestant)
    fields = {"contestant": contestant, "dataset": dataset, "crop": crop}
    sizes = []
    if contestant.recipe in TRAINABLE:
        for for_audit, folds in (False, rows["fold"]), (True, rows["audit_fold"]):
            for fold in sorted(set(folds[folds >= 0])):
                sizes.append(int((folds != fold).sum()) * contestants.epochs_of(contestant))
                Chunk.objects.create(kind=Chunk.Kind.TRAIN, fold=fold, for_audit=for_audit, size=sizes[-1], **fields)
    size = sum(sizes) or len(digests) * max(1, len(features.parts_of(contestant)))
    Chunk.objects.create(kind=Chunk.Kind.FIT, size=size, **fields)
