import io
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from inference.landmarks import DEBIAN_LANDMARKS
from studies.rehearsal.faces import draw_face
from tests.inference.tiny_models import write_model


def jpeg(image, **options):
    image.save(out := io.BytesIO(), "JPEG", quality=95, **options)
    return out.getvalue()


def write_onnx(path, seed=0, shape=("n", 3, 16, 16), scales_itself=False):
    """A one-layer embedding network. Returns its matrix."""
    matrix = np.random.default_rng(seed).normal(size=(np.prod(shape[1:]), 24)).astype(np.float32)
    constants = {"matrix": matrix}
    if scales_itself:
        constants |= {"mean": np.float32(127.5), "scale": np.float32(1 / 127.5)}
    scaling = [helper.make_node("Sub", ["in", "mean"], ["less"]), helper.make_node("Mul", ["less", "scale"], ["x"])]
    nodes = [
        *(scaling if scales_itself else []),
        helper.make_node("Flatten", ["x" if scales_itself else "in"], ["flat"]),
        helper.make_node("MatMul", ["flat", "matrix"], ["out"]),
    ]
    graph = helper.make_graph(
        nodes,
        "embedding",
        [helper.make_tensor_value_info("in", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, [shape[0], 24])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]), path)
    return matrix


@pytest.fixture(scope="session")
def faces():
    """JPEGs of drawn faces, by name."""
    rngs = [np.random.default_rng(seed) for seed in range(6)]
    return {f"face {n}": jpeg(draw_face(n / 2 - 1, "male", rng, rng)) for n, rng in enumerate(rngs)}


@pytest.fixture(scope="session")
def landmarks():
    if not Path(DEBIAN_LANDMARKS).is_file():
        pytest.skip("needs Debian's libdlib-data")


@pytest.fixture
def tiny_model(tmp_path, monkeypatch):
    """Makes a model of a given layout, in a cache of its own, and returns its name."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return lambda layout: write_model(tmp_path / "hub", layout)
