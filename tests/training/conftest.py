import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from django.core.files.storage import default_storage
from django.utils import timezone
from PIL import Image
from torch import nn

from inference.registry import NETWORKS
from inference.training import networks
from inference.training.loop import Training
from studies.models import Chunk
from studies.scoring import checkpoints, training, worker
from tests.inference.conftest import landmarks, write_onnx  # noqa: F401
from tests.scoring.conftest import store_dataset

COLOURS = ["red", "green", "blue"]


@pytest.fixture
def small_network(monkeypatch):
    """The recipe alexnet becomes a network that learns in a moment, so that what surrounds it can be tested often."""

    def small():
        layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
        return networks.Architecture(nn.Sequential(*layers, nn.Dropout(0.05)), 8)

    recipe = replace(NETWORKS["alexnet"], size=(16, 16), optimiser="Adam", rate=0.03, batch=8, epochs=8, stretch=0.1)
    monkeypatch.setitem(NETWORKS, "alexnet", recipe)
    monkeypatch.setattr(networks, "alexnet", small)
    return {"recipe": "alexnet", "from_scratch": True}


def tinted(colour, rng):
    pixels = rng.integers(0, 100, (24, 24, 3), np.uint8)
    pixels[..., COLOURS.index(colour)] += 120
    Image.fromarray(pixels).save(out := io.BytesIO(), "JPEG")
    return out.getvalue()


def coloured(seed=0, people=60, names=COLOURS):
    """A dataset with two photos of each person, whose column `colour` names their tint."""
    rng = np.random.default_rng(seed)
    rows = [
        {
            "item": f"secret-{n}.jpg",
            "person": f"secret-{seed}-{n // 2}",
            "value": 20 + n / 9,
            "groups": {"colour": names[n // 2 % 3]},
        }
        for n in range(2 * people)
    ]
    dataset = store_dataset(pd.DataFrame(rows), [tinted(COLOURS[n // 2 % 3], rng) for n in range(2 * people)])
    dataset.group_columns, dataset.has_people = ["colour"], True
    dataset.save()
    return dataset


def stored_weights():
    return sorted(Path(default_storage.path(checkpoints.FOLDER)).glob("*/*"))


class Killed(BaseException):
    pass


@pytest.fixture
def interrupt(monkeypatch):
    """Checkpoint at every step, and call something before one. Returns the steps that are taken."""
    monkeypatch.setattr(training, "REPORT_SECONDS", 0)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    learn, steps = Training._learn, []

    def before(count, act):
        def watched(self, batch):
            steps.append(self.step)
            if len(steps) == count:
                act()
            learn(self, batch)

        monkeypatch.setattr(Training, "_learn", watched)
        return steps

    return before


def kill():
    raise Killed


def revive():
    Chunk.objects.update(free_at=timezone.now())
    worker.work()
