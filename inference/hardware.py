"""The device to run on, and the quickest arithmetic that it has."""

import ctypes
import logging
import platform
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import torch

TRIM_THRESHOLD, TOP_PAD, MMAP_THRESHOLD, MMAP_MAX = -1, -2, -3, -4  # from glibc's malloc.h
# How torch's CPU allocator, CUDA, cuBLAS, cuDNN and ONNX Runtime say it, with no class of error for it.
NO_MEMORY = ("allocate memory", "out of memory", "_ALLOC_FAILED", "ALLOCATION_FAILED", "bad_alloc")
POOL = ThreadPoolExecutor(torch.get_num_threads(), initializer=torch.set_num_threads, initargs=(1,))

Piece = TypeVar("Piece")
Outcome = TypeVar("Outcome")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32
    int8: bool = False
    gpu_fault: str = ""  # Why a GPU that is there is not used.

    @property
    def on_gpu(self) -> bool:
        return self.device.type != "cpu"

    @property
    def name(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        name = f"CPU ({torch.cpu.get_capabilities().get('cpu_name') or 'unnamed'})"
        return f"{name} because {self.gpu_fault}" if self.gpu_fault else name

    @property
    def precision(self) -> str:
        return {torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}[self.dtype]


def detect(precision: str = "auto", device: str = "") -> Hardware:
    gpu_fault = "" if device == "cpu" else _gpu_fault()
    if device != "cpu" and not gpu_fault and torch.cuda.is_available():
        # Every batch has one shape, so cuDNN's search for a kernel runs once.
        torch.backends.cudnn.benchmark = True
        # Otherwise "fp32" convolutions would keep only ten bits of mantissa.
        torch.backends.cudnn.allow_tf32 = False
        # fp16 is as quick as bf16 on tensor cores, and three bits more exact.
        quick = precision == "auto" and torch.cuda.get_device_capability() >= (7, 0)
        return Hardware(torch.device("cuda"), torch.float16 if quick else torch.float32)
    if precision == "fp32" or not torch.backends.mkldnn.is_available():
        return Hardware(torch.device("cpu"), gpu_fault=gpu_fault)
    # Emulated bf16 is slower than fp32, and int8 sums saturate without VNNI.
    has = torch.cpu.get_capabilities()
    dtype = torch.bfloat16 if has.get("avx512_bf16") else torch.float32
    return Hardware(torch.device("cpu"), dtype, bool(has.get("avx512_vnni") or has.get("avx_vnni")), gpu_fault)


@cache
def _gpu_fault() -> str:
    """Why torch cannot use this machine's GPU. Empty if it can, or if there is none."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    fault = ""
    if not available and any("too old" in str(warning.message) for warning in raised):
        fault = f"the NVIDIA driver is too old for torch {torch.__version__}"
    elif available and not _has_kernels(torch.cuda.get_device_capability(), torch.cuda.get_arch_list()):
        fault = f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name()}"
    if fault:
        logger.warning("Scoring runs on the CPU, because %s.", fault)
    return fault


def _has_kernels(capability: tuple[int, int], architectures: list[str]) -> bool:
    """Machine code ("sm_86") runs on later cards of its own generation, and PTX ("compute_90") on any later card."""
    builds = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return not builds or any(  # AMD's builds name none of these.
        (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])
        for kind, major, minor in builds
    )


def prefer_range(hardware: Hardware) -> Hardware:
    """Gradients and language models need range more than digits. Older cards keep fp16."""
    if hardware.dtype == torch.float16 and torch.cuda.is_bf16_supported(including_emulation=False):
        return replace(hardware, dtype=torch.bfloat16)
    return hardware


def on_each_core(work: Callable[[Piece], Outcome], pieces: Iterable[Piece], hardware: Hardware) -> list[Outcome]:
    """A piece to each core beats sharing one between them: no thread waits for another. One thread feeds a GPU."""
    return list(map(work, pieces) if hardware.on_gpu else POOL.map(work, pieces))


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


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raise MemoryError for each library's own way of running out."""
    try:
        yield
    except Exception as error:
        if isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in NO_MEMORY):
            raise MemoryError from None
        raise


def _tune_malloc(options: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)
