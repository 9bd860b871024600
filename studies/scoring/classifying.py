"""Training and testing one classifier. What it makes of each photo is summed here, and goes no further."""

import time
from typing import Any

import numpy as np
import pandas as pd
from django.db import transaction
from numpy.typing import NDArray

from inference import recipes
from inference.trainable import TRAINABLE
from inference.training import probe
from studies.design.holdout import PARTS
from studies.errors import Refusal
from studies.models import Benchmark, Chunk, Classifier
from studies.scoring import benchmarks, chunks, crops, features, labels, training


def run_chunk(chunk: Chunk) -> None:
    benchmarks.require_enabled()
    classifier = chunk.classifier
    assert classifier
    benchmark = classifier.benchmark
    _require_crops(benchmark)
    rows, counts = labels.rows_of(benchmark)
    classes = len(counts["classes"])
    trainable = classifier.recipe in TRAINABLE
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
    totals = tally(run.predict(test), rows["target"].to_numpy()[test], classes)
    return totals | {"curves": run.curves, "seconds": run.seconds, "facts": training.facts(run)}


def _frozen(classifier: Classifier, rows: pd.DataFrame, classes: int) -> dict[str, Any]:
    datasets = labels.datasets_of(classifier.benchmark)
    matrix = features.read_matrix(classifier, datasets, classifier.crop, rows["digest"].tolist())
    targets = rows["target"].to_numpy()
    learned, validation, test = (np.flatnonzero((rows["part"] == part) & matrix.complete) for part in PARTS)
    began = time.perf_counter()
    scores = probe.class_scores(matrix.rows, targets, learned, validation, test)
    backbones = " joined with ".join(backbone.description for backbone in recipes.parse(classifier.recipe))
    facts = {
        "description": f"frozen features from {backbones}, with {probe.DESCRIPTION}",
        "parameters": (matrix.rows.shape[1] + 1) * classes,
        **matrix.facts(),
    }
    totals = tally(scores, targets[test], classes)
    return totals | {"curves": [], "seconds": time.perf_counter() - began, "facts": facts}
