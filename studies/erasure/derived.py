"""Remove what scoring derived from some photos. Call it while their rows still exist."""

from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import pandas as pd
from django.db.models import QuerySet

from studies.datasets.names import Names
from studies.datasets.predictions import read_predictions
from studies.errors import Refusal
from studies.models import Chunk, Dataset, FaceCount, Feature, FittedModel, ModelFile, Photo, Team
from studies.scoring import files
from studies.scoring.fitted import learned_from


def forget_faces(team: Team, photos: QuerySet[Photo]) -> int:
    """Delete their features and the team's models that were fitted on them, and return how many models."""
    digests = set(photos.values_list("digest", flat=True))
    theirs = photos.values("digest")
    anothers = Photo.objects.filter(digest__in=theirs).exclude(dataset__team=team)
    Feature.objects.filter(digest__in=theirs.difference(anothers.values("digest"))).delete()
    FaceCount.objects.filter(dataset__team=team, digest__in=theirs).delete()
    for chunk in Chunk.objects.filter(dataset__team=team).exclude(state=Chunk.State.DONE):
        if digests.intersection(chunk.digests):
            kept = [digest for digest in chunk.digests if digest not in digests]
            # A new attempt's number takes it from any worker that holds it.
            Chunk.objects.filter(pk=chunk.pk).update(digests=kept, attempts=chunk.attempts + 1)

    deleted = 0

    for fitted in FittedModel.objects.filter(contestant__study__dataset__team=team).iterator(1):
        trained = learned_from(bytes(fitted.data), digests)
        if trained or (trained is None and photos.filter(dataset__studies__contestants=fitted.contestant_id).exists()):
            deleted += fitted.delete()[0]
    for file in ModelFile.objects.filter(contestant__study__dataset__team=team, role=ModelFile.Role.FITTED):
        if (model := file.contestant) and learned_from(files.read(file.stored_name), digests):
            # Without its file, a model that is still to be scored would be trained afresh under the same name.
            (file if model.study.launched and model.predictions.exists() else model).delete()
            deleted += 1
    return deleted


def rewrite_predictions(dataset: Dataset, items: set[str]) -> None:
    """Replace each brought file by one that holds only the predictions for the dataset's other photos."""
    names = Names("the dataset", dataset.photos.values_list("item", flat=True))
    for file in ModelFile.objects.filter(contestant__study__dataset=dataset, role=ModelFile.Role.PREDICTIONS):
        with files.local_copy(file) as path, TemporaryDirectory() as folder:
            try:
                rows = read_predictions(path, names).rows
            except Refusal:  # Earlier erasures left one of its models with no row.
                rows = pd.DataFrame(columns=["item", "prediction"])
            name = f"{PurePath(file.name).stem}.csv"
            rows[~rows["item"].isin(items)].to_csv(Path(folder, name), index=False)
            kept = files.describe(file.role, name, Path(folder))
            files.store(kept, Path(folder))
        kept.contestant = file.contestant
        kept.save()
        file.delete()
