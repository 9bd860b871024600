import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch.nn import functional as F

from inference import extraction, weights
from inference.backbones import clip, vgg, vgg_net
from inference.errors import InferenceError
from inference.extraction import Extractor
from inference.hardware import Hardware
from inference.pictures import GREY, Frame
from inference.recipes import Backbone, parse
from inference.registry import CLIP, VGG_NET
from tests.inference.conftest import jpeg, write_onnx


def features_of(extractor, photos):
    return np.stack(list(extractor.extract(list(photos), photos.get).values()))


def pixels_of(photos, frame):
    return torch.tensor(np.stack([frame.fit(data) for data in photos.values()])).permute(0, 3, 1, 2).float()


def plain_input(photos, frame, network):
    mean, std = (torch.tensor(network.pretrained_cfg[name])[:, None, None] for name in ("mean", "std"))
    return (pixels_of(photos, frame) / 255 - mean) / std


def error(found, expected):
    return np.linalg.norm(found - expected.numpy()) / np.linalg.norm(expected.numpy())


def in_small_batches(*arguments):
    extractor = Extractor(*arguments)
    extractor.batch = 2
    return extractor


@pytest.fixture(scope="module")
def two_faces(faces):
    return dict(list(faces.items())[:2])


@pytest.fixture(scope="module")
def vgg_face(tmp_path_factory):
    """Random weights under the names and shapes of Oxford's file, in its old serialisation."""
    torch.manual_seed(0)
    state, channels = {}, 3
    for stage, (width, depth) in enumerate([(64, 2), (128, 2), (256, 3), (512, 3), (512, 3)], 1):
        for n in range(1, depth + 1):
            state[f"conv{stage}_{n}.weight"] = torch.randn(width, channels, 3, 3) * (2 / 9 / channels) ** 0.5
            state[f"conv{stage}_{n}.bias"], channels = torch.randn(width), width
    for name, shape in {"fc6": (4096, 25088), "fc7": (4096, 4096), "fc8": (2622, 4096)}.items():
        # Overlapping rows keep the file small.
        state[f"{name}.weight"] = (torch.randn(sum(shape)) / 100).as_strided(shape, (1, 1))
        state[f"{name}.bias"] = torch.randn(shape[0])
    path = tmp_path_factory.mktemp("weights") / "vgg_face_dag.pth"
    torch.save(state, path, _use_new_zipfile_serialization=False)
    return path, state


@torch.no_grad()
def test_vgg_face_matches_a_plain_forward_pass(vgg_face, two_faces):
    path, state = vgg_face
    x = pixels_of(two_faces, vgg.FRAME) - torch.tensor([129.186, 104.762, 93.594])[:, None, None]
    for name in [key.removesuffix(".bias") for key in state if key.startswith("conv") and "bias" in key]:
        x = F.conv2d(x, state[f"{name}.weight"], state[f"{name}.bias"], padding=1).relu()
        if name in {"conv1_2", "conv2_2", "conv3_3", "conv4_3", "conv5_3"}:
            x = F.max_pool2d(x, 2)
    expected = F.linear(x.flatten(1), state["fc6.weight"], state["fc6.bias"]).relu()

    assert error(features_of(in_small_batches(Backbone("vgg-face"), path, "fp32"), two_faces), expected) < 1e-4
    assert error(features_of(in_small_batches(Backbone("vgg-face"), path), two_faces), expected) < 0.05


@torch.no_grad()
def test_vgg_net_matches_timms_fc6_whatever_the_batch(faces, two_faces):
    with torch.device("meta"):
        plain = timm.create_model("vgg16.tv_in1k")
    plain.load_state_dict(timm.models.load_state_dict(weights.download(*VGG_NET)), assign=True)
    expected = plain.pre_logits.fc1(plain.features(plain_input(two_faces, vgg.FRAME, plain))).relu().flatten(1)

    extractor = in_small_batches(Backbone("vgg-net"))
    found = features_of(extractor, two_faces)
    assert error(found, expected) < 0.04
    others = {"black": jpeg(Image.new("RGB", (50, 50))), "face 0": faces["face 0"]}
    assert np.array_equal(features_of(extractor, others)[1], found[0])


@torch.no_grad()
def test_the_default_matches_timms_clip(two_faces):
    source = {"file": str(weights.download(*CLIP))}
    name = "vit_base_patch32_clip_quickgelu_224.openai"
    plain = timm.create_model(name, pretrained=True, num_classes=0, pretrained_cfg_overlay=source).eval()
    plain.blocks = plain.blocks[:-1]
    tokens = plain.forward_features(plain_input(two_faces, Frame(), plain))
    expected = torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], 1)

    assert error(features_of(in_small_batches(*parse("default"), None, "fp32"), two_faces), expected) < 1e-4
    assert error(features_of(in_small_batches(*parse("default")), two_faces), expected) < 0.05


@pytest.mark.parametrize("recipe", ["default", "timm:resnet18.a1_in1k"])
def test_features_do_not_depend_on_batch_mates(recipe, faces):
    extractor = Extractor(*parse(recipe))
    together = features_of(extractor, faces)
    assert len(np.unique(together, axis=0)) == len(faces)
    assert np.array_equal(features_of(extractor, {"alone": faces["face 5"]})[0], together[5])


@torch.no_grad()
def test_a_timm_model_matches_timm(two_faces):
    plain = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    extractor = Extractor(*parse("timm:resnet18.a1_in1k"), precision="fp32")
    assert error(features_of(extractor, two_faces), plain(plain_input(two_faces, Frame(), plain))) < 1e-4
    assert extractor.provenance["precision"] == "fp32"
    assert "timm" in extractor.provenance["versions"]


@pytest.mark.parametrize("name", ["no_such_net", "resnet18.no_such_tag"])
def test_an_unknown_timm_model_is_named(name):
    with pytest.raises(InferenceError, match=f"no pretrained model “{name}”"):
        Extractor(Backbone("timm", name))


@pytest.mark.parametrize(
    ("shape", "scales_itself"), [(("n", 3, 16, 16), False), ((1, 3, 16, 16), True), (("n", 16, 16, 3), False)]
)
def test_an_onnx_network_is_fed_as_arcface_is(shape, scales_itself, tmp_path, faces):
    matrix = write_onnx(tmp_path / "net.onnx", shape=shape, scales_itself=scales_itself)
    x = (pixels_of(faces, Frame(16)) - 127.5) / 127.5
    expected = F.normalize((x if shape[1] == 3 else x.permute(0, 2, 3, 1)).flatten(1) @ torch.tensor(matrix))
    assert error(features_of(in_small_batches(Backbone("onnx"), tmp_path / "net.onnx"), faces), expected) < 1e-5


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_weights_file_cannot_run_code(tmp_path):
    torch.save({"conv1_1.weight": Touch(tmp_path / "ran")}, tmp_path / "weights.pth")
    with pytest.raises(InferenceError, match="runs no code"):
        Extractor(Backbone("vgg-face"), tmp_path / "weights.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("family", "content", "message"),
    [
        ("vgg-face", {"features.0.weight": torch.zeros(1)}, "no layer “conv1_1”"),
        ("vgg-face", {"conv1_1.weight": torch.zeros(1), "conv1_1.bias": torch.zeros(64)}, r"shape \(1,\)"),
        ("vgg-face", [torch.zeros(1)], "not a state dict"),
        ("onnx", {}, "not an ONNX model"),
    ],
)
def test_the_wrong_weights_file_is_explained(family, content, message, tmp_path):
    torch.save(content, tmp_path / "weights.pth")
    with pytest.raises(InferenceError, match=message):
        Extractor(Backbone(family), tmp_path / "weights.pth")


@pytest.mark.parametrize("fits", [2, 0])
def test_a_batch_that_runs_out_of_memory_is_halved(fits, tmp_path, faces):
    write_onnx(tmp_path / "net.onnx")
    extractor = Extractor(Backbone("onnx"), tmp_path / "net.onnx")
    expected, forward = features_of(extractor, faces), extractor.network.forward

    def cramped(pixels):
        return forward(pixels) if len(pixels) <= fits else torch.empty(2**60, dtype=torch.uint8)

    extractor.network, extractor.batch = replace(extractor.network, forward=cramped), 8
    if fits:
        assert features_of(extractor, faces) == pytest.approx(expected, abs=1e-5)
        assert extractor.batch == fits
    else:
        with pytest.raises(MemoryError):
            features_of(extractor, faces)


def test_the_default_keeps_its_features_in_a_gpus_precision(two_faces, monkeypatch):
    expected = features_of(in_small_batches(Backbone("clip"), None, "fp32"), two_faces)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    monkeypatch.setattr(extraction, "detect", lambda *_: Hardware(device, torch.float16))
    assert error(features_of(in_small_batches(Backbone("clip")), two_faces), torch.tensor(expected)) < 0.005


@pytest.mark.parametrize("family", [clip, vgg_net])
def test_the_gpu_path_keeps_every_tensor_on_its_device(family):
    # Like CUDA, the meta device refuses to mix with the CPU.
    network = family.load("", None, Hardware(torch.device("meta"), torch.float16))
    out = network.forward(torch.empty(64, 224, 224, 3, dtype=torch.uint8, device="meta"))
    assert (out.device.type, out.shape) == ("meta", (64, 1536 if family is clip else 4096))


def test_a_frame_pads_a_photo_upright_without_stretching_it():
    exif = Image.Exif()
    exif[0x0112] = 6  # Stored on its side.
    pixels = Frame(100).fit(jpeg(Image.new("L", (4000, 2000), 255), exif=exif))
    assert (pixels[:, 25:75] > 250).all()
    assert (pixels[:, :25] == GREY).all() and (pixels[:, 75:] == GREY).all()


def test_a_frame_looks_through_its_window_only_for_that_crop():
    image = Image.new("RGB", (400, 400))
    image.paste("white", (90, 90, 310, 310))
    image.save(data := io.BytesIO(), "PNG")
    frame = Frame(50, windows={"face": (0.25, 0.25, 0.75, 0.75)})
    assert (frame.fit(data.getvalue(), "face").min(), frame.fit(data.getvalue()).min()) == (255, 0)
