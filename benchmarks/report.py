"""Time `pairlab report`, whole process and every export, on the paper's study and on a million answers."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from studies.analysis.simulation import simulate
from studies.design.bins import PAPER_BINS, Bins
from studies.design.pairs import build_pairs

# Photos, pairs per cell, answers per pair, and runs.
SIZES = {"paper": (4206, 20, 3, 5), "million": (100_000, 2000, 12, 1)}


def write_study(folder: Path, photos: int, per_cell: int, raters: int) -> None:
    rng, bins, person = np.random.default_rng(0), Bins.parse(PAPER_BINS), np.arange(photos) // 2
    items = pd.DataFrame(
        {
            "item": [f"img_{index}.jpg" for index in range(photos)],
            "person": person,
            "value": rng.lognormal(3.45, 0.24, photos).round(4),
            "group": np.where(person % 2, "male", "female"),
            "fold": np.where(person % 5, -1, 0),
        }
    )
    pairs = build_pairs(items, bins, per_cell, 0)
    workers = (rng.permutation(len(pairs)) // 30)[:, None] * raters + np.arange(raters)
    evidence = simulate(items.set_index("item"), pairs, bins, workers, rng)
    labels = items.assign(split=np.where(items["fold"] < 0, "train", "test")).drop(columns="fold")
    labels.rename(columns={"value": "bmi", "group": "gender"}).to_csv(folder / "labels.csv", index=False)
    times = rng.lognormal(7.4, 0.4, len(evidence.answers)).astype(int)
    evidence.answers.drop(columns="condition").assign(response_ms=times, simulated=True).to_csv(
        folder / "answers.csv", index=False
    )
    predictions = np.exp(3.45 + 0.4 * evidence.predicted("")["model"]).rename("prediction")
    predictions.to_csv(folder / "predictions.csv")


def time_report(folder: Path) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process in MB."""
    command = "report labels.csv --answers answers.csv --predictions predictions.csv --audit gender --out out"
    start = time.perf_counter()
    with subprocess.Popen([Path(sys.executable).with_name("pairlab"), *command.split()], cwd=folder) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("pairlab report failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    figures = {}
    for name, (photos, per_cell, raters, runs) in SIZES.items():
        with TemporaryDirectory() as folder:
            write_study(Path(folder), photos, per_cell, raters)
            seconds, megabytes = np.median([time_report(Path(folder)) for _ in range(runs)], axis=0)
        figures |= {f"{name}_seconds": round(seconds, 2), f"{name}_mb": round(megabytes)}
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
