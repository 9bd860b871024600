import bz2
import hashlib
import io
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import pytest
from PIL import Image

from inference import crops
from inference import landmarks as sources
from inference.errors import InferenceError
from tests.inference.conftest import jpeg


@pytest.fixture
def portrait(shared_data, landmarks):
    return Image.open(shared_data / "london" / "photos" / "001_03.jpg").convert("RGB")


@pytest.mark.parametrize(("turn", "canvas"), [(0, (600, 600)), (15, (1000, 700)), (-10, (2400, 1800))])
def test_a_face_lands_level_on_the_template_with_its_jaw_in_view(portrait, turn, canvas):
    scene = Image.new("RGB", canvas, "white")
    scene.paste(portrait.rotate(turn, fillcolor="white"), (canvas[0] - 600, 0))
    cropped = crops.crop(jpeg(scene), "face")

    (face,) = crops.find_faces(Image.open(io.BytesIO(cropped.jpeg)))
    points = face.landmarks / crops.SIDE
    assert cropped.faces == 1
    assert abs(points[36:42].mean() - crops.TEMPLATE[0]) < 0.02
    assert abs(points[42:48].mean() - crops.TEMPLATE[1]) < 0.02
    assert np.abs(np.r_[points.real, points.imag] - 0.5).max() < 0.4


def test_the_largest_of_several_faces_is_taken(portrait):
    scene = Image.new("RGB", (1000, 600), "white")
    scene.paste(portrait.resize((400, 400)).convert("L"), (0, 0))
    scene.paste(portrait, (400, 0))
    cropped = crops.crop(jpeg(scene), "face")
    red, _, blue = Image.open(io.BytesIO(cropped.jpeg)).getpixel((224, 224))
    assert cropped.faces == 2
    assert red > blue + 20


def test_a_missing_landmark_model_says_what_to_set(monkeypatch, tmp_path):
    monkeypatch.setenv("PAIRLAB_LANDMARKS", str(tmp_path / "absent.dat"))
    with pytest.raises(InferenceError, match="Set PAIRLAB_LANDMARKS"):
        crops.find_faces(Image.new("RGB", (9, 9)))


@pytest.fixture
def maker(monkeypatch, tmp_path):
    """A folder served on loopback in place of the maker's, on a machine with no landmark model."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("PAIRLAB_LANDMARKS", raising=False)
        monkeypatch.setattr(sources, "DEBIAN_LANDMARKS", str(tmp_path / "absent.dat"))
        monkeypatch.setattr(sources, "SOURCE", f"http://127.0.0.1:{server.server_port}/model.bz2")
        monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
        yield tmp_path / "model.bz2"
        server.shutdown()


def test_the_landmark_model_is_fetched_once_and_only_if_its_hash_is_right(maker, monkeypatch):
    with pytest.raises(InferenceError, match=r"could not be downloaded.*Set PAIRLAB_LANDMARKS"):
        sources.locate()
    maker.write_bytes(bz2.compress(b"trees"))
    with pytest.raises(InferenceError, match="not the landmark model"):
        sources.locate()

    monkeypatch.setattr(sources, "SOURCE_SHA256", hashlib.sha256(maker.read_bytes()).hexdigest())
    sources.locate()
    maker.unlink()
    assert sources.locate().read_bytes() == b"trees"
    with pytest.raises(InferenceError, match="68-point"):
        sources.locate("mid-face-landmarks")
