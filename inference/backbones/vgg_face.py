"""VGG-Face (Parkhi et al., 2015), from a file laid out as Oxford's vgg_face_dag.pth."""

from pathlib import Path

from inference.backbones import Network, vgg
from inference.hardware import Hardware

LAYERS = [f"conv{s}_{n + 1}" for s, stage in enumerate(vgg.STAGES, 1) for n in range(len(stage))] + ["fc6"]
# It takes RGB from 0 to 255, less these means.
MEAN, STD = [mean / 255 for mean in (129.186, 104.762, 93.594)], [1 / 255] * 3


def load(model: str, weights: Path | None, hardware: Hardware) -> Network:
    assert weights
    return vgg.build(weights, LAYERS, MEAN, STD, hardware)
