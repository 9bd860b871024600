"""What a recipe of frozen backbones means."""

import re
from dataclasses import dataclass

from inference.errors import InferenceError
from inference.registry import DEFAULT, NETWORKS, Frozen, Trainable, names


@dataclass(frozen=True)
class Backbone:
    family: str
    model: str = ""

    @property
    def entry(self) -> Frozen:
        entry = NETWORKS[self.family]
        assert isinstance(entry, Frozen)
        return entry

    @property
    def name(self) -> str:
        return f"{self.family}:{self.model}" if self.model else self.family

    @property
    def description(self) -> str:
        return f"{self.entry.description} {self.model}".strip()


def parse(recipe: str) -> list[Backbone]:
    """The backbones of a recipe such as "default" or "vgg-face + timm:resnet50.a1_in1k"."""
    return [_parse_one(part.strip()) for part in recipe.split("+")]


def _parse_one(name: str) -> Backbone:
    family, _, model = (part.strip() for part in name.partition(":"))
    family = DEFAULT if family.lower() == "default" else family.lower()
    # A bare model name keeps timm from reading a folder or a repository of the caller's choosing.
    if family not in names(Frozen) or not re.fullmatch(r"\w[\w.-]*" if family == "timm" else "", model):
        backbones = ", ".join(names(Frozen)).replace(DEFAULT, "default").replace("timm", "timm:NAME")
        raise InferenceError(
            f"There is no recipe “{name}”. Choose from {backbones}, or join several with +. "
            f"Or train one network: {', '.join(names(Trainable))}. A study can also ask vlm:NAME or api:NAME."
        )
    return Backbone(family, model)
