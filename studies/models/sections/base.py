from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models


def between(low: float, high: float) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


class Section(models.Model):
    # The settings that pairs and seats are built from, which therefore change only in a draft.
    BUILT_IN: tuple[str, ...] = ()

    class Meta:
        abstract = True

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in cls._meta.fields]
