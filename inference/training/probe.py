"""A linear classifier on frozen features: what a trained network has to beat."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from inference.head import Rows

PENALTIES = 10.0 ** np.arange(-2, -8, -1)
DESCRIPTION = "a logistic regression, its penalty chosen on the validation photos"


def class_scores(
    features: NDArray[np.float32], labels: NDArray[np.int64], training: Rows, validation: Rows, test: Rows
) -> NDArray[np.float32]:
    """(test photo, class), from the penalty with the least validation loss."""
    x, y = torch.from_numpy(features), torch.tensor(labels)
    x = x - x[training].mean(0)
    x /= x[training].square().sum(1).mean().sqrt() or 1
    known = x[training]
    weights = torch.zeros(int(y.max()) + 1, x.shape[1], requires_grad=True)
    bias = torch.zeros(len(weights), requires_grad=True)
    fits = []
    for penalty in PENALTIES:  # Each starts where the last ended.

        def loss(penalty: float = penalty) -> torch.Tensor:
            weights.grad = bias.grad = None
            total = F.cross_entropy(F.linear(known, weights, bias), y[training]) + penalty * weights.square().sum() / 2
            total.backward()
            return total

        torch.optim.LBFGS([weights, bias], max_iter=100, history_size=10, line_search_fn="strong_wolfe").step(loss)
        scores = F.linear(x, weights, bias).detach()
        fits.append((float(F.cross_entropy(scores[validation], y[validation])), scores[test].numpy()))
    return min(fits, key=lambda fit: fit[0])[1]
