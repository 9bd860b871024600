"""VGG-16 as far as fc6 and its ReLU: the Face-to-BMI paper's features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from inference import int8
from inference.backbones import Network, normaliser, read_tensors
from inference.errors import InferenceError
from inference.hardware import Hardware
from inference.linear import linear
from inference.pictures import Frame

STAGES = [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]
FRAME = Frame(224, Image.Resampling.BILINEAR, oversample=2)
CPU_BATCH = 16


def build(
    weights: Path, layers: Sequence[str], mean: Sequence[float], std: Sequence[float], hardware: Hardware
) -> Network:
    """`layers` are the file's names for the thirteen convolutions and fc6."""
    tensors, names = read_tensors(weights), iter(layers)
    stages: list[list[Callable[[Tensor], Tensor]]] = []
    dtype = torch.float32 if hardware.int8 else hardware.dtype
    channels = 3
    for depth, widths in enumerate(STAGES):
        stages.append([])
        for width in widths:
            weight, bias = _layer(tensors, next(names), (width, channels, 3, 3))
            # The first layer's input is signed, and its work is slight.
            if hardware.int8 and channels > 3:
                stages[-1].append(int8.ConvRelu(weight, bias, FRAME.side >> depth))
            else:
                stages[-1].append(_conv_relu(weight.to(hardware.device, dtype), bias))
            channels = width
    fc6 = linear(*_layer(tensors, next(names), (4096, channels * 7 * 7)), hardware, CPU_BATCH)
    normalise = normaliser(mean, std, hardware.device)

    def convolve(pixels: Tensor) -> Tensor:
        x = normalise(pixels).to(dtype)
        for stage in stages:
            for layer in stage:
                x = layer(x)
            x = F.max_pool2d(x, 2) if hardware.on_gpu else _pool(x)
        return x.flatten(1).to(hardware.dtype)

    def forward(pixels: Tensor) -> Tensor:
        # One photo's activations stay in a CPU's cache, while fc6's weights are read once for the batch.
        pieces = [pixels] if hardware.on_gpu else pixels.split(1)
        return fc6(torch.cat([convolve(piece) for piece in pieces])).relu_()

    return Network(forward, FRAME, weights, "int8" if hardware.int8 else hardware.precision, CPU_BATCH)


def _layer(tensors: dict[str, Tensor], name: str, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    weight, bias = tensors.get(f"{name}.weight"), tensors.get(f"{name}.bias")
    if not (isinstance(weight, Tensor) and isinstance(bias, Tensor)):
        raise InferenceError(f"The weights file has no layer “{name}”, so it is not the network expected.")
    if len(shape) == 2 and weight.ndim == 4:  # timm keeps fc6 as a convolution.
        weight = weight.flatten(1)
    if weight.shape != shape or bias.shape != shape[:1]:
        raise InferenceError(f"The weights file's “{name}” has the shape {tuple(weight.shape)}, not {shape}.")
    return weight.float(), bias.float().clone()


def _conv_relu(weight: Tensor, bias: Tensor) -> Callable[[Tensor], Tensor]:
    weight, bias = weight.clone(memory_format=torch.channels_last), bias.to(weight)
    return lambda x: F.conv2d(x, weight, bias, padding=1).relu_()


def _pool(x: Tensor) -> Tensor:
    """Quicker on a CPU than max_pool2d, which also works out where each maximum was."""
    x = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
    return torch.maximum(x[..., ::2], x[..., 1::2])
