"""A study's trainable model: one network for each fold, which predicts the photos that it did not learn from."""

import numpy as np
import pandas as pd
from django.db import transaction

from inference.training import photos
from inference.training.loop import Training
from studies.design.conditions import Picture
from studies.models import Chunk, Dataset, picture_name
from studies.scoring import allocations, chunks, crops, files, training


def run_chunk(chunk: Chunk) -> None:
    contestant = chunk.contestant
    assert contestant
    everyone = allocations.rows_of(contestant.study)
    part = np.where(everyone["audit_fold" if chunk.for_audit else "fold"] == chunk.fold, "test", "training")
    everyone = everyone.assign(dataset=chunk.dataset_id, target=everyone["value"], part=part)
    rows = crops.usable(chunk.dataset, chunk.crop, everyone)
    if not (trained := training.train(chunk, contestant, contestant.study.seed, rows)):
        return
    run, readable = trained
    test = everyone[everyone["part"] == "test"]
    unfitted = set(contestant.pictures) - set(contestant.fitted_pictures)
    result = {
        "predictions": _predict(run, chunk.dataset, chunk.crop, test),
        "others": {picture: _predict(run, chunk.dataset, picture, test) for picture in unfitted},
        "unreadable": rows.index.difference(readable.index).tolist(),
        "facts": training.facts(run),
    }
    with transaction.atomic():
        chunks.finish(chunk, result=result)


def _predict(run: Training, dataset: Dataset, picture: str, rows: pd.DataFrame) -> list[tuple[int, float]]:
    rows = crops.usable(dataset, picture, rows)
    names = [picture_name(dataset.pk, digest, picture) for digest in rows["digest"]]
    pixels, readable = photos.load(names, files.read, run.recipe.size, Picture.named(picture).crop)
    values = run.predict(pixels, np.arange(len(pixels)))[:, 0].tolist() if len(pixels) else []
    return list(zip(rows.index[readable].tolist(), values, strict=True))
