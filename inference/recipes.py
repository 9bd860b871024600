"""What a recipe's name means. Free of torch, so that the site can check a recipe before a worker runs it."""

import re
from dataclasses import dataclass

from inference.errors import InferenceError
from inference.trainable import TRAINABLE


@dataclass(frozen=True)
class Family:
    description: str
    needs_weights: bool = False
    # Part of the feature cache's key: raise it with any change to the family's output.
    revision: int = 1


# Each has a module of the same name in `inference.backbones`.
FAMILIES = {
    "clip": Family("CLIP ViT-B/32"),
    "vgg-net": Family("VGG-16 fc6, trained on ImageNet"),
    "vgg-face": Family("VGG-Face fc6", needs_weights=True),
    "onnx": Family("an ONNX face embedding", needs_weights=True),
    "timm": Family("timm's"),
}
DEFAULT = "clip"
PRECISIONS = ("auto", "fp32")


@dataclass(frozen=True)
class Backbone:
    family: str
    model: str = ""

    @property
    def name(self) -> str:
        return f"{self.family}:{self.model}" if self.model else self.family

    @property
    def description(self) -> str:
        return f"{FAMILIES[self.family].description} {self.model}".strip()

    @property
    def needs_weights(self) -> bool:
        return FAMILIES[self.family].needs_weights


def parse(recipe: str) -> list[Backbone]:
    """The backbones of a recipe such as "default" or "vgg-face + timm:resnet50.a1_in1k"."""
    return [_parse_one(part.strip()) for part in recipe.split("+")]


def _parse_one(name: str) -> Backbone:
    family, _, model = (part.strip() for part in name.partition(":"))
    family = DEFAULT if family.lower() == "default" else family.lower()
    # A bare model name keeps timm from reading a folder or a repository of the caller's choosing.
    if family not in FAMILIES or not re.fullmatch(r"\w[\w.-]*" if family == "timm" else "", model):
        raise InferenceError(
            f"There is no recipe “{name}”. Choose default, vgg-net, vgg-face, onnx or timm:NAME, "
            f"or join several with +. Or train one network: {', '.join(TRAINABLE)}."
        )
    return Backbone(family, model)
