"""The networks that are trained in every layer, and how. Free of torch, like `recipes`."""

from dataclasses import dataclass

NO_WEIGHTS = (
    "Supply them as `weights`, or set from_scratch = true to train from random weights, which is another model."
)


@dataclass(frozen=True)
class Recipe:
    """The defaults are the MaxViT paper's (Kalkatawi and Saeed, 2024)."""

    description: str
    start: str  # Where its first weights come from: "hub", "file" or, by design, "random".
    crop: str = ""  # The one that it was made for, if any.
    size: tuple[int, int] = (224, 224)  # width and height
    optimiser: str = "Adadelta"
    rate: float = 0.1
    batch: int = 20
    epochs: int = 15
    flip: float = 0.8
    stretch: float = 0


TRAINABLE = {
    "maxvit-t": Recipe("MaxViT-T", "hub"),
    "efficientnet-v2": Recipe("EfficientNetV2-S", "hub"),
    "alexnet": Recipe("AlexNet", "hub"),
    "vgg-face-tuned": Recipe("VGG-Face", "file"),
    "vggface2-resnet50": Recipe("the VGGFace2 ResNet-50", "file"),
    "midface-cnn": Recipe(
        "the mid-face CNN", "random", "mid-face", (146, 86), "Adam", 0.001, batch=64, epochs=150, flip=0.5, stretch=0.1
    ),
}
