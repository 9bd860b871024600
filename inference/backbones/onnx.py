"""A face-embedding network in an ONNX file, fed as InsightFace feeds ArcFace."""

import os
from dataclasses import replace
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor
from torch.nn import functional as F

from inference.backbones import Network
from inference.errors import InferenceError
from inference.hardware import Hardware
from inference.pictures import Frame

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read as the runtime loads.
import onnxruntime

# The part of the face crop that puts the eyes where ArcFace was trained to find them.
FRAME = Frame(112, windows=dict.fromkeys(["face", "eyes-barred"], (0.166, 0.092, 0.834, 0.760)))
CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"


def load(model: str, weights: Path | None, hardware: Hardware) -> Network:
    assert weights
    graph = _read_graph(weights)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # The extractor runs a batch on each core.
    providers = [CUDA, CPU] if hardware.on_gpu and CUDA in onnxruntime.get_available_providers() else [CPU]
    try:
        session = onnxruntime.InferenceSession(weights.read_bytes(), options, providers)
    except Exception as error:  # Its errors have no common base.
        raise InferenceError(f"ONNX Runtime cannot load the file: {error}") from error

    inputs = session.get_inputs()
    shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type == "tensor(float)" else []
    if len(shape) != 4 or 3 not in (shape[1], shape[3]) or (isinstance(shape[0], int) and shape[0] != 1):
        raise InferenceError("The ONNX network must take one float32 input: an RGB image, or a batch of any size.")
    order = (0, 3, 1, 2) if shape[1] == 3 else (0, 1, 2, 3)
    sides = {length for length in (shape[2:] if shape[1] == 3 else shape[1:3]) if isinstance(length, int)}
    if len(sides) > 1:
        raise InferenceError(f"The ONNX network must take a square image, not {shape}.")
    # Networks converted from MXNet begin by scaling the pixels themselves.
    steps = [node.op_type for node in graph.node if node.op_type not in ("Constant", "Identity")]
    scales_itself = steps[:2] in (["Sub", "Mul"], ["Sub", "Div"])

    def forward(pixels: Tensor) -> Tensor:
        x = pixels.permute(order).cpu().float()
        x = x if scales_itself else x / 127.5 - 1
        pieces = x.split(1) if shape[0] == 1 else [x]
        outputs = [session.run(None, {inputs[0].name: piece.contiguous().numpy()})[0] for piece in pieces]
        return F.normalize(torch.cat([torch.from_numpy(out).float() for out in outputs]).reshape(len(x), -1))

    frame = replace(FRAME, side=sides.pop() if sides else FRAME.side)
    if hardware.on_gpu and CUDA not in session.get_providers():
        hardware = Hardware(torch.device("cpu"), gpu_fault="this ONNX Runtime cannot use the GPU")
    return Network(forward, frame, weights, "fp32", cpu_batch=1, libraries=("onnxruntime",), hardware=hardware)


def _read_graph(path: Path) -> onnx.GraphProto:
    try:
        graph = onnx.load_model_from_string(path.read_bytes()).graph
    except DecodeError as error:
        raise InferenceError("The weights file is not an ONNX model.") from error
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in graph.initializer):
        raise InferenceError("The ONNX model keeps its weights in other files. Export it as a single file.")
    return graph
