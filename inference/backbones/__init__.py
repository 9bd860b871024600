"""One module for each frozen network in `inference.registry`, with `load(model, weights, hardware) -> Network`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from inference.errors import InferenceError
from inference.hardware import Hardware
from inference.pictures import Frame


@dataclass(frozen=True)
class Network:
    forward: Callable[[Tensor], Tensor]  # uint8 (photo, row, column, RGB) to (photo, feature)
    frame: Frame
    weights: Path
    precision: str
    cpu_batch: int = 4
    libraries: tuple[str, ...] = ()
    hardware: Hardware | None = None  # where it runs on other hardware than it was offered


def normaliser(mean: Sequence[float], std: Sequence[float], device: torch.device) -> Callable[[Tensor], Tensor]:
    """From pixels to channels-last floats. `mean` and `std` are for values from 0 to 1."""
    shift, scale = (255 * torch.tensor(values, device=device) for values in (mean, std))
    return lambda pixels: pixels.float().sub_(shift).div_(scale).permute(0, 3, 1, 2)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Read a safetensors or PyTorch file without running any code from it."""
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InferenceError(
            "The weights file is damaged, or holds more than tensors. Pairlab runs no code from such a "
            "file: supply a plain state dict, as .pth or .safetensors."
        ) from error
    if not isinstance(tensors, dict):
        raise InferenceError("The weights file is not a state dict of named tensors.")
    return tensors
