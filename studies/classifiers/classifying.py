"""Training and testing one classifier. What it makes of each photo is summed here, and goes no further."""

from typing import Any

import numpy as np
import pandas as pd
from django.db import transaction
from numpy.typing import NDArray

from studies.classifiers import benchmarks, labels
from studies.errors import Refusal
from studies.models import Benchmark, Chunk, Classifier
from studies.scoring import chunks, contestants, crops, probing, training


def run_chunk(chunk: Chunk) -> None:
    benchmarks.require_enabled()
    classifier = chunk.classifier
    assert classifier
    benchmark = classifier.benchmark
    _require_crops(benchmark)
    rows, counts = labels.rows_of(benchmark)
    classes = len(counts["classes"])
    trainable = contestants.is_trained(classifier)
    totals = _trained(chunk, classifier, rows, classes) if trainable else _frozen(classifier, rows, classes)
    with transaction.atomic():
        if totals and chunks.finish(chunk):
            Classifier.objects.filter(pk=classifier.pk).update(totals=totals | {"classes": counts["classes"]})
            Benchmark.objects.filter(pk=benchmark.pk).update(counts=counts)


def tally(scores: NDArray, true: NDArray, classes: int) -> dict[str, Any]:
    ranked = np.argsort(-scores, axis=1, kind="stable")
    confusion = np.bincount(true * classes + ranked[:, 0], minlength=classes**2).reshape(classes, classes)
    return {"confusion": confusion.tolist(), "in_top_2": int((ranked[:, :2] == true[:, None]).sum())}


def _require_crops(benchmark: Benchmark) -> None:
    for crop in set(benchmark.classifiers.values_list("crop", flat=True)):
        for dataset in labels.datasets_of(benchmark):
            if not (cropping := crops.status(dataset, crop)).finished:
                raise Refusal(cropping.error or f"The photos of “{dataset}” are not all cropped. Start it again.")


def _trained(chunk: Chunk, classifier: Classifier, rows: pd.DataFrame, classes: int) -> dict[str, Any] | None:
    if not (trained := training.train(chunk, classifier, classifier.benchmark.seed, rows, classes)):
        return None
    run, rows = trained
    test = np.flatnonzero(rows["part"] == "test")
    totals = tally(run.predict(run.pixels, test), rows["target"].to_numpy()[test], classes)
    return totals | {"curves": run.curves, "seconds": run.seconds, "facts": training.facts(run)}


def _frozen(classifier: Classifier, rows: pd.DataFrame, classes: int) -> dict[str, Any]:
    probed = probing.probe_features(classifier, labels.datasets_of(classifier.benchmark), rows, classes)
    return tally(probed.scores, probed.targets, classes) | {
        "curves": [],
        "seconds": probed.seconds,
        "facts": probed.facts,
    }
