"""States that change only by the legal moves in a model's table."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, TypeVar

from django.db import models

Row = TypeVar("Row", bound="Moving")


class MovingRows(models.QuerySet[Row]):
    def move(self, to: str, **changes: object) -> int:
        """Move the rows for which it is legal, in one conditional update, and return how many."""
        legal = self.filter(state__in=self.model.REACHED_FROM[to])
        return models.QuerySet.update(legal, state=to, **changes)

    def update(self, **changes: Any) -> int:
        if "state" in changes:
            raise TypeError(f"The state of a {self.model.__name__} changes only through move().")
        return super().update(**changes)


class Moving(models.Model):
    REACHED_FROM: ClassVar[Mapping[Any, Collection[Any]]]

    objects = MovingRows.as_manager()

    class Meta:
        abstract = True

    def save(self, *args: Any, update_fields: Any = None, **options: Any) -> None:
        """A stored row keeps its state, so that saving an old copy cannot undo someone else's move."""
        if update_fields and "state" in update_fields:
            raise TypeError(f"The state of a {type(self).__name__} changes only through move().")
        if update_fields is None and not self._state.adding:
            update_fields = [field.name for field in self._meta.fields if field.name not in ("id", "state")]
        super().save(*args, update_fields=update_fields, **options)

    def move(self, to: str, **changes: object) -> bool:
        """Change state if the move is legal from the stored state, and say whether it was."""
        moved = type(self).objects.filter(pk=self.pk).move(to, **changes)
        self.refresh_from_db()
        return bool(moved)
