"""Pictures that are cropped or altered, made once for a dataset and shown to people and models alike."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Q, QuerySet

from inference.errors import InferenceError, UnreadablePhoto
from inference.pictures import Effects, decode
from studies.datasets.importing import delete_folder
from studies.design.conditions import Picture
from studies.errors import Refusal
from studies.models import Chunk, Contestant, Dataset, FaceCount, Study, picture_name
from studies.scoring import abilities, chunks, files

SURVEY = 24
STALLED_AFTER_SECONDS = 600
# These hide part of a face, so a whole photo cannot stand in where none is found.
PARTIAL = [Study.Crop.EYES_BARRED, Study.Crop.MID_FACE, Study.Crop.MID_FACE_LANDMARKS]


@dataclass(frozen=True)
class CropStatus:
    done: int = 0
    total: int = 0
    finished: bool = True
    error: str = ""
    no_face: list[str] = field(default_factory=list)
    several: list[str] = field(default_factory=list)
    stopped: bool = False  # Some are missing, and nothing is making them.


@transaction.atomic
def request(dataset: Dataset, crop: str, at_most: int | None = None) -> None:
    """Have the workers crop what is not cropped yet. In hash order, the first few are a fair sample."""
    if crop == Study.Crop.WHOLE:
        return
    Dataset.objects.select_for_update(no_key=True).get(pk=dataset.pk)
    _chunks(dataset, crop).exclude(state=Chunk.State.OPEN).delete()
    taken = {digest for chunk in _chunks(dataset, crop) for digest in chunk.digests}
    taken.update(dataset.face_counts.filter(crop=crop).values_list("digest", flat=True))
    wanted = sorted(set(dataset.photos.values_list("digest", flat=True)))[:at_most]
    chunks.add([d for d in wanted if d not in taken], kind=Chunk.Kind.CROP, dataset=dataset, crop=crop)
    chunks.wake()


def request_survey(dataset: Dataset) -> None:
    if "dlib" not in abilities.lacking_everywhere():
        request(dataset, Study.Crop.FACE, at_most=SURVEY)


def face_share(dataset: Dataset) -> float | None:
    """The median share of a photo's area that its face takes, once a survey has found any."""
    shares = dataset.face_counts.filter(share__gt=0).values_list("share", flat=True)[:SURVEY]
    return float(np.median(np.array(shares))) if shares else None


def status(dataset: Dataset, crop: str) -> CropStatus:
    if crop == Study.Crop.WHOLE:
        return CropStatus()
    counts = dataset.face_counts.filter(crop=crop)
    done, total = counts.count(), dataset.photos.values("digest").distinct().count()
    failed = _chunks(dataset, crop).filter(state=Chunk.State.FAILED).first()
    unusual = counts.filter(Q(faces=0) | Q(faces__gt=1))
    faces = dict(unusual.values_list("digest", "faces"))
    listed = sorted(dataset.photos.filter(digest__in=unusual.values("digest")).values_list("item", "digest"))
    no_face = [item for item, digest in listed if faces.get(digest) == 0]
    several = [item for item, digest in listed if faces.get(digest)]
    stopped = done < total and not _chunks(dataset, crop).filter(state=Chunk.State.OPEN).exists()
    error = failed.error if failed else abilities.shortfall(_chunks(dataset, crop))
    return CropStatus(done, total, done >= total, error, no_face, several, stopped)


def shown_in(study: Study) -> list[str]:
    return list(dict.fromkeys(condition.picture for condition in study.all_conditions))


def request_all(study: Study) -> None:
    """Have every condition's pictures made."""
    for picture in shown_in(study):
        request(study.dataset, picture)


def status_of_all(study: Study) -> CropStatus:
    return _status_of(study.dataset, shown_in(study))


def _status_of(dataset: Dataset, pictures: Iterable[str]) -> CropStatus:
    """In photos, however many pictures there are of each."""
    parts = [status(dataset, picture) for picture in dict.fromkeys(pictures) if picture != Study.Crop.WHOLE]
    if not parts:
        return CropStatus()
    return CropStatus(
        done=sum(min(part.done, part.total) for part in parts) // len(parts),
        total=parts[0].total,
        finished=all(part.finished for part in parts),
        error=next((part.error for part in parts if part.error), ""),
        no_face=sorted({item for part in parts for item in part.no_face}),
        several=sorted({item for part in parts for item in part.several}),
        stopped=any(part.stopped for part in parts),
    )


def wait_for_all(study: Study) -> None:
    """Ask for every condition's pictures, and wait while they are being made."""
    request_all(study)
    done, moved_at = -1, time.monotonic()
    while not (cropping := status_of_all(study)).finished:
        if cropping.error:
            raise Refusal(cropping.error)
        if cropping.done != done:
            done, moved_at = cropping.done, time.monotonic()
        elif time.monotonic() - moved_at > STALLED_AFTER_SECONDS:
            raise Refusal("Cropping has stalled. Check that a scoring worker is running, then try again.")
        time.sleep(1)


def require(dataset: Dataset, pictures: Iterable[str]) -> CropStatus:
    cropping = _status_of(dataset, pictures)
    if cropping.stopped or (cropping.error and not cropping.finished):
        raise Refusal(cropping.error or "Making the pictures has stopped. Start it again on the Pairs tab.")
    if not cropping.finished:
        raise Refusal(f"The pictures are still being made ({cropping.done:,} of {cropping.total:,}).")
    return cropping


def require_all(study: Study) -> None:
    require(study.dataset, shown_in(study))


def ready_for(contestant: Contestant) -> bool:
    """Whether every picture that it sees is made. It refuses if nothing is making the rest."""
    dataset, pictures = contestant.study.dataset, [] if contestant.is_brought else contestant.pictures
    if dataset.chunks.filter(kind=Chunk.Kind.CROP, crop__in=pictures, state=Chunk.State.OPEN).exists():
        return False
    return require(dataset, pictures).finished


def require_possible(study: Study) -> None:
    """Refuse, with the remedy, if its crops are known to be beyond the workers. It may fetch the landmark model."""
    wanted = {each.crop for each in study.all_conditions if not status(study.dataset, each.picture).finished}
    for crop in wanted - {Study.Crop.WHOLE}:
        if "dlib" in abilities.lacking_everywhere():
            raise Refusal(f"Face crops cannot be made. {abilities.remedy('dlib')}")
        if abilities.workers_are_here():
            from inference.crops import require_model  # It needs dlib, which a server's web process lacks.

            try:
                require_model(crop)
            except InferenceError as error:
                raise Refusal(str(error)) from error


def seen(pictures: list[str]) -> dict[str, Any]:
    """For a model's provenance, from its picture in each condition."""
    return {"crop": Picture.named(pictures[0]).crop, "pictures": pictures}


def hides_part(study: Study) -> bool:
    """Whether its pairs must wait for its pictures, since a photo with no face found would have none."""
    return any(condition.crop in PARTIAL for condition in study.all_conditions)


def dropped(dataset: Dataset, picture: str) -> set[str]:
    """The digests of the photos that have no such picture."""
    if Picture.named(picture).crop not in PARTIAL:
        return set()
    return set(dataset.face_counts.filter(crop=picture).exclude(faces__gt=0).values_list("digest", flat=True))


def dropped_in(study: Study) -> set[str]:
    """Those that lack a picture in any condition."""
    return {digest for picture in shown_in(study) for digest in dropped(study.dataset, picture)}


def usable(dataset: Dataset, picture: str, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["digest"].isin(dropped(dataset, picture))]


def dropped_by_group(dataset: Dataset, crop: str, column: str) -> str:
    """Such as “3 (female 2 of 104, male 1 of 96)”, since a detector does not miss every group equally."""
    gone = dropped(dataset, crop)
    if not (gone and column):
        return f"{len(gone):,}"
    labels = [
        (digest, groups.get(column) or "unlabelled")
        for digest, groups in dataset.photos.values_list("digest", "groups")
    ]
    photos, lost = Counter(label for _, label in labels), Counter(label for digest, label in labels if digest in gone)
    return f"{len(gone):,} ({', '.join(f'{label} {lost[label]:,} of {photos[label]:,}' for label in sorted(photos))})"


def run_chunk(chunk: Chunk) -> None:
    try:
        _crop_photos(chunk)
    finally:
        # Crops must not outlive a dataset that was deleted while they were being written.
        if not Dataset.objects.filter(pk=chunk.dataset_id).exists():
            delete_folder(f"photos/{chunk.dataset_id}")


def _crop_photos(chunk: Chunk) -> None:
    wanted = Picture.named(chunk.crop)
    effects = Effects(wanted.inverted, wanted.blur, wanted.grey)
    counts = []
    for digest in chunk.digests:
        whole = files.read(picture_name(chunk.dataset_id, digest))
        count = FaceCount(dataset_id=chunk.dataset_id, crop=chunk.crop, digest=digest)
        try:
            if wanted.crop == Study.Crop.WHOLE:
                picture = effects.as_jpeg(decode(whole))
            else:
                from inference.crops import crop  # Only workers have dlib, and only crops need it.

                cropped = crop(whole, wanted.crop, effects)
                picture, count.faces, count.share = cropped.jpeg, cropped.faces, cropped.share
        except UnreadablePhoto:
            picture = b"" if wanted.crop in PARTIAL else whole  # Each model then lists it as unreadable.
        default_storage.save(picture_name(chunk.dataset_id, digest, chunk.crop), ContentFile(picture))
        counts.append(count)
    with transaction.atomic():
        if chunks.finish(chunk):
            FaceCount.objects.bulk_create(counts, ignore_conflicts=True)


def _chunks(dataset: Dataset, crop: str) -> QuerySet[Chunk]:
    return dataset.chunks.filter(kind=Chunk.Kind.CROP, crop=crop)
