"""The networks of several terms, trained together with dropout and feature dropout.

Each worker takes its share of a batch, on its GPU if it has one, and their gradients are summed.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from naim_ray.cuda import auto_device
from naim_ray.fitting.fit_data import FitData

Drop = Callable[[torch.Tensor], torch.Tensor]


def no_dropout(hidden: torch.Tensor) -> torch.Tensor:
    return hidden


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class Network(nn.Module):
    """A ReLU network with skip connections around its inner layers.

    Training amplifies rounding, so only float64 gives any number of workers the same model.
    """

    def __init__(self, inputs: int, width: int, layers: int, outputs: int) -> None:
        super().__init__()
        sizes = [inputs, *[width] * (layers - 1), outputs]
        self.layers = nn.ModuleList(nn.Linear(*size, dtype=torch.float64) for size in pairwise(sizes))

    def forward(self, inputs: np.ndarray, drop: Drop = no_dropout) -> torch.Tensor:
        *inner, last = self.layers
        hidden = torch.as_tensor(inputs).to(next(self.parameters()))
        for depth, layer in enumerate(inner):
            hidden = drop(layer(hidden).relu()) + (hidden if depth else 0)
        return last(hidden)

    def arrays(self) -> list[np.ndarray]:
        """Each layer as [out, in + 1]."""
        return [np.c_[tuple(map(as_array, layer.parameters()))] for layer in self.layers]


class Engine:
    """`sizes` holds each network's inputs and width."""

    def __init__(self, data: FitData, sizes: Sequence[tuple[int, int]], layers: int) -> None:
        self.data, self.device, outputs = data, auto_device(), data.family.outputs
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(data.config.seed)
            self.networks = [Network(*size, layers, outputs).to(self.device) for size in sizes]
        self.bias = nn.Parameter(torch.zeros(outputs, dtype=torch.float64, device=self.device))
        self.weights = [self.bias, *nn.ModuleList(self.networks).parameters()]

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def find_gradients(
        self,
        batch: np.ndarray,
        rng: np.random.Generator,
        effects: Callable[[np.ndarray, Drop], list[torch.Tensor]],
        score: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """`effects` are the networks' at some rows. `score` is minus the loss's gradient in the batch's sums."""
        processes, (units, features) = self.data.processes, self.data.config.dropouts
        mine = slice(processes.rank, None, processes.size)

        def dropout(rate: float, width: int) -> torch.Tensor:
            """Drawn for the whole batch, so that a row's mask does not depend on the workers."""
            return self.tensor((rng.random((len(batch), width), dtype=np.float32)[mine] >= rate) / (1 - rate))

        own = effects(batch[mine], lambda hidden: hidden * dropout(units, hidden.shape[1]))
        output = self.bias.expand(len(batch[mine]), -1) + sum(effect * dropout(features, 1) for effect in own)
        sums = np.zeros((len(batch), len(self.bias)))
        sums[mine] = as_array(output)
        outer = self.tensor(-score(processes.sum(sums))[mine] / len(batch))
        gradients: Sequence[torch.Tensor] = torch.autograd.grad(output, self.weights, outer)
        if processes.size > 1:
            total = self.tensor(processes.sum(as_array(torch.cat([each.ravel() for each in gradients]))))
            gradients = total.split([weight.numel() for weight in self.weights])
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = gradient.reshape(weight.shape).contiguous()
