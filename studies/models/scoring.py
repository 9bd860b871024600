from dataclasses import replace
from datetime import timedelta
from pathlib import PurePath

from django.core.files.storage import default_storage
from django.db import models, transaction
from django.db.models import Q
from django.db.models.signals import post_delete
from django.dispatch import receiver

from studies.models.datasets import Dataset, Photo
from studies.models.leased import Leased
from studies.models.moves import Moving
from studies.models.pairs import Pair
from studies.models.study import Study


class Entrant(models.Model):
    """A recipe and its options, entered in a study or a benchmark."""

    name = models.CharField(max_length=100)
    recipe = models.CharField(max_length=200, default="default", help_text="“csv” for brought predictions.")
    crop = models.CharField(max_length=20, choices=Study.Crop, blank=True, help_text="Empty is the study's.")
    precision = models.CharField(max_length=10, default="auto")
    epochs = models.PositiveSmallIntegerField(null=True, help_text="Empty is the recipe's own.")
    from_scratch = models.BooleanField(default=False)
    files: "models.Manager[ModelFile]"

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name


class Contestant(Moving, Entrant):
    """A model entered in a study."""

    class State(models.TextChoices):
        UNSCORED = "unscored", "Not scored yet"
        SCORING = "scoring"
        DONE = "done", "Scored"
        FAILED = "failed"
        CANCELLED = "cancelled"
        WAITING = "waiting", "Waiting to be confirmed"

    class FitOn(models.TextChoices):
        EACH = "each", "Each condition's own pictures"
        FIRST = "first", "The first condition's pictures"

    PREDICTIONS_TABLE, ANSWERS_TABLE = "csv", "answers"  # in place of a recipe

    REACHED_FROM = {
        State.UNSCORED: list(State),  # The study's pairs were dropped.
        State.SCORING: list(State),  # The design, or a label that it learned from, may have changed.
        State.WAITING: list(State),  # It has trials to send to an endpoint, and may not yet.
        State.DONE: [State.SCORING],
        State.FAILED: [State.SCORING],
        State.CANCELLED: [State.SCORING],
    }

    study = models.ForeignKey(Study, models.CASCADE, related_name="contestants")
    csv_model = models.TextField(blank=True, help_text="Which model to take from a file that has several.")
    fit_on = models.CharField(max_length=5, choices=FitOn, default=FitOn.EACH)
    primary = models.BooleanField(default=False)
    exploratory = models.BooleanField(default=False, editable=False)

    state = models.CharField(max_length=10, choices=State, default=State.UNSCORED, editable=False)
    error = models.TextField(blank=True, editable=False)
    notes = models.JSONField(default=list, editable=False, help_text="Sentences that name photos.")
    scored_for = models.CharField(max_length=64, blank=True, editable=False, help_text="The design's hash.")
    provenance = models.JSONField(default=dict, editable=False)
    prompt = models.TextField(blank=True, editable=False, help_text="What it is asked after the two pictures.")
    requests_left = models.PositiveIntegerField(default=0, editable=False, help_text="Of those that were confirmed.")
    requests_sent = models.PositiveIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["study", "name"], name="one_contestant_per_name"),
            models.UniqueConstraint(fields=["study"], condition=Q(primary=True), name="one_primary_model"),
        ]

    @property
    def is_brought(self) -> bool:
        return self.recipe in (self.PREDICTIONS_TABLE, self.ANSWERS_TABLE)

    @property
    def at_endpoint(self) -> bool:
        return self.recipe.startswith("api:")

    @property
    def is_asked(self) -> bool:
        """Whether Pairlab puts pairs to it, and so can put new ones."""
        return self.at_endpoint or self.recipe.startswith("vlm:")

    @property
    def asked_name(self) -> str:
        return self.recipe.partition(":")[2]

    @property
    def answers_pairs(self) -> bool:
        """Whether it has answers rather than predictions."""
        return self.is_asked or self.recipe == self.ANSWERS_TABLE

    @property
    def pictures(self) -> list[str]:
        """What it sees in each condition: what people see, unless it has a crop of its own."""
        return [replace(each, crop=self.crop or each.crop).picture for each in self.study.all_conditions]

    @property
    def fitted_pictures(self) -> list[str]:
        return list(dict.fromkeys(self.pictures if self.fit_on == self.FitOn.EACH else self.pictures[:1]))


class ModelFile(models.Model):
    """A file that the researcher supplied for a contestant or a classifier."""

    class Role(models.TextChoices):
        WEIGHTS = "weights"
        PREDICTIONS = "predictions"
        ANSWERS = "answers"
        FITTED = "fitted"

    contestant = models.ForeignKey(Contestant, models.CASCADE, null=True, related_name="files")
    classifier = models.ForeignKey("Classifier", models.CASCADE, null=True, related_name="files")
    role = models.CharField(max_length=12, choices=Role)
    name = models.TextField(help_text="As the researcher gave it.")
    digest = models.CharField(max_length=64)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.name

    @property
    def stored_name(self) -> str:
        return f"models/{self.digest}{PurePath(self.name).suffix.lower()}"


class FittedModel(models.Model):
    contestant = models.OneToOneField(Contestant, models.CASCADE, related_name="fitted")
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"fitted model {self.pk}"


class Prediction(models.Model):
    contestant = models.ForeignKey(Contestant, models.CASCADE, related_name="predictions", db_index=False)
    photo = models.ForeignKey(Photo, models.CASCADE, related_name="+")
    condition = models.PositiveSmallIntegerField(default=0, help_text="Its place among the study's conditions.")
    for_audit = models.BooleanField(default=False, help_text="From the audit's own folds.")
    value = models.FloatField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["contestant", "photo", "for_audit", "condition"], name="one_prediction_per_photo"
            )
        ]

    def __str__(self) -> str:
        return f"{self.value:g}"


class ModelAnswer(models.Model):
    """What a model that answers pairs said of one pair, shown one way round."""

    class Choice(models.TextChoices):
        LEFT = "left"
        RIGHT = "right"
        REFUSED = "refused"
        UNREADABLE = "unreadable"

    contestant = models.ForeignKey(Contestant, models.CASCADE, related_name="answers", db_index=False)
    pair = models.ForeignKey(Pair, models.CASCADE, related_name="model_answers")
    condition = models.PositiveSmallIntegerField(default=0, help_text="Its place among the study's conditions.")
    a_on_left = models.BooleanField()
    choice = models.CharField(max_length=10, choices=Choice)
    reply = models.TextField(blank=True, help_text="Its first words. They may describe the people pictured.")
    margin = models.FloatField(null=True, help_text="The log-odds of left over right, where they can be seen.")
    revision = models.CharField(max_length=200, blank=True, help_text="Of the model that gave it.")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["contestant", "pair", "condition", "a_on_left"], name="one_reply_per_trial")
        ]

    def __str__(self) -> str:
        return self.choice


class Chunk(Leased):
    """A piece of scoring that one worker does. A crop chunk has neither contestant nor classifier."""

    class Kind(models.TextChoices):
        CROP = "crop"
        FEATURES = "features"
        TRAIN = "train"  # one fold of a contestant's
        FIT = "fit"
        ANSWER = "answer"  # all of a contestant's trials
        CLASSIFY = "classify"

    LONG = [Kind.TRAIN, Kind.ANSWER, Kind.CLASSIFY]
    LEASE = timedelta(seconds=40)
    MAX_DEATHS = 10
    MAX_FAILURES = 3

    kind = models.CharField(max_length=10, choices=Kind)
    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="chunks")
    crop = models.CharField(max_length=60, help_text="A picture's name: its crop, and any effects.")
    contestant = models.ForeignKey(Contestant, models.CASCADE, null=True, related_name="chunks")
    classifier = models.ForeignKey("Classifier", models.CASCADE, null=True, related_name="chunks")
    fold = models.PositiveSmallIntegerField(default=0)
    for_audit = models.BooleanField(default=False)
    backbone = models.PositiveSmallIntegerField(default=0, help_text="Its place in the recipe.")
    digests = models.JSONField(default=list)
    size = models.PositiveBigIntegerField(default=0)
    done = models.PositiveBigIntegerField(default=0, help_text="Of its size, while it trains or answers.")
    result = models.JSONField(default=dict, help_text="A fold's predictions, until all the folds have theirs.")

    class Meta:
        indexes = [models.Index(fields=["contestant", "kind"], condition=Q(state="open"), name="open_chunks")]

    def __str__(self) -> str:
        return f"{self.kind} chunk {self.pk}"


class FaceCount(models.Model):
    """Says that a photo's picture is in the store, and how many faces it was chosen from."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="face_counts", db_index=False)
    crop = models.CharField(max_length=60, help_text="A picture's name: its crop, and any effects.")
    digest = models.CharField(max_length=64)
    faces = models.PositiveSmallIntegerField(null=True, help_text="Empty if it cannot be decoded, or is not cropped.")
    share = models.FloatField(null=True, help_text="Of the photo's area, taken by the largest face's box.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "crop", "digest"], name="one_count_per_crop")]
        indexes = [models.Index(fields=["dataset", "crop", "faces"], name="counts_by_faces")]

    def __str__(self) -> str:
        return f"{self.faces} faces"


class FeatureSource(models.Model):
    """What computed some features."""

    weights_sha256 = models.CharField(max_length=64)
    precision = models.CharField(max_length=20)
    device = models.CharField(max_length=200)
    versions = models.CharField(max_length=500)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["weights_sha256", "precision", "device", "versions"], name="one_source_per_setup"
            )
        ]

    def __str__(self) -> str:
        return f"{self.precision} on {self.device}"


class Feature(models.Model):
    """A backbone's output for a photo, kept for any study with the same photo."""

    key = models.CharField(max_length=32, help_text="Stands for the backbone, its precision and the crop.")
    digest = models.CharField(max_length=64)
    source = models.ForeignKey(FeatureSource, models.PROTECT, related_name="+", db_index=False)
    vector = models.BinaryField(help_text="Little-endian float32.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "digest"], name="one_vector_per_photo")]

    def __str__(self) -> str:
        return self.digest


@receiver(post_delete, sender=Dataset)
def forget_unused_features(**_: object) -> None:
    """Features describe a face, so they go with its last photo."""
    # As NOT IN, this is quadratic on PostgreSQL once the photos outgrow its working memory.
    unused = Feature.objects.values("digest").difference(Photo.objects.values("digest"))
    Feature.objects.filter(digest__in=unused).delete()


@receiver(post_delete, sender=ModelFile)
def forget_unused_file(instance: ModelFile, **_: object) -> None:
    def delete() -> None:
        if not ModelFile.objects.filter(digest=instance.digest).exists():
            default_storage.delete(instance.stored_name)

    transaction.on_commit(delete)
