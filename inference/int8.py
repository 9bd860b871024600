"""Layers in 8-bit integers, run by OpenVINO on CPUs with VNNI.

No scale is calibrated on photos. Each is known beforehand or taken from the photo in hand, so the result suits any
dataset and does not depend on other photos.
"""

# ruff: noqa: E402
import sys
from collections.abc import Callable
from math import ceil

import numpy as np
import torch
from torch import Tensor

# OpenVINO reports its own import to Intel, unless this package cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino
from openvino import Node
from openvino import opset13 as ops

NEIGHBOUR_CORRELATION = 0.7
TINY = 1e-12
SAME_SIZE = [[1, 1]] * 4  # A 3 x 3 convolution's strides, padding before and after, and dilations.


def runner(pixels: Node, features: Node, between_layers: str = "f32") -> Callable[[Tensor], Tensor]:
    """A graph as a function that each core can call at once."""
    cores = torch.get_num_threads()
    settings = {
        "NUM_STREAMS": cores,
        "INFERENCE_NUM_THREADS": cores,
        "INFERENCE_PRECISION_HINT": between_layers,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = openvino.Core().compile_model(openvino.Model([features], [pixels]), "CPU", settings)
    size = pixels.shape[0]

    def run(photos: Tensor) -> Tensor:
        request = compiled.create_infer_request()
        batches = np.resize(photos.numpy(), (ceil(len(photos) / size), *pixels.shape))  # The graph takes one shape.
        return torch.from_numpy(np.concatenate([request.infer(batch)[0] for batch in batches])[: len(photos)])

    return run


def number(value: float) -> Node:
    return ops.constant(np.array(value, np.float32))


def signed(x: Node, limit: float) -> Node:
    """`x` in 256 levels, as far as `limit` on each side of zero."""
    return _levels(x, -limit * 128 / 127, limit)


def unsigned(x: Node, limit: float) -> Node:
    return _levels(x, 0, limit)


def largest(x: Node, axes: list[int]) -> Node:
    return ops.maximum(ops.reduce_max(x, axes, keep_dims=True), number(TINY))


def shrunk(x: Node, scale: Node) -> Node:
    return ops.multiply(x, number(1) / scale)  # One division for each scale, rather than for each value.


def linear(levels: Node, weight: Tensor) -> Node:
    return ops.matmul(levels, _weights(weight, torch.round), False, True)


def linear_of_pixels(levels: Node, weight: Tensor) -> Node:
    """For RGB pixels in a row, where plain rounding would do more harm than in all the later layers together."""
    return ops.matmul(levels, _weights(weight, _round_along_pixels), False, True)


def lifted_linear(x: Node, weight: Tensor, dip: float) -> Node:
    """For tokens whose values go no further below zero than `dip`.

    Most of them are zero, so they are lifted by a whole number of steps: otherwise all would be rounded the same way.
    """
    step = (ops.reduce_max(x, [2], keep_dims=True) + number(2 * dip)) / number(254)
    lift, scale = ops.ceiling(number(dip) / step) * step, step * number(255)
    product = linear(unsigned(shrunk(x + lift, scale), 1), weight)
    return product * scale - lift * _rounded(weight).sum(1).numpy()


def convolution(x: Node, weight: Tensor) -> Node:
    """A padded 3 x 3 convolution of activations that are not negative."""
    scale = largest(x, [1, 2, 3])
    levels = unsigned(shrunk(x, scale), 1)
    return ops.convolution(levels, _weights(weight, _round_kernels), *SAME_SIZE) * scale


def _levels(x: Node, low: float, high: float) -> Node:
    edges = number(low), number(high)
    return ops.fake_quantize(x, *edges, *edges, 256)


def _scales(weight: Tensor) -> Tensor:
    """One for each output."""
    return weight.abs().amax(list(range(1, weight.ndim)), keepdim=True).clamp(min=TINY) / 127


def _rounded(weight: Tensor) -> Tensor:
    scales = _scales(weight)
    return (weight / scales).round() * scales


def _weights(weight: Tensor, rounding: Callable[[Tensor], Tensor]) -> Node:
    scales = _scales(weight)
    steps = rounding(weight / scales).to(torch.int8).contiguous()
    return ops.convert(ops.constant(steps.numpy()), "f32") * scales.numpy()


def _round_along_pixels(weight: Tensor) -> Tensor:
    """Each weight makes up for the last one's rounding, so that the errors cancel where pixels are alike."""
    totals = weight.unflatten(1, (-1, 3)).cumsum(1).round()
    return totals.diff(dim=1, prepend=torch.zeros_like(totals[:, :1])).clamp(-128, 127).flatten(1)


def _round_kernels(weight: Tensor) -> Tensor:
    """Round one tap at a time, and let its neighbours make up for the error.

    Neighbouring pixels are alike, so this halves the error in the output. It is GPTQ's update (Frantar et
    al., 2023), with an assumed correlation in place of a measured one.
    """
    line = NEIGHBOUR_CORRELATION ** (torch.arange(3)[:, None] - torch.arange(3)).abs()
    spread = torch.linalg.cholesky(torch.kron(line, line).inverse(), upper=True)
    taps = weight.reshape(-1, 9).T.contiguous()
    for tap in range(9):
        rounded = taps[tap].round().clamp(-127, 127)
        taps[tap:].addr_(spread[tap, tap:] / spread[tap, tap], rounded - taps[tap])
        taps[tap] = rounded
    return taps.T.reshape(weight.shape)
