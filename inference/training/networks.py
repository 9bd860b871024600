"""Each trainable network, with its first weights and a new last layer."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import timm
import torch
from torch import Tensor, nn
from torchvision import models

from inference import weights as hub
from inference.backbones import read_tensors, vgg_face
from inference.backbones.vgg_net import MEAN, STD
from inference.errors import InferenceError
from inference.registry import EFFICIENTNET, NO_WEIGHTS, trainable
from inference.training import midface


@dataclass(frozen=True)
class Architecture:
    """A network as far as its last layer."""

    body: nn.Module
    width: int
    mean: Sequence[float] = MEAN
    std: Sequence[float] = STD
    download: Callable[[], Path] | None = None
    name_in_file: Callable[[str], str] = str


class Network(nn.Module):
    def __init__(self, architecture: Architecture, outputs: int, weights_sha256: str) -> None:
        super().__init__()
        self.body, self.head = architecture.body, nn.Linear(architecture.width, outputs)
        self.shift = nn.Buffer(255 * torch.tensor(architecture.mean)[:, None, None], persistent=False)
        self.scale = nn.Buffer(255 * torch.tensor(architecture.std)[:, None, None], persistent=False)
        self.weights_sha256 = weights_sha256  # empty after a random start

    def forward(self, pixels: Tensor) -> Tensor:
        """From (photo, RGB, row, column), valued 0 to 255."""
        features = self.body((pixels - self.shift) / self.scale)
        # In 16 bits, predictions would fall on a few hundred values, and tie.
        with torch.autocast(pixels.device.type, enabled=False):
            return self.head(features.float())


def build(recipe: str, outputs: int, seed: int, weights: Path | None = None, from_scratch: bool = False) -> Network:
    torch.manual_seed(seed)
    entry = trainable(recipe)
    assert entry
    architecture: Architecture = resolve_name(entry.builder)()
    if from_scratch or not entry.pretrained:
        return Network(architecture, outputs, "")
    if not weights:
        assert architecture.download
        try:
            weights = architecture.download()
        except (InferenceError, OSError, RuntimeError) as error:
            name = entry.description
            raise InferenceError(f"The ImageNet weights of {name} could not be downloaded. {NO_WEIGHTS}") from error
    _load(architecture, read_tensors(weights), entry.description)
    return Network(architecture, outputs, hub.sha256(weights))


def _load(architecture: Architecture, tensors: dict[str, Tensor], description: str) -> None:
    """All or nothing: a layer that the file lacks would stay random without anyone knowing."""
    for name, own in architecture.body.state_dict().items():
        if own.is_floating_point():
            found = tensors.get(theirs := architecture.name_in_file(name))
            if not isinstance(found, Tensor) or found.shape != own.shape:
                raise InferenceError(
                    f"The weights file has no “{theirs}” of the shape {tuple(own.shape)}, so it is not {description}."
                )
            own.copy_(found)


def _from_pytorch_hub(weights: models.WeightsEnum) -> Path:
    """A file's name ends in the start of its hash, and the file appears only once it has matched."""
    path = Path(torch.hub.get_dir(), "checkpoints", Path(weights.url).name)
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(weights.url, str(path), path.stem.rpartition("-")[2], progress=False)
    return path


def maxvit() -> Architecture:
    body = models.maxvit_t()
    del body.classifier[-1]
    return Architecture(body, 512, download=lambda: _from_pytorch_hub(models.MaxVit_T_Weights.IMAGENET1K_V1))


def alexnet() -> Architecture:
    body = models.alexnet()
    del body.classifier[-1]
    return Architecture(body, 4096, download=lambda: _from_pytorch_hub(models.AlexNet_Weights.IMAGENET1K_V1))


def efficientnet() -> Architecture:
    body = timm.create_model(EFFICIENTNET[0].removeprefix("timm/"), num_classes=0)
    return Architecture(body, 1792, download=lambda: hub.download(*EFFICIENTNET))


def vgg_face_tuned() -> Architecture:
    body = models.vgg16()
    del body.classifier[-1]
    layers = [name for name, layer in body.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    oxford = dict(zip(layers, [*vgg_face.LAYERS, "fc7"], strict=True))

    def name_in_file(name: str) -> str:
        layer, _, tensor = name.rpartition(".")
        return f"{oxford[layer]}.{tensor}"

    return Architecture(body, 4096, vgg_face.MEAN, vgg_face.STD, name_in_file=name_in_file)


def vggface2() -> Architecture:
    """The first ResNet-50, which pools without padding and strides in a block's first convolution."""
    body = models.resnet50()
    body.fc, body.maxpool = nn.Identity(), nn.MaxPool2d(3, 2, ceil_mode=True)
    for stage in (body.layer2, body.layer3, body.layer4):
        stage[0].conv1.stride, stage[0].conv2.stride = (2, 2), (1, 1)
    roles = {"1": "1x1_reduce", "2": "3x3", "3": "1x1_increase", "0": "1x1_proj"}

    def name_in_file(name: str) -> str:
        name = name.replace("downsample.0", "conv0").replace("downsample.1", "bn0")
        ((stage, block, kind, role, tensor),) = re.findall(r"(?:layer(\d)\.(\d)\.)?(conv|bn)(\d)\.(\w+)", name)
        layer = f"conv{int(stage) + 1}_{int(block) + 1}_{roles[role]}" if stage else "conv1_7x7_s2"
        return f"{layer}{'_bn' * (kind == 'bn')}.{tensor}"

    mean = [level / 255 for level in (131.0912, 103.8827, 91.4953)]
    return Architecture(body, 2048, mean, vgg_face.STD, name_in_file=name_in_file)


def midface_cnn() -> Architecture:
    return Architecture(midface.build(), midface.DENSE[-1], (0, 0, 0), (1, 1, 1))
