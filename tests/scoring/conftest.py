import hashlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from PIL import Image

from studies.design.folds import assign_folds
from studies.models import Allocation, Dataset, Pair, Photo, Study, picture_name
from studies.scoring import chunks, control, features, worker
from studies.scoring.contestants import add_contestant
from tests.inference.conftest import landmarks, tiny_model, write_onnx  # noqa: F401


def store_dataset(table, pictures, trait="bmi"):
    """A dataset with a row for each of `table`'s (item, person, value, split), and these bytes as photos."""
    dataset = Dataset.objects.create(name="Faces", trait=trait, has_people=True)
    photos = []
    for row, data in zip(table.to_dict("records"), pictures, strict=True):
        digest = hashlib.sha256(data).hexdigest()
        default_storage.save(picture_name(dataset.pk, digest), ContentFile(data))
        photos.append(Photo(dataset=dataset, digest=digest, **row))
    Photo.objects.bulk_create(photos)
    return dataset


def allocate(study):
    """Deal the study's folds, and pair neighbours inside each."""
    study.allocations.all().delete()
    study.pairs.all().delete()
    items = pd.DataFrame(study.dataset.photos.order_by("item").values()).assign(group="")
    items["fold"] = assign_folds(items, seed=study.seed, split=study.split)
    Allocation.objects.bulk_create(Allocation(study=study, photo_id=r.id, fold=r.fold) for r in items.itertuples())
    tested = [list(fold["id"]) for number, fold in items.groupby("fold") if number >= 0]
    pairs = [pair for ids in tested for pair in zip(ids, reversed(ids), strict=True)]
    Pair.objects.bulk_create(Pair(study=study, number=n, photo_a_id=a, photo_b_id=b) for n, (a, b) in enumerate(pairs))
    return study


def study_of(dataset, **fields):
    return allocate(Study.objects.create(name="Study", dataset=dataset, **fields))


def bars(people=20, seed=0, trait="bmi", test_people=0):
    """Two photos of each person, of a bar whose width is the value."""
    rng = np.random.default_rng(seed)
    rows, pictures = [], []
    for n in range(2 * people):
        value = rng.uniform(18, 45)
        pixels = rng.integers(0, 30, (64, 64, 3), np.uint8)
        pixels[:, : round(value)] += 180
        out = io.BytesIO()
        Image.fromarray(pixels).save(out, "JPEG")
        pictures.append(out.getvalue())
        split = ("test" if n // 2 < test_people else "train") if test_people else ""
        rows.append({"item": f"{n:03}.jpg", "person": f"p{n // 2}", "value": value, "split": split})
    return store_dataset(pd.DataFrame(rows), pictures, trait)


def predictions_of(contestant, for_audit=False):
    rows = contestant.predictions.filter(for_audit=for_audit).order_by("photo__item")
    values = list(rows.values_list("photo__item", "photo__value", "value"))
    return pd.DataFrame(values, columns=["item", "true", "predicted"]).set_index("item")


@pytest.fixture(scope="session")
def london_table(shared_data):
    table = pd.read_csv(shared_data / "london" / "labels.csv").dropna(subset="age")
    return pd.DataFrame({"item": table["file"], "person": table["person"], "value": table["age"], "split": ""})


@pytest.fixture
def london(db, shared_data, london_table):
    pictures = [(shared_data / "london" / item).read_bytes() for item in london_table["item"]]
    return store_dataset(london_table, pictures, "age")


@pytest.fixture
def enter(db, tmp_path, monkeypatch):
    """Enters a small, real ONNX network in a study, which is scored in chunks of eight photos."""
    monkeypatch.setattr(chunks, "PHOTOS_PER_CHUNK", 8)
    features.extractor_for.cache_clear()
    write_onnx(tmp_path / "net.onnx")
    return lambda study, **options: add_contestant(study, {"recipe": "onnx", "weights": "net.onnx"} | options, tmp_path)


def score(study):
    control.start(study)
    worker.work()
    return control.status(study)


def stored_path(photo):
    return Path(default_storage.path(picture_name(photo.dataset_id, photo.digest)))
