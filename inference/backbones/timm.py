"""Any pretrained timm model, as its pooled features."""

from pathlib import Path

import timm
import torch
from PIL import Image
from torch import Tensor

from inference import weights as hub
from inference.backbones import Network, normaliser
from inference.errors import InferenceError
from inference.hardware import Hardware
from inference.pictures import Frame


def load(model: str, weights: Path | None, hardware: Hardware) -> Network:
    try:
        config = timm.models.get_pretrained_cfg(model)
    except RuntimeError:  # The architecture is known, but not the tag after its dot.
        config = None
    if config is None or not config.hf_hub_id:
        raise InferenceError(f"timm {timm.__version__} has no pretrained model “{model}”.")
    file = Path(config.hf_hub_filename or "model.safetensors")
    if file.suffix == ".bin":
        file = Path(file.name.replace("pytorch_", "")).with_suffix(".safetensors")
    weights = hub.download(config.hf_hub_id, str(file))
    source = {"file": str(weights), "custom_load": False}
    network = timm.create_model(model, pretrained=True, num_classes=0, pretrained_cfg_overlay=source)
    network = network.eval().to(hardware.device)
    normalise = normaliser(config.mean, config.std, hardware.device)

    def forward(pixels: Tensor) -> Tensor:
        # Autocast leaves in fp32 the steps of an unknown network that need it.
        with torch.autocast(hardware.device.type, hardware.dtype, enabled=hardware.dtype != torch.float32):
            return network(normalise(pixels)).flatten(1)

    frame = Frame(config.input_size[-1], Image.Resampling[config.interpolation.upper()])
    return Network(forward, frame, weights, hardware.precision, libraries=("timm",))
