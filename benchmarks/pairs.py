"""Whole-process time and peak memory of `pairlab pairs` on made-up tables, beside drawing pairs at random."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from tests.design.tables import made_up_items
from tests.services import PAIRLAB

SIZES = {"paper": (838, 20), "large": (100_000, 2000), "largest": (500_000, 20_000)}


def measure(folder, rows, per_cell):
    items = made_up_items(rows // 2, decimals=4, groups=("male",) * 7 + ("female",) * 5)
    items.rename(columns={"value": "bmi", "group": "gender"}).to_csv(folder / "table.csv", index=False)
    command = [PAIRLAB, "pairs", folder / "table.csv", "--per-cell", str(per_cell), "--out", folder / "pairs.csv"]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0
    uses = pd.read_csv(folder / "pairs.csv")[["item_a", "item_b"]].stack().value_counts()
    at_random = np.bincount(np.random.default_rng(0).integers(rows, size=uses.sum()), minlength=rows)
    return {
        "rows": rows,
        "pairs": int(uses.sum() // 2),
        "seconds": round(seconds, 2),
        "peak_mb": usage.ru_maxrss // 1024,
        "most_uses": int(uses.max()),
        "unused": rows - len(uses),
        "most_uses_at_random": int(at_random.max()),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps({name: measure(Path(folder), *size) for name, size in SIZES.items()}))
