"""A study's trainable model: one network for each fold, which predicts the photos that it did not learn from."""

import numpy as np
from django.db import transaction

from studies.models import Chunk
from studies.scoring import allocations, chunks, crops, training


def run_chunk(chunk: Chunk) -> None:
    contestant = chunk.contestant
    assert contestant
    rows = allocations.rows_of(contestant.study)
    rows = rows[~rows["digest"].isin(crops.dropped(chunk.dataset, chunk.crop))]
    part = np.where(rows["audit_fold" if chunk.for_audit else "fold"] == chunk.fold, "test", "training")
    rows = rows.assign(dataset=chunk.dataset_id, target=rows["value"], part=part)
    if not (trained := training.train(chunk, contestant, contestant.study.seed, rows)):
        return
    run, readable = trained
    test = np.flatnonzero(readable["part"] == "test")
    values = run.predict(test)[:, 0].tolist() if len(test) else []
    result = {
        "predictions": list(zip(readable.index[test].tolist(), values, strict=True)),
        "unreadable": rows.index.difference(readable.index).tolist(),
        "training_photos": len(run.rows),
        "facts": training.facts(run),
    }
    with transaction.atomic():
        chunks.finish(chunk, result=result)
