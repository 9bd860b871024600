"""Running the training loop inside a chunk: its progress, checkpoints and interruptions. Only workers import it."""

import hashlib
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from inference.registry import trainable
from inference.training import networks, photos
from inference.training.loop import Training, hardware_for
from studies.design.conditions import Picture
from studies.jobs import leases
from studies.models import Chunk, Entrant, picture_name
from studies.scoring import checkpoints, chunks, contestants, files

REPORT_SECONDS = 2
CHECKPOINT_SECONDS = 120


def train(
    chunk: Chunk, model: Entrant, seed: int, rows: pd.DataFrame, outputs: int = 1
) -> tuple[Training, pd.DataFrame] | None:
    """Train to the end, or return None if the chunk was stopped or has made way.

    `rows` has dataset, digest, target and part. Those that can be decoded come back, in the run's order.
    """
    entry = trainable(model.recipe)
    assert entry
    recipe = replace(entry, epochs=contestants.epochs_of(model))
    file = model.files.first()
    with files.local_copy(file) if file else nullcontext() as path:
        network = networks.build(model.recipe, outputs, seed, path, model.from_scratch)
    names = [picture_name(*photo, chunk.crop) for photo in zip(rows["dataset"], rows["digest"], strict=True)]
    pixels, readable = photos.load(names, files.read, recipe.size, Picture.named(chunk.crop).crop)
    rows = rows[readable]
    parts = [np.flatnonzero(rows["part"] == part) for part in ("training", "validation")]
    targets, hardware = rows["target"].to_numpy(), hardware_for(model.precision)
    training = Training(network, recipe, pixels, targets, parts[0], parts[1], seed, hardware)
    run = hashlib.sha256((network.weights_sha256 + rows[["digest", "target", "part"]].to_csv()).encode()).hexdigest()
    checkpoints.resume(chunk, run, training.restore)
    return (training, rows) if _supervise(chunk, run, training) else None


def facts(training: Training) -> dict[str, Any]:
    recipe, network = training.recipe, training.network
    start = "pretrained weights" if network.weights_sha256 else "random weights"
    return {
        "description": f"{recipe.description}, trained in every layer from {start}",
        "training": f"{recipe.epochs} epochs of {recipe.optimiser} at {recipe.rate}, in batches of {recipe.batch}",
        "weights_sha256": network.weights_sha256 or "none",
        "parameters": sum(weights.numel() for weights in network.parameters()),
        "precision": training.hardware.precision,
        "device": training.hardware.name,
        "versions": ", ".join(f"{name} {version(name)}" for name in ("torch", "torchvision", "timm", "pairlab")),
    }


def _supervise(chunk: Chunk, run: str, training: Training) -> bool:
    reported = saved = time.monotonic()
    with closing(training.run()) as steps:
        for step in steps:
            if time.monotonic() - reported < REPORT_SECONDS:
                continue
            reported = time.monotonic()
            if not leases.held(chunk).update(done=chunk.size * step // training.steps):
                return False
            # Training takes hours, and a launch may be waiting for a few seconds' cropping.
            make_way = chunks.short_work_waits()
            if make_way or reported - saved >= CHECKPOINT_SECONDS:
                checkpoints.save(chunk, run, step, training.dump())
                leases.forgive(chunk)
                saved = time.monotonic()
            if make_way:
                leases.release(chunk, "")
                return False
    return True
