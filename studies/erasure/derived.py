"""Remove what scoring derived from some photos. Call it while their rows still exist."""

from django.db.models import QuerySet

from studies.models import Chunk, FaceCount, Feature, FittedModel, ModelFile, Photo, Team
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
