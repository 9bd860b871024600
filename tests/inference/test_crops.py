import io

import numpy as np
import pytest
from PIL import Image

from inference import crops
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
