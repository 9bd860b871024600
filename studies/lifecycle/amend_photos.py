"""Retire a photo from a launched study."""

from typing import Any

from studies.datasets.names import Names
from studies.errors import Refusal
from studies.lifecycle.amend import amending
from studies.lifecycle.deviations import record
from studies.lifecycle.replacing import make_good
from studies.models import Amendment, Dataset, Photo, Prediction, Study
from studies.participation.retiring import pairs_showing, retire_pairs


def find_photo(dataset: Dataset, name: str) -> Photo:
    if item := Names("the dataset", dataset.photos.values_list("item", flat=True)).find(name.strip()):
        return dataset.photos.get(item=item)
    raise Refusal(f"“{name}” names no one photo of the dataset. Give it as the label table does.")


def retire_photo(
    study: Study, *, photo: str, reason: str, replace: bool = True, confirmed: str | None = None, user: Any = None
) -> None:
    """Take a photo out of this study, for people and models alike."""
    with amending(study, reason, confirmed):
        found = find_photo(study.dataset, photo)
        retired = retire_pairs(study, pairs_showing(study, [found.pk]))
        # With no fold, it is never predicted or paired again.
        if not study.allocations.filter(photo=found, fold__gte=0).delete()[0] and not retired:
            raise Refusal("That photo is neither shown nor tested in this study. It may be retired already.")
        Prediction.objects.filter(contestant__study=study, photo=found).delete()
        summary = f"Retired a photo, for people and models alike. {make_good(study, retired, replace=replace)}"
        record(study, Amendment.Kind.RETIRE, summary, reason, user, photo=found, detail=found.item)
