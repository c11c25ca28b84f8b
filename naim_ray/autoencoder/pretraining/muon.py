"""The Muon optimiser (Jordan and others, 2024) for convolution kernels. The one in torch takes only matrices."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MOMENTUM, _WEIGHT_DECAY = 0.9, 0.05
_QUINTIC, _ITERATIONS = (3.4445, -4.775, 2.0315), 4
_ADAMS_RMS = 0.2
"""An update is scaled to the usual size of Adam's, so that their learning rates compare."""


def orthogonalised(matrix: Tensor) -> Tensor:
    """Return the matrix with its singular values brought near 1 by Newton–Schulz iterations."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x, (a, b, c) = matrix / (matrix.norm() + 1e-7), _QUINTIC
    for _ in range(_ITERATIONS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    """An optimiser that steps along each kernel's orthogonalised Nesterov momentum, computed in `precision`."""

    def __init__(self, kernels: Iterable[nn.Parameter], precision: torch.dtype) -> None:
        super().__init__(kernels, {"lr": 0.0})
        self.precision = precision
        for kernel in self.param_groups[0]["params"]:
            self.state[kernel]["momentum"] = torch.zeros_like(kernel)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group] = self.param_groups
        for kernel in group["params"]:
            momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            ahead = kernel.grad.lerp(momentum, _MOMENTUM).to(self.precision).permute(0, 2, 3, 1)
            update = orthogonalised(matrix := ahead.flatten(1)).reshape(ahead.shape).permute(0, 3, 1, 2)
            kernel.mul_(1 - _WEIGHT_DECAY * group["lr"])
            kernel.add_(update, alpha=-group["lr"] * _ADAMS_RMS * max(matrix.shape) ** 0.5)
