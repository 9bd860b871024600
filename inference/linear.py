"""A fully connected layer in the hardware's precision."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from inference.hardware import Hardware


def linear(
    weight: Tensor, bias: Tensor | None, hardware: Hardware, rows: int, silu: bool = False
) -> Callable[[Tensor], Tensor]:
    """`rows` is how many the layer will usually be given at once on a CPU."""
    weight = weight.to(hardware.device, hardware.dtype, copy=True)
    bias = None if bias is None else bias.to(weight, copy=True)
    if hardware.dtype == torch.bfloat16:
        # Laid out once for oneDNN, which would otherwise do so at every call.
        packed, then = torch.ops.mkldnn._reorder_linear_weight(weight, rows), "swish" if silu else "none"
        return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, then, [], "")
    return lambda x: F.silu(F.linear(x, weight, bias), inplace=True) if silu else F.linear(x, weight, bias)
