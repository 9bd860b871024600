"""CLIP ViT-B/32's image tower (Radford et al., 2021), read one block before its end.

The last block serves CLIP's match to captions, and a linear head does no better on it. The features are the
class token and the mean of the patch tokens.
"""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from inference import weights as hub
from inference.backbones import Network, normaliser, read_tensors
from inference.hardware import Hardware
from inference.linear import linear
from inference.pictures import Frame

MEAN = (0.48145466, 0.4578275, 0.40821073)
STD = (0.26862954, 0.26130258, 0.27577711)
BLOCKS, HEADS, WIDTH, PATCH = 11, 12, 768, 32
CPU_BATCH = 16
ROWS = CPU_BATCH * 50  # tokens
GELU_SLOPE = 1.702  # CLIP's activation is x * sigmoid(1.702 x)


def load(model: str, weights: Path | None, hardware: Hardware) -> Network:
    weights = hub.download(*hub.CLIP)
    tower = _Tower(read_tensors(weights), hardware)
    return Network(tower, Frame(), weights, hardware.precision, CPU_BATCH)


class _Block:
    def __init__(self, tensors: dict[str, Tensor], prefix: str, hardware: Hardware) -> None:
        def pair(name: str) -> tuple[Tensor, Tensor]:
            return tensors[f"{prefix}{name}weight"], tensors[f"{prefix}{name}bias"]

        def norm(name: str) -> Callable[[Tensor], Tensor]:
            weight, bias = (tensor.to(hardware.device, hardware.dtype, copy=True) for tensor in pair(name))
            return lambda x: F.layer_norm(x, [WIDTH], weight, bias)

        self.before_attention, self.before_up = norm("ln_1."), norm("ln_2.")
        self.qkv = linear(*pair("attn.in_proj_"), hardware, ROWS)
        self.mix = linear(*pair("attn.out_proj."), hardware, ROWS)
        # With the slope moved into the weights, the activation is a plain SiLU.
        (up, up_bias), (down, down_bias) = pair("mlp.c_fc."), pair("mlp.c_proj.")
        self.up = linear(up * GELU_SLOPE, up_bias * GELU_SLOPE, hardware, ROWS, silu=True)
        self.down = linear(down / GELU_SLOPE, down_bias, hardware, ROWS)

    def __call__(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.before_attention(x))
        attended = F.scaled_dot_product_attention(*qkv.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4))
        x += self.mix(attended.transpose(1, 2).flatten(2))
        x += self.down(self.up(self.before_up(x)))
        return x


class _Tower:
    def __init__(self, tensors: dict[str, Tensor], hardware: Hardware) -> None:
        def get(name: str) -> Tensor:
            return tensors[f"visual.{name}"].to(hardware.device, copy=True)

        self.dtype = hardware.dtype
        self.normalise = normaliser(MEAN, STD, hardware.device)
        self.embed = linear(get("conv1.weight").permute(0, 2, 3, 1).flatten(1), None, hardware, ROWS)
        self.positions = get("positional_embedding")
        self.positions[0] += get("class_embedding")
        self.first_norm = get("ln_pre.weight"), get("ln_pre.bias")
        self.last_norm = get("ln_post.weight"), get("ln_post.bias")
        self.blocks = [_Block(tensors, f"visual.transformer.resblocks.{n}.", hardware) for n in range(BLOCKS)]

    def __call__(self, pixels: Tensor) -> Tensor:
        grid = self.normalise(pixels).permute(0, 2, 3, 1).to(self.dtype)
        patches = grid.unflatten(2, (-1, PATCH)).unflatten(1, (-1, PATCH)).transpose(2, 3).flatten(3)
        x = F.pad(self.embed(patches.flatten(1, 2)), (0, 0, 1, 0)) + self.positions
        x = F.layer_norm(x, [WIDTH], *self.first_norm).to(self.dtype)
        for block in self.blocks:
            x = block(x)
        x = F.layer_norm(x.float(), [WIDTH], *self.last_norm)
        return torch.cat([x[:, 0], x[:, 1:].mean(1)], 1)
