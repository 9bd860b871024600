"""The one training loop, for classes and for numbers."""

import io
import time
from collections.abc import Generator
from math import ceil
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from inference.errors import InferenceError
from inference.hardware import Hardware, detect, memory_errors, memory_reused, prefer_range
from inference.head import Rows
from inference.registry import Trainable
from inference.training.networks import Network
from inference.training.photos import Pixels

SETTLING_BATCHES = 100


def hardware_for(precision: str) -> Hardware:
    return prefer_range(detect(precision))


def augment(pixels: Tensor, recipe: Trainable) -> Tensor:
    """Mirror and stretch (photo, row, column, RGB), each photo by its own draw."""
    mirrored = torch.rand(len(pixels), 1, 1, 1, device=pixels.device) < recipe.flip
    pixels = torch.where(mirrored, pixels.flip(2), pixels)
    if not recipe.stretch:
        return pixels
    scales = 1 + recipe.stretch * (2 * torch.rand(len(pixels), 2, device=pixels.device) - 1)
    planes = pixels.permute(0, 3, 1, 2).float()
    grid = F.affine_grid(F.pad(torch.diag_embed(1 / scales), (0, 1)), list(planes.shape), align_corners=False)
    return F.grid_sample(planes, grid, padding_mode="border", align_corners=False).permute(0, 2, 3, 1).contiguous()


class Training:
    """A run that can stop after any step. Its chance is a function of the seed and the step, so it resumes exactly.

    Integer `targets` are classes. Others are numbers, which the network learns in standard units.
    """

    def __init__(
        self, network: Network, recipe: Trainable, pixels: Pixels, targets: NDArray,
        rows: Rows, validation: Rows, seed: int, hardware: Hardware,
    ) -> None:  # fmt: skip
        if len(rows) < 2:
            raise InferenceError(f"A network needs at least 2 photos to train on, and this split leaves {len(rows)}.")
        self.recipe, self.pixels, self.seed, self.hardware = recipe, pixels, seed, hardware
        self.rows, self.validation = rows, validation
        self.classifying = targets.dtype.kind == "i"
        self.centre: float = 0 if self.classifying else targets[rows].mean()
        self.spread: float = 1 if self.classifying else targets[rows].std() or 1
        self.targets = targets if self.classifying else ((targets - self.centre) / self.spread).astype(np.float32)
        self.network = network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = getattr(torch.optim, recipe.optimiser)(network.parameters(), lr=recipe.rate)
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.dtype == torch.float16)
        self.batches = ceil(len(rows) / recipe.batch)
        self.step, self.steps = 0, self.batches * recipe.epochs
        self.sums = torch.zeros(2, device=hardware.device)  # of this epoch's losses and right answers
        self.curves: list[dict[str, float]] = []
        self.seconds = 0.0

    def run(self) -> Generator[int, None, None]:
        """Take the steps that are left, and yield the count after each."""
        with memory_reused():
            while self.step < self.steps:
                epoch, taken = divmod(self.step, self.batches)
                order = np.random.default_rng([self.seed, 3, epoch]).permutation(self.rows)
                # Even batches, since batch normalisation learns nonsense from a last one of a few photos.
                for batch in np.array_split(order, self.batches)[taken:]:
                    began = time.perf_counter()
                    self._learn(batch)
                    self.step += 1
                    if self.step % self.batches == 0:
                        self._end_epoch()
                    self.seconds += time.perf_counter() - began
                    yield self.step

    def predict(self, pixels: Pixels, rows: Rows) -> NDArray[np.float64]:
        """(photo, output): a score for each class, or one number."""
        return self._outputs(pixels, rows).cpu().double().numpy() * self.spread + self.centre

    def dump(self) -> IO[bytes]:
        state = {name: part.state_dict() for name, part in self._parts().items()}
        torch.save(state | {"progress": (self.step, self.sums, self.curves, self.seconds)}, out := io.BytesIO())
        out.seek(0)
        return out

    def restore(self, checkpoint: IO[bytes]) -> None:
        state = torch.load(checkpoint, map_location="cpu", weights_only=True)
        for name, part in self._parts().items():
            if state[name]:  # A worker without fp16 has no scaler to save.
                part.load_state_dict(state[name])
        self.step, sums, self.curves, self.seconds = state["progress"]
        self.sums.copy_(sums)

    def _parts(self) -> dict[str, Any]:
        return {"network": self.network, "optimiser": self.optimiser, "scaler": self.scaler}

    def _learn(self, batch: Rows) -> None:
        torch.manual_seed(int(np.random.SeedSequence([self.seed, 4, self.step]).generate_state(1)[0]))
        self.network.train()
        with memory_errors():
            outputs = self._forward(augment(self._send(self.pixels[batch]), self.recipe))
            loss, right = self._marks(outputs, batch)
            self.scaler.scale(loss).backward()
            self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        # Summed where they are, so that the next batch is gathered while a GPU is still at work on this one.
        self.sums += len(batch) * torch.stack([loss.detach(), right])

    def _end_epoch(self) -> None:
        loss, accuracy = (self.sums / len(self.rows)).tolist()
        self._require_finite(bool(np.isfinite(loss)))
        point = {"epoch": len(self.curves) + 1, "training_loss": loss, "training_accuracy": accuracy}
        if self.step == self.steps:
            self._settle_statistics()
        if len(self.validation):
            outputs = self._outputs(self.pixels, self.validation)
            loss, accuracy = map(float, self._marks(outputs, self.validation))
            point |= {"validation_loss": loss, "validation_accuracy": accuracy}
        self.curves.append(point)
        self.sums.zero_()

    @torch.no_grad()
    def _settle_statistics(self) -> None:
        """Measure batch normalisation's statistics afresh, on training photos and without dropout.

        Its running ones trail the weights, enough to halve a small run's accuracy from one epoch to the next.
        """
        self.network.eval()
        layers = [layer for layer in self.network.modules() if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)]
        for layer in layers:
            layer.train().reset_running_stats()
            layer.momentum = None  # a plain mean
        order = np.random.default_rng([self.seed, 6]).permutation(self.rows)
        for batch in np.array_split(order, self.batches)[: SETTLING_BATCHES if layers else 0]:
            self._forward(self._send(self.pixels[batch]))

    @torch.no_grad()
    def _outputs(self, pixels: Pixels, rows: Rows) -> Tensor:
        self.network.eval()
        size = self.recipe.batch
        # The last batch is filled up, as kernels, and so rounding, are chosen by shape.
        batches = np.resize(rows, (ceil(len(rows) / size), size))
        with memory_errors():
            outputs = torch.cat([self._forward(self._send(pixels[batch])) for batch in batches])[: len(rows)]
        self._require_finite(bool(outputs.isfinite().all()))
        return outputs

    def _forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(self.hardware.device.type, self.hardware.dtype, self.hardware.dtype != torch.float32):
            return self.network(pixels.permute(0, 3, 1, 2))

    def _marks(self, outputs: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
        """The mean loss, and the share of classes that are right."""
        targets = self._send(self.targets[rows])
        if self.classifying:
            return F.cross_entropy(outputs, targets), (outputs.argmax(1) == targets).float().mean()
        return F.mse_loss(outputs[:, 0], targets), outputs.new_zeros(())

    def _send(self, array: NDArray) -> Tensor:
        tensor = torch.from_numpy(array)
        pinned = tensor.pin_memory() if self.hardware.device.type == "cuda" else tensor
        return pinned.to(self.hardware.device, non_blocking=True)

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise InferenceError(
                f"Training diverged in {self.hardware.precision}. Check the weights, or set the precision to fp32."
            )
