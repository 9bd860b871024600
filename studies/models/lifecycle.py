"""What a study promised, and what has been changed in it since."""

from django.db import models

from studies.models.datasets import Dataset, Photo
from studies.models.study import Study

ERASED = "erased:"  # Followed by a row's number, it stands where a participant's id was.


class ConsentText(models.Model):
    """The consent page's whole wording, under the version that sittings record."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="consent_texts", db_index=False)
    version = models.CharField(max_length=16)
    text = models.TextField()
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_text_per_version")]

    def __str__(self) -> str:
        return self.version


class Registration(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="registrations")
    at = models.DateTimeField()
    plan = models.JSONField(help_text="Each statement by its label, to compare with what was done.")
    text = models.TextField()
    sha256 = models.CharField(max_length=64, help_text="Of the text, as UTF-8.")

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"preregistration-{self.at:%Y-%m-%d}-{self.sha256[:8]}.md"


class ScoredModel(models.Model):
    """A model has predicted a dataset's test photos. This outlives the model, and the study that tried it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="scored_models")
    identity = models.TextField()
    at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.identity


class Amendment(models.Model):
    """A change after launch. The report prints its summary and reason, and never its detail."""

    class Kind(models.TextChoices):
        TEXT = "text", "Correct a text"
        LABEL = "label", "Correct a label"
        RETIRE = "retire", "Retire a photo"
        ANSWERS = "answers", "Add answers per pair"
        BUDGET = "budget", "Raise the budget"
        ROUTE = "route", "Change route"
        ERASURE = "erasure", "Erasure"

    study = models.ForeignKey(Study, models.CASCADE, related_name="amendments")
    kind = models.CharField(max_length=10, choices=Kind)
    summary = models.TextField()
    reason = models.TextField()
    detail = models.TextField(blank=True)
    photo = models.ForeignKey(Photo, models.SET_NULL, null=True, related_name="amendments")
    sittings = models.PositiveIntegerField(help_text="Finished before it.")
    at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return self.summary


class Erasure(models.Model):
    """A request to erase, and how far it has got."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="erasures")
    study = models.ForeignKey(
        Study, models.CASCADE, null=True, related_name="erasures", help_text="Empty for people pictured."
    )
    everyone = models.BooleanField(default=False)
    who = models.TextField(blank=True, help_text="Emptied with the rest.")
    due_on = models.DateField()
    exports = models.JSONField(default=list, help_text="The studies whose exports are still to delete.")
    notes = models.JSONField(default=list)
    waiting = models.TextField(blank=True, help_text="What holds it up.")
    begun_at = models.DateTimeField(null=True)
    done_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        if self.study_id:
            return "Every participant's id" if self.everyone else "One participant"
        return "Everyone pictured" if self.everyone else "One pictured person"

    @property
    def standing(self) -> str:
        if self.done_at:
            return f"Erased on {self.done_at:%Y-%m-%d}."
        if self.waiting:
            return f"{'Partly done' if self.begun_at else 'Waiting'}. {self.waiting}"
        return f"Due on {self.due_on}, or when Pairlab next runs after that."
