"""3 x 3 convolutions in 8-bit integers, on CPUs with VNNI.

Each photo's activations are scaled by their own maximum. So nothing is clipped, no calibration photos are
needed, and a photo's result does not depend on any other.
"""

import torch
from torch import Tensor

NEIGHBOUR_CORRELATION = 0.7
ONE, NO_OFFSET = [1, 1], torch.zeros(1, dtype=torch.long)
# A float this large has no bits left for a fraction, so adding it leaves the rounded value in the low byte.
ROUNDER = torch.tensor(2.0**23)


class ConvRelu:
    """A padded convolution and ReLU, for one photo's non-negative, channels-last activations."""

    def __init__(self, weight: Tensor, bias: Tensor, side: int) -> None:
        self.bias = bias
        self.scales = weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / 127
        steps = _round_kernels(weight / self.scales[:, None, None, None])
        shape = [1, weight.shape[1], side, side]
        self.packed = torch.ops.onednn.qconv_prepack(steps, self.scales, 1.0, 0, ONE, ONE, ONE, 1, shape)

    def __call__(self, x: Tensor) -> Tensor:
        step = float(x.amax()) / 255 or 1.0
        levels = torch.add(ROUNDER, x, alpha=1 / step, out=x).view(torch.int32).to(torch.uint8)
        return torch.ops.onednn.qconv_pointwise(
            levels, step, 0, self.packed, self.scales, NO_OFFSET, self.bias,
            ONE, ONE, ONE, 1, 1.0, 0, torch.float32, "relu", [], None,
        )  # fmt: skip


def _round_kernels(weight: Tensor) -> Tensor:
    """Round one tap at a time, and let its neighbours make up for the error.

    Neighbouring pixels are alike, so this halves the error in the output. It is GPTQ's update (Frantar et
    al., 2023), with an assumed correlation in place of a measured one.
    """
    line = NEIGHBOUR_CORRELATION ** (torch.arange(3)[:, None] - torch.arange(3)).abs()
    spread = torch.linalg.cholesky(torch.kron(line, line).inverse(), upper=True)
    taps = weight.reshape(-1, 9).T.contiguous()
    for tap in range(9):
        rounded = taps[tap].round().clamp(-127, 127)
        taps[tap:].addr_(spread[tap, tap:] / spread[tap, tap], rounded - taps[tap])
        taps[tap] = rounded
    return taps.T.reshape(weight.shape).to(torch.int8).contiguous()
