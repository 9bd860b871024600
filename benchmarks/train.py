"""Training speed beside a plain fp32 loop, in photos a second; or, with --learn, a held-out task on drawn faces.

Both sides train the same network, from random weights, on the same JPEG files, with the paper's optimiser, batch and
augmentation. Each runs in a process of its own, and its first step is not timed.
"""

import argparse
import json
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision import models, transforms
from torchvision.datasets import ImageFolder

from inference import crops
from inference.backbones.vgg_net import MEAN, STD
from inference.hardware import memory_reused
from inference.registry import NETWORKS
from inference.training import midface, networks, photos
from inference.training.loop import Training, hardware_for
from studies.rehearsal.faces import draw_dataset

RECIPES = {"maxvit": "maxvit-t", "midface": "midface-cnn"}
TIMED_STEPS = {"maxvit": 8, "midface": 8}
LEARNING = {"maxvit": (60, 3), "midface": (128, 12)}  # people to train on, and epochs
TEST_PEOPLE = 40
NOSE = (160, 150)


def draw(folder: Path, recipe: str, people: int) -> pd.DataFrame:
    """Drawn faces under the recipe's crop: at its own size for the plain loop, and as Pairlab stores them."""
    table = pd.read_csv(draw_dataset(folder, people, seed=1))
    table["file"] = [folder / file for file in table["file"]]
    crop, size = NETWORKS[recipe].crop, NETWORKS[recipe].size
    for file, label in zip(table["file"], table["gender"], strict=True):
        (copy := folder / "classes" / label / file.name).parent.mkdir(parents=True, exist_ok=True)
        if crop:
            file.write_bytes(crops.crop(file.read_bytes(), crop).jpeg)
            photos.fit(file.read_bytes(), size, crop).save(copy, quality=92)
        else:
            copy.write_bytes(file.read_bytes())
    return table


def plain_steps(recipe: str, folder: Path) -> Iterator[None]:
    settings, device = NETWORKS[recipe], "cuda" if torch.cuda.is_available() else "cpu"
    steps = [transforms.RandomHorizontalFlip(settings.flip), transforms.ToTensor()]
    if recipe == "maxvit-t":
        network = models.maxvit_t(num_classes=2)
        steps = [transforms.Resize(224), transforms.CenterCrop(224), *steps, transforms.Normalize(MEAN, STD)]
    else:
        layers = [nn.Dropout(layer.p) if isinstance(layer, nn.Dropout) else layer for layer in midface.build()]
        network = nn.Sequential(*layers, nn.Linear(midface.DENSE[-1], 2))
        steps.insert(0, transforms.RandomAffine(0, scale=(0.9, 1.1)))
    optimiser = getattr(torch.optim, settings.optimiser)(network.to(device).parameters(), lr=settings.rate)
    files = ImageFolder(folder / "classes", transforms.Compose(steps))
    loader = DataLoader(files, settings.batch, shuffle=True, num_workers=4 * (device == "cuda"), drop_last=True)
    for pixels, labels in loader:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(pixels.to(device)), labels.to(device)).backward()
        optimiser.step()
        yield


def training_of(recipe: str, table: pd.DataFrame, targets: np.ndarray, rows: int, epochs: int) -> Training:
    settings = replace(NETWORKS[recipe], epochs=epochs)
    network = networks.build(recipe, 2 if targets.dtype.kind == "i" else 1, seed=0, from_scratch=True)
    pixels, _ = photos.load(
        list(table["file"]), lambda file: Path(file).read_bytes(), settings.size, settings.crop or "whole"
    )
    return Training(network, settings, pixels, targets, np.arange(rows), np.arange(0), 0, hardware_for("auto"))


def speed(side: str, recipe: str, folder: Path, table: pd.DataFrame, count: int) -> float:
    settings = NETWORKS[recipe]
    if side == "pairlab":
        steps: Iterator[object] = training_of(recipe, table, np.arange(len(table)) % 2, len(table), 2).run()
    else:
        steps = plain_steps(recipe, folder)
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    with memory_reused() if side == "plain, memory reused" else nullcontext():
        next(steps)
        wait()
        began = time.perf_counter()
        if side == "pairlab":  # It pays for decoding in its first epoch only, and is charged as if each were that.
            files = list(table["file"][: count * settings.batch])
            photos.load(files, lambda file: Path(file).read_bytes(), settings.size, settings.crop or "whole")
        assert len(list(islice(steps, count))) == count
        wait()
        return count * settings.batch / (time.perf_counter() - began)


def compare(name: str, folder: Path, count: int) -> dict[str, float]:
    recipe = RECIPES[name]
    table = draw(folder, recipe, (count + 1) * NETWORKS[recipe].batch // 2)
    rates = {}
    for side in ("plain", "plain, memory reused", "pairlab"):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rates[side] = process.submit(speed, side, recipe, folder, table, count).result()
        print(f"{name}, {side}: {rates[side]:.2f} photos a second", flush=True)
    return {
        name: round(rates["pairlab"] / rates["plain"], 2),
        f"{name}_over_memory_reused": round(rates["pairlab"] / rates["plain, memory reused"], 2),
    }


def learn(name: str, folder: Path) -> dict[str, float]:
    """From random weights: MaxViT tells dark drawings from light ones, and the mid-face CNN predicts their BMI."""
    people, epochs = LEARNING[name]
    table = draw(folder, RECIPES[name], people + TEST_PEOPLE)
    targets = table["bmi"].to_numpy()
    if name == "maxvit":
        targets = np.array([Image.open(file).getpixel(NOSE)[0] < 180 for file in table["file"]], int)
    training = training_of(RECIPES[name], table, targets, 2 * people, epochs)
    for step in training.run():
        if step % training.batches == 0:
            print(name, "training loss", round(training.curves[-1]["training_loss"], 3), flush=True)
    test = np.arange(2 * people, len(table))
    outputs, true = training.predict(training.pixels, test), targets[test]
    if name == "midface":
        return {"midface_r": round(np.corrcoef(outputs[:, 0], true)[0, 1], 3)}
    return {
        "maxvit_accuracy": (outputs.argmax(1) == true).mean(),
        "commonest_class": np.bincount(true).max() / len(true),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RECIPES)
    parser.add_argument("--steps", type=int, help=f"to time ({TIMED_STEPS}); a GPU needs some hundreds")
    parser.add_argument("--learn", action="store_true")
    options = parser.parse_args()
    hardware = hardware_for("auto")
    results: dict[str, object] = {"device": hardware.name, "precision": hardware.precision}
    for name in [options.only] if options.only else RECIPES:
        with TemporaryDirectory() as folder:
            steps = options.steps or TIMED_STEPS[name]
            results |= learn(name, Path(folder)) if options.learn else compare(name, Path(folder), steps)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
