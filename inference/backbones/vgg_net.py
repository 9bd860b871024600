"""VGG-16 trained on ImageNet, with torchvision's weights."""

from pathlib import Path

from inference import weights as hub
from inference.backbones import Network, vgg
from inference.hardware import Hardware
from inference.registry import VGG_NET

LAYERS = [f"features.{n}" for n in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)] + ["pre_logits.fc1"]
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load(model: str, weights: Path | None, hardware: Hardware) -> Network:
    return vgg.build(hub.download(*VGG_NET), LAYERS, MEAN, STD, hardware)
