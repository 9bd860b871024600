"""The default backbone in 8-bit integers.

A few of CLIP's channels are many times larger than the rest, and would use up the 256 levels. So the tokens are kept
in a rotated basis, which spreads those channels over all the others and changes nothing else (as in QuaRot: Ashkboos
et al., 2024). Normalised tokens then look Gaussian, and one fixed range fits them all.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from inference import int8
from inference.int8 import Node, number, ops

GAUSSIAN_RANGE = 4.0
GELU_SLOPE = 1.702  # CLIP's activation is x * sigmoid(1.702 x),
GELU_DIP = 0.164  # which never falls further below zero than this.

Layers = Any  # timm's tower or one of its blocks, whose parts torch leaves untyped.


def compile_tower(tower: Layers, batch: int, bf16: bool) -> Callable[[Tensor], Tensor]:
    """From uint8 (photo, row, column, RGB) to the class token and the mean patch token, side by side."""
    rotation = _rotation(tower.embed_dim)
    pixels = ops.parameter([batch, *tower.patch_embed.img_size, 3], np.uint8)
    x = _embed(tower, pixels)
    weight, bias = _reading(rotation.T, torch.zeros(()), tower.norm_pre)
    x = ops.matmul(_normalised(x, tower.norm_pre), weight.numpy(), False, True) + bias.numpy()
    for block in tower.blocks:
        x = x + _attention(block, x, rotation)
        x = x + _perceptron(block, x, rotation)
    tokens_of = int8.runner(pixels, _normalised(x, tower.norm), "bf16" if bf16 else "f32")
    back, shift = rotation.T * tower.norm.weight, tower.norm.bias.clone()

    def forward(photos: Tensor) -> Tensor:
        tokens = tokens_of(photos)
        return (torch.stack([tokens[:, 0], tokens[:, 1:].mean(1)], 1) @ back + shift).flatten(1)

    return forward


def _rotation(width: int) -> Tensor:
    """A random one that leaves the vector of ones where it is, and so commutes with a layer norm."""
    columns = torch.randn(width, width, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    columns[:, 0] = 1
    basis = torch.linalg.qr(columns).Q
    shuffled = [0, *range(2, width), 1]
    return (basis @ basis[:, shuffled].T).float()


def _embed(tower: Layers, pixels: Node) -> Node:
    """Pixels are 8-bit already, so their mean and spread go into the weights."""
    (rows, columns), (side, _) = tower.patch_embed.grid_size, tower.patch_embed.patch_size
    grid = ops.transpose(ops.reshape(pixels, [-1, rows, side, columns, side * 3], False), [0, 1, 3, 2, 4])
    patches = ops.convert(ops.reshape(grid, [0, rows * columns, -1], True), "f32")
    mean, spread = (255 * torch.tensor(tower.pretrained_cfg[name]) for name in ("mean", "std"))
    weight = tower.patch_embed.proj.weight.permute(0, 2, 3, 1) / spread
    centred = int8.signed(patches - number(128), 127)
    offset = (weight * (128 - mean)).sum((1, 2, 3))
    x = ops.pad(int8.linear_of_pixels(centred, weight.flatten(1)), [0, 1, 0], [0, 0, 0], "constant")
    first = tower.cls_token[0]
    return x + (tower.pos_embed + torch.cat([first, offset.expand(rows * columns, -1)])).numpy()


def _attention(block: Layers, x: Node, rotation: Tensor) -> Node:
    attention = block.attn
    weight, bias = _reading(attention.qkv.weight, attention.qkv.bias, block.norm1)
    levels = int8.signed(_normalised(x, block.norm1), GAUSSIAN_RANGE)
    heads = []
    for own_weight, own_bias in zip((weight @ rotation).chunk(3), bias.chunk(3), strict=True):
        projected = int8.linear(levels, own_weight) + own_bias.numpy()
        heads.append(ops.transpose(ops.reshape(projected, [0, 0, attention.num_heads, -1], True), [0, 2, 1, 3]))
    attended = ops.reshape(ops.transpose(ops.scaled_dot_product_attention(*heads), [0, 2, 1, 3]), [0, 0, -1], True)
    scale = int8.largest(ops.abs(attended), [2])
    mixed = int8.linear(int8.signed(int8.shrunk(attended, scale), 1), rotation.T @ attention.proj.weight)
    return mixed * scale + (attention.proj.bias @ rotation).numpy()


def _perceptron(block: Layers, x: Node, rotation: Tensor) -> Node:
    up, down = block.mlp.fc1, block.mlp.fc2
    weight, bias = _reading(up.weight, up.bias, block.norm2)
    levels = int8.signed(_normalised(x, block.norm2), GAUSSIAN_RANGE)
    hidden = ops.swish(int8.linear(levels, weight @ rotation) + bias.numpy(), number(GELU_SLOPE))
    return int8.lifted_linear(hidden, rotation.T @ down.weight, GELU_DIP) + (down.bias @ rotation).numpy()


def _normalised(x: Node, norm: nn.LayerNorm) -> Node:
    return ops.mvn(x, [2], True, norm.eps, "inside_sqrt")


def _reading(weight: Tensor, bias: Tensor, norm: nn.LayerNorm) -> tuple[Tensor, Tensor]:
    """A layer that follows a norm, with the norm's scale and shift moved into it."""
    return weight * norm.weight, weight @ norm.bias + bias
