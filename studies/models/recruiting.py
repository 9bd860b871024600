from django.db import models

from studies.models.study import Study


class Recruitment(models.Model):
    """One route by which a study gets and pays its people."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="recruitments")
    route = models.CharField(max_length=20, default="link")

    def __str__(self) -> str:
        return self.route
