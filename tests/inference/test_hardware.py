"""With no card to hand, torch's own reports of one are stood in for."""

import subprocess
import sys
import warnings

import pytest
import torch

from inference import extraction, hardware
from inference.extraction import Extractor
from inference.hardware import Hardware, detect, memory_errors
from inference.recipes import Backbone
from tests.inference.conftest import write_onnx


@pytest.fixture(autouse=True)
def fresh_look():
    hardware._gpu_fault.cache_clear()
    yield
    hardware._gpu_fault.cache_clear()


@pytest.mark.parametrize(
    ("capability", "used"), [((6, 1), False), ((7, 0), False), ((7, 5), True), ((8, 9), True), ((13, 0), True)]
)
def test_a_card_with_no_kernels_gives_way_to_the_cpu(capability, used, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_86", "sm_90", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda *_: "Card")
    assert detect().on_gpu == used
    assert ("no kernels for the Card" in detect().name) != used


def test_an_old_driver_is_given_as_the_reason(monkeypatch):
    def unavailable():
        warnings.warn(
            "CUDA initialization: The NVIDIA driver on your system is too old (found version 11040).", stacklevel=1
        )
        return False

    monkeypatch.setattr(torch.cuda, "is_available", unavailable)
    assert "because the NVIDIA driver is too old" in detect().name


@pytest.mark.parametrize(
    ("words", "raised"),
    [
        ("CUDA error: out of memory", MemoryError),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", MemoryError),
        ("CUDA error: an illegal memory access was encountered", RuntimeError),
    ],
)
def test_each_way_of_running_out_of_memory_is_known(words, raised):
    with pytest.raises(raised), memory_errors():
        raise RuntimeError(words)


def test_an_onnx_model_that_cannot_use_the_gpu_gets_every_core(tmp_path, monkeypatch, faces):
    write_onnx(tmp_path / "net.onnx")
    monkeypatch.setattr(extraction, "detect", lambda *_: Hardware(torch.device("cuda"), torch.float16))
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    extractor = Extractor(Backbone("onnx"), tmp_path / "net.onnx")
    assert not extractor.hardware.on_gpu
    assert len(extractor.extract(list(faces), faces.get)) == len(faces)


def test_openvinos_telemetry_is_its_stub():
    from inference import int8

    assert int8.openvino.tools.ovc.telemetry_utils.tm.__name__.endswith("telemetry_stub")


def test_the_last_step_of_scoring_needs_nothing_from_the_scoring_extra():
    extra = ["dlib", "huggingface_hub", "openvino", "safetensors", "threadpoolctl", "timm", "torch", "transformers"]
    code = f"import sys, django; sys.modules.update(dict.fromkeys({extra})); django.setup(); "
    subprocess.run(
        [sys.executable, "-c", code + "from studies.scoring import answering, crops, predictions"], check=True
    )
