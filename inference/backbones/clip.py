"""CLIP ViT-B/32's image tower (Radford et al., 2021), read one block before its end.

The last block serves CLIP's match to captions, and a linear head does no better on it. The features are the
class token and the mean of the patch tokens.
"""

from pathlib import Path
from typing import Any

import timm
import torch
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor

from inference import weights as hub
from inference.backbones import Network, normaliser, read_tensors
from inference.hardware import Hardware
from inference.pictures import Frame
from inference.registry import CLIP

ARCHITECTURE = "vit_base_patch32_clip_quickgelu_224.openai"
CPU_BATCH = 8


def load(model: str, weights: Path | None, hardware: Hardware) -> Network:
    weights = hub.download(*CLIP)
    tower = read_tower(weights)
    if hardware.int8:
        from inference.backbones.clip_int8 import compile_tower

        compiled = compile_tower(tower, CPU_BATCH, bf16=hardware.dtype == torch.bfloat16)
        return Network(compiled, Frame(), weights, "int8", CPU_BATCH, ("openvino",))
    normalise = normaliser(tower.pretrained_cfg["mean"], tower.pretrained_cfg["std"], hardware.device)
    tower.to(hardware.device, hardware.dtype)

    def forward(pixels: Tensor) -> Tensor:
        tokens = tower.forward_features(normalise(pixels).to(hardware.dtype)).float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    return Network(forward, Frame(), weights, hardware.precision, CPU_BATCH, ("timm",))


def read_tower(weights: Path) -> Any:
    with torch.device("meta"):  # Drawing random weights first would take a second.
        tower: Any = timm.create_model(ARCHITECTURE)
    tower.load_state_dict(checkpoint_filter_fn(read_tensors(weights), tower), assign=True)
    del tower.blocks[-1]
    return tower.eval().requires_grad_(False)
