"""Photos in, features out."""

from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
from numpy.typing import NDArray

from inference.backbones import Network
from inference.errors import InferenceError, UnreadablePhoto
from inference.hardware import POOL, detect, keep_freed_memory, memory_errors, on_each_core
from inference.recipes import Backbone
from inference.weights import sha256

GPU_BATCH = 64

Pixels = NDArray[np.uint8]
Features = dict[str, NDArray[np.float32]]


class Extractor:
    """A loaded backbone. A photo's features do not depend on the photos that are sent with it."""

    def __init__(
        self, backbone: Backbone, weights: Path | None = None, precision: str = "auto", device: str = ""
    ) -> None:
        keep_freed_memory()
        offered = detect(precision, device)
        with torch.inference_mode():
            self.network: Network = resolve_name(backbone.entry.builder)(backbone.model, weights, offered)
        self.hardware = self.network.hardware or offered
        self.batch = GPU_BATCH if self.hardware.on_gpu else self.network.cpu_batch
        libraries = ("torch", "pillow", *self.network.libraries)
        self.provenance = {
            "weights_sha256": sha256(self.network.weights),
            "precision": self.network.precision,
            "device": self.hardware.name,
            "versions": ", ".join(f"{name} {version(name)}" for name in libraries),
        }

    def extract(
        self, names: Sequence[str], read: Callable[[str], bytes], crop: str = "whole", inverted: bool = False
    ) -> Features:
        """Features by name, for each photo that can be decoded. `read` is called from several threads."""
        while True:
            try:
                with memory_errors():
                    return self._extract(names, lambda name: self.network.frame.fit(read(name), crop, inverted))
            except MemoryError:
                if self.batch == 1:
                    raise
            # Out here, the traceback no longer holds the failed batch's tensors.
            self.batch //= 2
            torch.cuda.empty_cache()

    def _extract(self, names: Sequence[str], pixels_of: Callable[[str], Pixels]) -> Features:
        def fit(name: str) -> Pixels | None:
            try:
                return pixels_of(name)
            except UnreadablePhoto:
                return None

        def run(batch: Sequence[str]) -> dict[str, torch.Tensor]:
            # Every core decodes for a GPU, which is still at work on the last batch. On a CPU, each decodes its own.
            decoded = zip(batch, POOL.map(fit, batch) if self.hardware.on_gpu else map(fit, batch), strict=True)
            readable = {name: pixels for name, pixels in decoded if pixels is not None}
            return dict(zip(readable, self._forward(list(readable.values())), strict=True)) if readable else {}

        batches = [names[start : start + self.batch] for start in range(0, len(names), self.batch)]
        kept = {name: row for rows in on_each_core(run, batches, self.hardware) for name, row in rows.items()}
        if not kept:
            return {}
        features = torch.stack(list(kept.values())).float().cpu().numpy()  # The only wait for the GPU.
        if not np.isfinite(features).all():
            raise InferenceError(
                f"The network's output is not finite in {self.network.precision}. "
                "Check its weights, or set its precision to fp32."
            )
        return dict(zip(kept, features, strict=True))

    @torch.inference_mode()
    def _forward(self, photos: list[Pixels]) -> torch.Tensor:
        # A short batch is filled up, as kernels, and so rounding, are chosen by shape.
        shape = (self.batch, *photos[0].shape)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=self.hardware.on_gpu)
        np.stack(photos + photos[:1] * (self.batch - len(photos)), out=pixels.numpy())
        return self.network.forward(pixels.to(self.hardware.device, non_blocking=True))[: len(photos)]
