"""The device to run on, and the quickest arithmetic that it has."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, MMAP_MAX = -1, -2, -3, -4  # from glibc's malloc.h


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32
    int8: bool = False

    @property
    def on_gpu(self) -> bool:
        return self.device.type != "cpu"

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        return f"CPU ({torch.cpu.get_capabilities().get('cpu_name') or 'unnamed'})"

    @property
    def precision(self) -> str:
        return {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}[self.dtype]


def detect(precision: str = "auto", device: str = "") -> Hardware:
    if device != "cpu" and torch.cuda.is_available():
        # Every batch has one shape, so cuDNN's search for a kernel runs once.
        torch.backends.cudnn.benchmark = True
        # Otherwise "fp32" convolutions would keep only ten bits of mantissa.
        torch.backends.cudnn.allow_tf32 = False
        # fp16 is as quick as bf16 on tensor cores, and three bits more exact.
        quick = precision == "auto" and torch.cuda.get_device_capability() >= (7, 0)
        return Hardware(torch.device("cuda"), torch.float16 if quick else torch.float32)
    if precision == "fp32" or not torch.backends.mkldnn.is_available():
        return Hardware(torch.device("cpu"))
    # Emulated bf16 is slower than fp32, and int8 sums saturate without VNNI.
    has = torch.cpu.get_capabilities()
    dtype = torch.bfloat16 if has.get("avx512_bf16") else torch.float32
    return Hardware(torch.device("cpu"), dtype, int8=bool(has.get("avx512_vnni") or has.get("avx_vnni")))


def keep_freed_memory() -> None:
    """Stop glibc handing each layer's output back to the kernel, which costs VGG a sixth of its time."""
    _tune_malloc({TOP_PAD: 64 * 2**20, MMAP_THRESHOLD: 32 * 2**20})


@contextmanager
def memory_reused() -> Iterator[None]:
    """The same for training, where each step would otherwise fault in gigabytes of fresh pages."""
    _tune_malloc({MMAP_MAX: 0, TRIM_THRESHOLD: -1})
    try:
        yield
    finally:
        _tune_malloc({MMAP_MAX: 2**16, TRIM_THRESHOLD: 64 * 2**20})


def out_of_memory(error: Exception) -> bool:
    # torch's CPU allocator raises a bare RuntimeError.
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)


def _tune_malloc(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
