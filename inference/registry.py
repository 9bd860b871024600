"""Every network that Pairlab can run. Free of torch, so that the site can check a recipe before a worker runs it."""

from dataclasses import dataclass

NO_WEIGHTS = "Supply them as a weights file, or train it from scratch, which makes it another model."
HubFile = tuple[str, str]  # a repository on the Hugging Face Hub, and a file in it
CLIP: HubFile = ("timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors")
VGG_NET: HubFile = ("timm/vgg16.tv_in1k", "model.safetensors")
EFFICIENTNET: HubFile = ("timm/efficientnetv2_rw_s.ra2_in1k", "model.safetensors")


@dataclass(frozen=True, kw_only=True)
class Entry:
    description: str  # as the report names it
    label: str  # as the admin offers it; empty if it cannot be picked from a list
    builder: str  # the function that makes it, as "module:name"
    hub_file: HubFile | None = None
    needs_weights: bool = False
    terms: str = ""  # what its makers ask of anyone who uses it


@dataclass(frozen=True, kw_only=True)
class Frozen(Entry):
    """A backbone whose features get a head."""

    revision: int = 1  # Part of the feature cache's key: raise it with any change to what the features are.


@dataclass(frozen=True, kw_only=True)
class Trainable(Entry):
    """A network that learns in every layer. The defaults are the MaxViT paper's (Kalkatawi and Saeed, 2024)."""

    pretrained: bool = True
    crop: str = ""  # The one that it was made for, if any.
    size: tuple[int, int] = (224, 224)  # width and height
    optimiser: str = "Adadelta"
    rate: float = 0.1
    batch: int = 20
    epochs: int = 15
    flip: float = 0.8
    stretch: float = 0


NETWORKS: dict[str, Frozen | Trainable] = {
    "clip": Frozen(
        description="CLIP ViT-B/32",
        label="Default: CLIP ViT-B/32",
        builder="inference.backbones.clip:load",
        hub_file=CLIP,
        terms="The default model is built on OpenAI's CLIP, whose model card limits it to research, and rules out "
        "surveillance and face recognition.",
    ),
    "vgg-net": Frozen(
        description="VGG-16 fc6, trained on ImageNet",
        label="The paper's VGG-Net",
        builder="inference.backbones.vgg_net:load",
        hub_file=VGG_NET,
    ),
    "vgg-face": Frozen(
        description="VGG-Face fc6",
        label="The paper's VGG-Face, from your weights file",
        builder="inference.backbones.vgg_face:load",
        needs_weights=True,
    ),
    "onnx": Frozen(
        description="an ONNX face embedding",
        label="A face embedding such as ArcFace, from your ONNX file",
        builder="inference.backbones.onnx:load",
        needs_weights=True,
    ),
    "timm": Frozen(description="timm's", label="", builder="inference.backbones.timm:load"),
    "maxvit-t": Trainable(
        description="MaxViT-T",
        label="MaxViT-T, retrained from ImageNet",
        builder="inference.training.networks:maxvit",
    ),
    "midface-cnn": Trainable(
        description="the mid-face CNN",
        label="The mid-face CNN, trained from random weights",
        builder="inference.training.networks:midface_cnn",
        pretrained=False,
        crop="mid-face",
        size=(146, 86),
        optimiser="Adam",
        rate=0.001,
        batch=64,
        epochs=150,
        flip=0.5,
        stretch=0.1,
    ),
    "efficientnet-v2": Trainable(
        description="EfficientNetV2-S",
        label="EfficientNetV2-S, retrained from ImageNet",
        builder="inference.training.networks:efficientnet",
        hub_file=EFFICIENTNET,
    ),
    "alexnet": Trainable(
        description="AlexNet",
        label="AlexNet, retrained from ImageNet",
        builder="inference.training.networks:alexnet",
    ),
    "vgg-face-tuned": Trainable(
        description="VGG-Face",
        label="VGG-Face, retrained from your weights file",
        builder="inference.training.networks:vgg_face_tuned",
        needs_weights=True,
    ),
    "vggface2-resnet50": Trainable(
        description="the VGGFace2 ResNet-50",
        label="The VGGFace2 ResNet-50, retrained from your weights file",
        builder="inference.training.networks:vggface2",
        needs_weights=True,
    ),
}
DEFAULT = "clip"


def trainable(name: str) -> Trainable | None:
    network = NETWORKS.get(name)
    return network if isinstance(network, Trainable) else None


def names(kind: type[Entry] = Entry) -> list[str]:
    return [name for name, network in NETWORKS.items() if isinstance(network, kind)]
