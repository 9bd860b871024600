"""VGG-16 as far as fc6 and its ReLU: the Face-to-BMI paper's features."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from inference.backbones import Network, normaliser, read_tensors
from inference.errors import InferenceError
from inference.hardware import Hardware
from inference.pictures import Frame

STAGES = [[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]
FRAME = Frame(224, Image.Resampling.BILINEAR, oversample=2)
CPU_BATCH = 16

Layer = tuple[Tensor, Tensor]  # its weight and bias


def build(
    weights: Path, layers: Sequence[str], mean: Sequence[float], std: Sequence[float], hardware: Hardware
) -> Network:
    """`layers` are the file's names for the thirteen convolutions and fc6."""
    tensors, names = read_tensors(weights), iter(layers)
    stages: list[list[Layer]] = []
    channels = 3
    for widths in STAGES:
        stages.append([])
        for width in widths:
            stages[-1].append(_layer(tensors, next(names), (width, channels, 3, 3)))
            channels = width
    fc6 = _layer(tensors, next(names), (4096, channels * 7 * 7))
    weight, bias = (tensor.to(hardware.device, hardware.dtype, copy=True) for tensor in fc6)
    convolve = _in_int8(stages) if hardware.int8 else _in_floats(stages, hardware)
    normalise = normaliser(mean, std, hardware.device)

    def forward(pixels: Tensor) -> Tensor:
        # One photo's activations stay in a CPU's cache, while fc6's weights are read once for the batch.
        pieces = [pixels] if hardware.on_gpu else pixels.split(1)
        maps = torch.cat([convolve(normalise(piece)).flatten(1) for piece in pieces])
        return F.linear(maps.to(weight), weight, bias).relu_()

    if hardware.int8:
        return Network(forward, FRAME, weights, "int8", CPU_BATCH, ("openvino",))
    return Network(forward, FRAME, weights, hardware.precision, CPU_BATCH)


def _in_floats(stages: list[list[Layer]], hardware: Hardware) -> Callable[[Tensor], Tensor]:
    def place(layer: Layer) -> Layer:
        weight = layer[0].to(hardware.device, hardware.dtype, copy=True, memory_format=torch.channels_last)
        return weight, layer[1].to(weight)

    placed = [list(map(place, stage)) for stage in stages]

    def convolve(x: Tensor) -> Tensor:
        x = x.to(hardware.dtype)
        for stage in placed:
            for weight, bias in stage:
                x = F.conv2d(x, weight, bias, padding=1).relu_()
            x = F.max_pool2d(x, 2)
        return x

    return convolve


def _in_int8(stages: list[list[Layer]]) -> Callable[[Tensor], Tensor]:
    from inference import int8

    ops = int8.ops
    x = photo = ops.parameter([1, 3, FRAME.side, FRAME.side], np.float32)
    for stage in stages:
        for weight, bias in stage:
            # The photo's values are signed, and the first layer's work is slight.
            x = ops.convolution(x, weight.numpy(), *int8.SAME_SIZE) if x is photo else int8.convolution(x, weight)
            x = ops.relu(x + bias[None, :, None, None].numpy())
        x = ops.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
    return int8.runner(photo, x)


def _layer(tensors: dict[str, Tensor], name: str, shape: tuple[int, ...]) -> Layer:
    weight, bias = tensors.get(f"{name}.weight"), tensors.get(f"{name}.bias")
    if not (isinstance(weight, Tensor) and isinstance(bias, Tensor)):
        raise InferenceError(f"The weights file has no layer “{name}”, so it is not the network expected.")
    if len(shape) == 2 and weight.ndim == 4:  # timm keeps fc6 as a convolution.
        weight = weight.flatten(1)
    if weight.shape != shape or bias.shape != shape[:1]:
        raise InferenceError(f"The weights file's “{name}” has the shape {tuple(weight.shape)}, not {shape}.")
    return weight.float(), bias.float().clone()
