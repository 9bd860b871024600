"""Real rows for tests, made the quickest way that still goes through the product's own design code."""

import hashlib
import io

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from studies import recruiting
from studies.lifecycle import launch
from studies.lifecycle.prepare import prepare
from studies.models import Dataset, Photo, Study, picture_name
from studies.rehearsal.faces import draw_face

# 3 categories x 2 bins x 4 pairs = 24 pairs, in 2 blocks with 3 seats each.
SMALL = {"bins": "0.5,5,15", "per_cell": 4, "block_size": 12}


def make_dataset(people=60, *, pictures="plain", split=False, seed=0, **fields):
    """Two photos a person. `pictures` is "plain" (a colour each), "faces" or None (no files)."""
    rng = np.random.default_rng(seed)
    defaults = {
        "name": "Made up",
        "basis": "Made up for a test",
        "group_columns": ["gender"],
        "has_people": True,
    }
    dataset = Dataset.objects.create(has_split=split, drawn=pictures == "faces", **defaults | fields)
    photos = []
    for index in range(2 * people):
        person, value = index // 2, round(float(rng.lognormal(3.45, 0.24)), 2)
        gender, content = ("female", "male")[person % 2], io.BytesIO()
        if pictures == "faces":
            draw_face((value - 32) / 8, gender, np.random.default_rng(person), rng).save(content, "JPEG")
        elif pictures:
            Image.new("RGB", (48, 64), tuple(rng.integers(256, size=3).tolist())).save(content, "JPEG")
        digest = hashlib.sha256(content.getvalue() or str(index).encode()).hexdigest()
        if pictures:
            default_storage.save(picture_name(dataset.pk, digest), ContentFile(content.getvalue()))
        photos.append(
            Photo(
                dataset=dataset, item=f"img_{index}.jpg", person=f"person-{person}", value=value, digest=digest,
                groups={"gender": gender}, split=("test" if person < people // 2 else "train") if split else "",
            )
        )  # fmt: skip
    Photo.objects.bulk_create(photos, batch_size=2000)
    return dataset


def draft_study(dataset=None, **fields):
    return Study.objects.create(dataset=dataset or make_dataset(), **{"name": "A test"} | SMALL | fields)


def ready_study(dataset=None, **fields):
    study = draft_study(dataset, **fields)
    prepare(study)
    return study


def launched_study(dataset=None, *, route=None, **fields):
    """`route` is a study file's [recruiting] table; by default, a free open link."""
    study = ready_study(dataset, **fields)
    recruiting.configure(study, route or {})
    launch.launch(study, launch.quote(study).token)
    study.refresh_from_db()
    return study


def complete(task, *, correct=True, stop_after=None, ms=1500):
    """Consent if need be and answer. Unless stopped early, finish and return the hand-off."""
    if task.sitting.get("state") != "started":
        task.consent()
    shown, choices = task.shown(), []
    for position in task.unanswered()[:stop_after]:
        (_, left), (_, right) = shown[position]
        choices.append((position, "left" if (left > right) == correct else "right", ms))
    task.answer_all(choices)
    return task.finish() if stop_after is None else None
