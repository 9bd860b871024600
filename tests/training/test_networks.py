import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import islice
from pkgutil import resolve_name

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torchvision import models

from inference import crops
from inference.errors import InferenceError
from inference.hardware import Hardware
from inference.registry import NETWORKS
from inference.training import midface, networks, photos
from inference.training.loop import Training, augment, hardware_for
from studies.rehearsal.faces import draw_face
from tests.inference.conftest import jpeg

CPU = Hardware(torch.device("cpu"))


@pytest.mark.parametrize(
    ("recipe", "millions"),
    [("maxvit-t", 30.41), ("midface-cnn", 2.05), ("efficientnet-v2", 22.16), ("alexnet", 57.03),
     ("vgg-face-tuned", 134.29), ("vggface2-resnet50", 23.52)],
)  # fmt: skip
def test_each_network_has_its_size_and_stays_on_its_device(recipe, millions):
    with torch.device("meta"):
        network = networks.Network(resolve_name(NETWORKS[recipe].builder)(), 6, "")
        pixels = torch.empty(2, 3, *NETWORKS[recipe].size[::-1], dtype=torch.uint8)
    assert network.body(pixels.float()).shape == (2, network.head.in_features)
    assert round(sum(weights.numel() for weights in network.parameters()) / 1e6, 2) == millions


def test_oxfords_layers_are_found_by_their_published_names():
    with torch.device("meta"):
        vgg, resnet = networks.vgg_face_tuned(), networks.vggface2()
    assert [vgg.name_in_file(name) for name in ("features.28.bias", "classifier.3.weight")] == [
        "conv5_3.bias",
        "fc7.weight",
    ]
    names = {name: resnet.name_in_file(name) for name in resnet.body.state_dict()}
    assert len(set(names.values())) == len(names)
    assert names["bn1.running_var"] == "conv1_7x7_s2_bn.running_var"
    assert names["layer1.0.conv1.weight"] == "conv2_1_1x1_reduce.weight"
    assert names["layer3.0.downsample.1.bias"] == "conv4_1_1x1_proj_bn.bias"


def test_maxvit_takes_every_layer_from_the_hub_or_says_that_it_cannot(tmp_path, monkeypatch):
    theirs = models.maxvit_t().state_dict()
    torch.save(theirs, tmp_path / "published")
    digest = hashlib.sha256((tmp_path / "published").read_bytes()).hexdigest()
    name = f"maxvit_t-{digest[:8]}.pth"
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        published = models.MaxVit_T_Weights.IMAGENET1K_V1.value
        monkeypatch.setattr(published, "url", f"http://127.0.0.1:{hub.server_port}/{name}")
        with pytest.raises(InferenceError, match=r"MaxViT-T could not be downloaded.*from scratch"):
            networks.build("maxvit-t", 3, seed=1)
        (tmp_path / "published").rename(tmp_path / name)
        network = networks.build("maxvit-t", 3, seed=1)
        hub.shutdown()
    assert network.weights_sha256 == digest
    assert all(torch.equal(tensor, theirs[name]) for name, tensor in network.body.state_dict().items())
    assert all(weights.requires_grad for weights in network.parameters())


def test_a_file_that_lacks_a_layer_is_refused(small_network, tmp_path):
    tensors = networks.alexnet().body.state_dict()
    del tensors["1.running_var"]
    torch.save(tensors, tmp_path / "most.pth")
    with pytest.raises(InferenceError, match=r"has no “1\.running_var”"):
        networks.build("alexnet", 2, 0, tmp_path / "most.pth")


def test_the_quick_dropout_drops_its_share():
    out = midface.Dropout(0.45)(torch.ones(16, 32, 20, 20))
    assert out.unique().tolist() == pytest.approx([0, 1 / 0.55])
    assert (out == 0).float().mean((0, 2, 3)).tolist() == pytest.approx([0.45] * 32, abs=0.03)


def test_photos_are_mirrored_and_stretched_as_the_papers_say():
    torch.manual_seed(0)
    pixels = torch.zeros(1000, 4, 200, 3, dtype=torch.uint8)
    pixels[:, :, 20:100] = 1
    assert augment(pixels, NETWORKS["maxvit-t"])[:, 0, 150, 0].float().mean() == pytest.approx(0.8, abs=0.04)
    changed = augment(pixels, NETWORKS["midface-cnn"])[:, 2, :, 0]
    assert changed[:, 150].mean() == pytest.approx(0.5, abs=0.05)
    assert [changed.sum(1).min(), changed.sum(1).max()] == pytest.approx([72, 88], abs=0.5)


def test_a_whole_photo_is_cut_to_its_centre_and_a_crop_is_padded():
    wide = Image.new("RGB", (600, 300), "red")
    wide.paste("blue", (140, 0, 460, 300))
    assert np.asarray(photos.fit(jpeg(wide), (224, 224), "whole"))[..., 0].max() < 60
    assert np.asarray(photos.fit(jpeg(wide), (224, 224), "mid-face"))[112, 0, 0] > 200


def small_run(hardware):
    pixels = np.random.default_rng(0).integers(0, 255, (30, 16, 16, 3), np.uint8)
    network = networks.build("alexnet", 3, 0, from_scratch=True)
    recipe = replace(NETWORKS["alexnet"], epochs=3)
    return Training(network, recipe, pixels, np.arange(30) % 3, np.arange(25), np.arange(25, 30), 0, hardware)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_a_resumed_run_is_the_same_run(small_network, dtype):
    hardware = replace(CPU, dtype=dtype)
    whole, first, second = (small_run(hardware) for _ in range(3))
    seen = set()
    whole.network.body[0].register_forward_hook(lambda layer, inputs, output: seen.add(output.dtype))
    assert list(whole.run()) == list(range(1, 13))
    list(islice(first.run(), 6))
    second.restore(first.dump())
    assert list(second.run()) == list(range(7, 13))
    assert second.curves == whole.curves
    assert np.array_equal(second.predict(second.pixels, np.arange(30)), whole.predict(whole.pixels, np.arange(30)))
    assert seen == {dtype}


def test_divergence_is_reported(small_network):
    run = small_run(CPU)
    nn.init.constant_(run.network.head.weight, float("nan"))
    with pytest.raises(InferenceError, match="diverged"):
        list(run.run())


def test_the_mid_face_cnn_learns_drawn_faces_that_it_has_not_seen():
    """Which of two skin tones, in small batches so that it is over in seconds."""
    rng, pictures, darker = np.random.default_rng(0), {}, []
    for n in range(72):
        face = draw_face(0, "male", rng, rng)
        pictures[n] = jpeg(face.crop((90, 105, 230, 190)))
        darker.append(face.getpixel((160, 150))[0] < 180)
    recipe = replace(NETWORKS["midface-cnn"], epochs=5, batch=16)
    pixels, _ = photos.load(list(pictures), pictures.get, recipe.size, "mid-face")
    labels, test = np.array(darker, int), np.arange(48, 72)
    run = Training(
        networks.build("midface-cnn", 2, 0), recipe, pixels, labels, np.arange(48), test[:0], 0, hardware_for("auto")
    )
    list(run.run())
    assert 0.3 < labels[test].mean() < 0.7
    assert (run.predict(run.pixels, test).argmax(1) == labels[test]).mean() >= 0.85


def test_the_partial_crops_follow_the_eyes(landmarks):
    rng = np.random.default_rng(1)
    face = draw_face(0, "male", rng, rng).rotate(12, Image.Resampling.BICUBIC)
    made = {
        kind: np.asarray(photos.decode(crops.crop(jpeg(face), kind).jpeg, 1024)).astype(int) for kind in crops.CROPS
    }
    assert made["mid-face"].shape == (4 * 86, 4 * 146, 3)
    for x in (35, 111):  # the pupils
        assert made["mid-face"][4 * 22 : 4 * 34, 4 * (x - 6) : 4 * (x + 6)].max(2).min() < 30
    assert (made["mid-face-landmarks"][..., 1] - made["mid-face"][..., 1] > 60).sum() > 1000
    assert made["eyes-barred"][168:190, 150:298].max() < 20
    assert np.abs(made["eyes-barred"][230:] - made["face"][230:]).max() < 10


def test_a_photo_with_no_face_is_never_shown_in_place_of_a_partial_crop(landmarks):
    for kind in set(crops.CROPS) - {"face"}:
        cropped = crops.crop(jpeg(Image.linear_gradient("L").convert("RGB")), kind)
        assert (cropped.faces, np.asarray(photos.decode(cropped.jpeg, 1024)).std((0, 1)).max()) == (0, 0)
