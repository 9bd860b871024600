"""Starting, watching and stopping a study's scoring."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
from django.db import transaction
from django.db.models import Q, QuerySet, Sum

from inference.errors import InferenceError
from inference.registry import trainable
from studies.errors import Refusal
from studies.models import Chunk, Contestant, FittedModel, ModelAnswer, Photo, Prediction, Study
from studies.models.moves import MovingRows
from studies.scoring import abilities, allocations, answering, checkpoints, chunks, contestants, crops, features

State = Contestant.State
STAGES = {
    "crop": "Making pictures",
    "features": "Scoring photos",
    "train": "Training",
    "fit": "Fitting the model",
    "answer": "Asking the model",
}


@dataclass(frozen=True)
class Status:
    done: int
    total: int
    finished: bool
    error: str  # set only once nothing is running, so that a watcher can stop
    stage: str
    notes: list[str]
    unit: str = "photos"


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
    crops.request_all(study)
    fingerprint = allocations.fingerprint(study, rows)
    for contestant in study.contestants.select_for_update():
        if contestant.is_asked:
            answering.plan(contestant)
        elif contestant.state not in (State.SCORING, State.DONE) or contestant.scored_for != fingerprint:
            _plan(contestant, rows, fingerprint)
    chunks.wake()


@transaction.atomic
def catch_up(study: Study) -> None:
    """After a change to the pairs or the question, ask the models that answer pairs what they have not been asked."""
    for contestant in study.contestants.filter(
        state__in=[State.SCORING, State.DONE, State.WAITING]
    ).select_for_update():
        if contestant.is_asked:
            answering.interrupt(contestant)
            answering.plan(contestant)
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
    pictures = {picture for contestant in entered for picture in contestant.pictures}
    cropping = study.dataset.chunks.filter(kind=Chunk.Kind.CROP, crop__in=pictures)
    done, total, unit = _progress(study, own, cropping)
    finished = bool(entered) and all(contestant.state == State.DONE for contestant in entered)
    troubles = {contestant: _trouble(contestant) for contestant in entered}
    errors = [f"{contestant}: {trouble}" for contestant, trouble in troubles.items() if trouble]
    notes = [f"{c.name}: {note}" for c in entered for note in c.notes]
    if any(contestant.state == State.SCORING and not troubles[contestant] for contestant in entered):
        running = (own | cropping).filter(Chunk.in_hand())
        errors += [f"Trying again. {error}" for error in set(running.values_list("error", flat=True)) if error]
        stage = STAGES.get(running.values_list("kind", flat=True).first() or "", "Waiting for a worker")
        return Status(done, total, False, "", stage, errors + notes, unit)
    stage = "Scored" if finished else "Stopped" if errors else "Not scored yet"
    return Status(total if finished else done, total, finished, " ".join(errors), stage, notes, unit)


def _trouble(contestant: Contestant) -> str:
    """Why it has stopped, or waits for a worker that the site does not have."""
    if contestant.state != State.SCORING:
        return contestant.error
    its_crops = Q(kind=Chunk.Kind.CROP, crop__in=[] if contestant.is_brought else contestant.pictures)
    return abilities.shortfall(contestant.study.dataset.chunks.filter(Q(contestant=contestant) | its_crops))


def _progress(study: Study, own: QuerySet[Chunk], cropping: QuerySet[Chunk]) -> tuple[int, int, str]:
    """In the study's photos, however often each is worked on; or in trials, once only those are left."""
    asking, photos_work = own.filter(kind=Chunk.Kind.ANSWER), own.exclude(kind=Chunk.Kind.ANSWER)
    if asking.exists() and not photos_work.filter(state=Chunk.State.OPEN).exists():
        trials = _size(asking)
        return trials - chunks.photos_left(asking), trials, "trials"
    # A fit chunk's size is all that its model has to score, cached photos included.
    if not (work := _size(own.filter(kind=Chunk.Kind.FIT))):
        return 0, 0, "photos"
    work += _size(cropping)
    left = chunks.photos_left((photos_work | cropping).exclude(kind=Chunk.Kind.FIT))
    photos = study.allocations.count()
    return photos * (work - left) // work, photos, "photos"


def _size(work: QuerySet[Chunk]) -> int:
    return work.aggregate(total=Sum("size", default=0))["total"]


def obstacles(study: Study) -> list[str]:
    """Why a model will have no result as things stand, for the researcher to know before money is spent."""
    found = []
    for contestant in study.contestants.exclude(state=State.DONE):
        if cause := _trouble(contestant) or _out_of_reach(contestant):
            found.append(f"{contestant.name}: {cause}")
    return found


def _out_of_reach(contestant: Contestant) -> str:
    """The workers may be elsewhere, so one that has begun is believed over this machine's view of the Hub."""
    if contestant.chunks.filter(Q(state=Chunk.State.DONE) | Q(done__gt=0)).exists() or not find_spec("huggingface_hub"):
        return ""
    from inference.weights import require_within_reach

    try:
        for repository, file in contestants.downloads_of(contestant):
            require_within_reach(repository, file)
    except InferenceError as error:
        return str(error)
    return ""


@transaction.atomic
def cancel(study: Study) -> None:
    """Stop after the chunks in hand. Cached features stay, so `start` carries on from there."""
    study.contestants.filter(state=State.SCORING).move(State.CANCELLED, error="Scoring was cancelled.")
    unfinished = study.dataset.chunks.filter(state=Chunk.State.OPEN)
    unfinished.filter(contestant__study=study).update(state=Chunk.State.FAILED)
    # Crops belong to the dataset: they go on while any study shows them, or any other model waits for them.
    shown = {picture for each in study.dataset.studies.all() for picture in crops.shown_in(each)}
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
    entered.move(to, error="", notes=[], provenance={}, scored_for=scored_for, requests_left=0)
    for model in (Chunk, Prediction, ModelAnswer, FittedModel):
        model.objects.filter(contestant__in=entered).delete()


def _plan(contestant: Contestant, rows: pd.DataFrame, fingerprint: str) -> None:
    _clear(Contestant.objects.filter(pk=contestant.pk), State.SCORING, scored_for=fingerprint)
    dataset, digests = contestant.study.dataset, set(rows["digest"])
    pictures = [Study.Crop.WHOLE] if contestant.is_brought else list(dict.fromkeys(contestant.pictures))
    for picture in pictures:
        crops.request(dataset, picture)
        features.request(contestant, digests, dataset, picture, contestant=contestant)
    training = _folds_to_train(contestant, rows) if trainable(contestant.recipe) else []
    Chunk.objects.bulk_create(training)
    passes = len(pictures) * max(1, len(features.parts_of(contestant)))
    size = sum(chunk.size for chunk in training) or len(digests) * passes
    Chunk.objects.create(kind=Chunk.Kind.FIT, size=size, contestant=contestant, dataset=dataset, crop=pictures[0])


def _folds_to_train(contestant: Contestant, rows: pd.DataFrame) -> list[Chunk]:
    fields = {"kind": Chunk.Kind.TRAIN, "contestant": contestant, "dataset": contestant.study.dataset}
    epochs, training = contestants.epochs_of(contestant), []
    for picture in contestant.fitted_pictures:
        for for_audit, folds in (False, rows["fold"]), (True, rows["audit_fold"]):
            for fold in sorted(set(folds[folds >= 0])):
                size = int((folds != fold).sum()) * epochs
                training.append(Chunk(crop=picture, fold=fold, for_audit=for_audit, size=size, **fields))
    return training
