from django.db import models

from studies.models.datasets import Dataset


class PairList(models.Model):
    """Pairs that a researcher brought. A study's `file` setting is the name of one, so its copies share it."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="pair_lists")
    name = models.CharField(max_length=300, help_text="The file's name, and a hash of its pairs.")
    photo_ids = models.JSONField(help_text="Two for each pair. Ids, so that nothing of an erased photo stays.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dataset", "name"], name="one_pair_list_per_name")]

    def __str__(self) -> str:
        return self.name
