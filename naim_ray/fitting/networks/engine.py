"""The networks of several terms, trained together with dropout and feature dropout.

Each worker takes the rows of a batch that lie in its shard, on its GPU if it has one, under torch's DDP.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from naim_ray.additive.rows import slices
from naim_ray.cuda import auto_device
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.shard import CHUNK

Layer = Callable[[torch.Tensor], torch.Tensor]
Inputs = list[tuple[np.ndarray, np.ndarray | None]]
"""Each network's inputs [rows, f], with a mask [rows] of the rows that have them if some may not."""
Reader = Callable[[np.ndarray], Inputs]
"""Returns the inputs of some of the shard's rows."""


def no_dropout(hidden: torch.Tensor) -> torch.Tensor:
    return hidden


def as_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()


class Network(nn.Module):
    """A network with skip connections around its inner layers.

    Training amplifies rounding, so only float64 gives any number of workers the same model.
    """

    def __init__(self, inputs: int, width: int, layers: int, outputs: int, activation: Layer) -> None:
        super().__init__()
        self.activation = activation
        sizes = [inputs, *[width] * (layers - 1), outputs]
        self.layers = nn.ModuleList(nn.Linear(*size, dtype=torch.float64) for size in pairwise(sizes))

    def forward(self, inputs: np.ndarray, drop: Layer = no_dropout) -> torch.Tensor:
        *inner, last = self.layers
        hidden = torch.as_tensor(inputs).to(next(self.parameters()))
        for depth, layer in enumerate(inner):
            hidden = drop(self.activation(layer(hidden))) + (hidden if depth else 0)
        return last(hidden)

    def arrays(self) -> list[np.ndarray]:
        """Return each layer as an array [out, in + 1], with the bias last."""
        return [np.c_[tuple(map(as_array, layer.parameters()))] for layer in self.layers]


class _Sum(nn.Module):
    def __init__(self, networks: Iterable[Network], outputs: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(outputs, dtype=torch.float64))
        self.networks = nn.ModuleList(networks)

    def forward(
        self, count: int, inputs: Inputs, units: Layer = no_dropout, terms: Layer = no_dropout
    ) -> torch.Tensor:
        effects = [
            network(values, units) * (1 if has is None else torch.from_numpy(has[:, None]).to(self.bias))
            for network, (values, has) in zip(self.networks, inputs, strict=True)
        ]
        return self.bias.expand(count, -1) + sum(map(terms, effects))


class Engine:
    """A sum of networks, with (inputs, width) in `sizes`. Each `member` of an ensemble has its own initial weights."""

    def __init__(
        self,
        data: FitData,
        sizes: Sequence[tuple[int, int]],
        layers: int,
        activation: Layer = torch.relu,
        member: int = 0,
        dropouts: tuple[float, float] | None = None,
    ) -> None:
        self.data, self.device, self._dropouts = data, auto_device(), dropouts or data.config.dropouts
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(data.config.seed + member)
            self.networks = [Network(*size, layers, data.family.outputs, activation) for size in sizes]
        self._sum = _Sum(self.networks, data.family.outputs).to(self.device)
        self._parallel = data.processes.parallel(self._sum)
        self.bias, self.weights = self._sum.bias, list(self._sum.parameters())

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    @torch.no_grad()
    def output(self, read: Reader, rows: np.ndarray) -> np.ndarray:
        """Return the summed output [rows, k], without dropout. Every worker must call this."""
        shard = self.data.shard
        own = rows[is_own := shard.holds(rows)]
        parts = (own[part] for part in slices(len(own), CHUNK) or [slice(0)])
        return shard.whole(
            np.vstack([as_array(self._sum(len(p), read(p))) for p in parts]), is_own, len(rows)
        )

    def find_gradients(
        self,
        read: Reader,
        batch: np.ndarray,
        rng: np.random.Generator,
        score: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        """Set the weights' gradients for one batch. `score` maps its outputs to the loss's negative gradient."""
        shard, (units, terms) = self.data.shard, self._dropouts
        own = batch[is_own := shard.holds(batch)]

        def dropout(rate: float, width: int) -> torch.Tensor:
            """Return a mask, drawn for the whole batch so that it does not depend on the number of workers."""
            return self.tensor(
                (rng.random((len(batch), width), dtype=np.float32)[is_own] >= rate) / (1 - rate)
            )

        self._sum.zero_grad()
        output = self._parallel(
            len(own),
            read(own),
            lambda h: h * dropout(units, h.shape[1]) if units else h,
            lambda e: e * dropout(terms, 1) if terms else e,
        )
        outputs = np.zeros((len(batch), len(self.bias)))
        outputs[is_own] = as_array(output)
        scores = score(shard.sum(outputs) if self.data.family.rows_are_coupled else outputs)[is_own]
        output.backward(self.tensor(-scores * shard.processes.size / len(batch)))
