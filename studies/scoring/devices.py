"""How many scoring workers a machine should run, found without importing torch."""

import os
import subprocess


def worker_environments() -> list[dict[str, str]]:
    """Extra environment variables for each worker: one worker for each GPU, or one for the CPU."""
    # The site shares these cores, and threads that spin while they wait would starve it.
    shared = {"OMP_WAIT_POLICY": os.environ.get("OMP_WAIT_POLICY", "PASSIVE")}
    return [shared | {"CUDA_VISIBLE_DEVICES": gpu} for gpu in _gpus()] or [shared]


def _gpus() -> list[str]:
    if (chosen := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return chosen.replace(",", " ").split()
    command = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout.split()
    except (OSError, subprocess.SubprocessError):
        return []
