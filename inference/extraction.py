"""Photos in, features out."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from importlib.metadata import version
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from inference.backbones import Network
from inference.errors import InferenceError, UnreadablePhoto
from inference.hardware import detect
from inference.recipes import Backbone
from inference.weights import sha256

GPU_BATCH = 64
DECODERS = min(16, os.cpu_count() or 1)


class Extractor:
    """A loaded backbone. A photo's features do not depend on the photos that are sent with it."""

    def __init__(self, backbone: Backbone, weights: Path | None = None, precision: str = "auto") -> None:
        self.hardware = detect(precision)
        family = import_module(f"inference.backbones.{backbone.family.replace('-', '_')}")
        with torch.inference_mode():
            self.network: Network = family.load(backbone.model, weights, self.hardware)
        self.batch = GPU_BATCH if self.hardware.on_gpu else self.network.cpu_batch
        libraries = ("torch", "pillow", *self.network.libraries)
        self.provenance = {
            "weights_sha256": sha256(self.network.weights),
            "precision": self.network.precision,
            "device": self.network.device or self.hardware.name,
            "versions": ", ".join(f"{name} {version(name)}" for name in libraries),
        }

    def extract(self, names: Sequence[str], read: Callable[[str], bytes]) -> dict[str, NDArray[np.float32]]:
        """Features by name, for each photo that can be decoded. `read` is called from several threads."""
        while True:
            try:
                return self._extract(names, read)
            except (MemoryError, RuntimeError) as error:
                if not _out_of_memory(error):
                    raise
                if self.batch == 1:
                    raise MemoryError from error
            # Out here, the traceback no longer holds the failed batch's tensors.
            self.batch //= 2
            torch.cuda.empty_cache()

    def _extract(self, names: Sequence[str], read: Callable[[str], bytes]) -> dict[str, NDArray[np.float32]]:
        def fit(name: str) -> tuple[str, NDArray[np.uint8] | None]:
            try:
                return name, self.network.frame.fit(read(name))
            except UnreadablePhoto:
                return name, None

        kept, outputs = [], []
        with ThreadPoolExecutor(DECODERS) as pool, torch.inference_mode():
            decoded: Iterable[tuple[str, NDArray[np.uint8] | None]] = pool.map(fit, names)
            # A GPU starts on the first batch while the rest decode. A CPU's threads would only fight for cores.
            if not self.hardware.on_gpu:
                decoded = list(decoded)
            readable = ((name, pixels) for name, pixels in decoded if pixels is not None)
            while batch := list(islice(readable, self.batch)):
                kept += [name for name, _ in batch]
                outputs.append(self._forward([pixels for _, pixels in batch]))
        if not kept:
            return {}
        features = torch.cat(outputs).float().cpu().numpy()  # The only wait for the GPU.
        if not np.isfinite(features).all():
            raise InferenceError(
                f"The network's output is not finite in {self.network.precision}. "
                'Check its weights, or set precision = "fp32".'
            )
        return dict(zip(kept, features, strict=True))

    def _forward(self, photos: list[NDArray[np.uint8]]) -> torch.Tensor:
        # A short batch is filled up, as kernels, and so rounding, are chosen by shape.
        shape = (self.batch, *photos[0].shape)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=self.hardware.on_gpu)
        np.stack(photos + photos[:1] * (self.batch - len(photos)), out=pixels.numpy())
        return self.network.forward(pixels.to(self.hardware.device, non_blocking=True))[: len(photos)]


def _out_of_memory(error: Exception) -> bool:
    # torch's CPU allocator raises a bare RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)
