"""Model 18 of the mid-face paper. It gives no widths; these add up to its 2.05 million parameters."""

import torch
from torch import Tensor, nn

BLOCKS = [(32, 4, 0.4), (64, 3, 0.4), (128, 2, 0.4), (256, 2, 0.45)]  # filters, their side, dropout
GRID = 9 * 5  # 146 x 86, halved four times
DENSE = [128, 64]


class Dropout(nn.Dropout):
    """Draws four masks' worth of bits at a time. On a CPU, torch's own takes a fifth of this network's time."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not x.is_cpu:
            return super().forward(x)
        photos, channels, rows, columns = x.shape
        bits = torch.empty(photos, rows, columns, channels // 4, dtype=torch.int64).random_(-(2**63), None)
        kept = bits.view(torch.int16) >= round((self.p - 0.5) * 2**16)
        return x * kept.permute(0, 3, 1, 2).to(x.dtype) / (1 - self.p)


def build() -> nn.Sequential:
    layers: list[nn.Module] = []
    width = 3
    for filters, side, dropout in BLOCKS:
        for _ in range(2):
            if side % 2 == 0:  # An even filter needs one more row and column to keep the size.
                layers.append(nn.ZeroPad2d((0, 1, 0, 1)))
            convolution = nn.Conv2d(width, filters, side, padding=(side - 1) // 2)
            layers += [convolution, nn.ReLU(inplace=True), nn.BatchNorm2d(filters)]
            width = filters
        layers += [nn.MaxPool2d(2), Dropout(dropout)]
    layers.append(nn.Flatten())
    width *= GRID
    for units in DENSE:
        layers += [nn.Linear(width, units), nn.ReLU(inplace=True), nn.BatchNorm1d(units), nn.Dropout(0.5)]
        width = units
    return nn.Sequential(*layers)
