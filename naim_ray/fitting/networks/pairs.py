"""Small networks on the knots of some pairs, fitted together to those pairs' partial residuals.

They are written in NumPy, since importing torch would take longer than the whole fit of many a table.
"""

from itertools import pairwise

import numpy as np

from naim_ray.additive.lookup import MISSING
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.fitting.terms.pairs import Pair
from naim_ray.stats.newton import LossDerivatives

_WIDTH, _BATCH, _STEPS, _LEARNING_RATE = 32, 256, 700, 0.03
_MOMENTUM, _MEMORY = 0.9, 0.99  # Adam's β₁ and β₂


class Networks:
    """Several networks side by side. Each has two tanh layers, with a skip connection around the second."""

    def __init__(self, count: int, inputs: int, outputs: int, rng: np.random.Generator) -> None:
        self._shapes = [(count, a + 1, b) for a, b in pairwise([inputs, _WIDTH, _WIDTH, outputs])]
        drawn = [rng.uniform(-1, 1, shape).ravel() / (shape[1] - 1) ** 0.5 for shape in self._shapes]
        self.weights = np.concatenate(drawn, dtype=np.float32)
        """All layers [networks, inputs + 1, outputs] in one array. A layer's last row is its bias."""
        parts = np.split(self.weights, np.cumsum([len(each) for each in drawn])[:-1])
        self._layers = [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def _apply(self, depth: int, values: np.ndarray) -> np.ndarray:
        return np.asarray(values @ self._layers[depth][:, :-1] + self._layers[depth][:, -1:])

    def forward(self, inputs: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the outputs [networks, rows, k]. The two dropout `masks` multiply the layers' units."""
        first = np.tanh(self._apply(0, inputs))
        second = np.tanh(self._apply(1, lower := first * masks[0]))
        upper = lower + second * masks[1]
        self._seen = (inputs, lower, upper), (first, second), masks
        return self._apply(2, upper)

    def backward(self, of_outputs: np.ndarray) -> np.ndarray:
        """Return the gradient in `weights`, given that in the outputs of the last `forward`."""
        inputs, (first, second), masks = self._seen
        of_upper = np.einsum("pnk,pwk->pnw", of_outputs, self._layers[2][:, :-1])
        of_second = of_upper * masks[1] * (1 - second * second)
        of_first = (of_upper + of_second @ self._layers[1][:, :-1].mT) * masks[0] * (1 - first * first)
        ones = np.ones((1, of_outputs.shape[1]), np.float32)
        layers = zip(inputs, (of_first, of_second, of_outputs), strict=True)
        return np.concatenate([np.hstack([values.mT @ own, ones @ own]).ravel() for values, own in layers])


def _dropout(rate: float, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    return (rng.random(shape, np.float32) >= rate) / np.float32(1 - rate)


def _train(
    inputs: np.ndarray, targets: np.ndarray, dropouts: tuple[float, float], rng: np.random.Generator
) -> Networks:
    """Fit the sum of the networks to the `targets` [rows, k] by Adam, in one pass over `inputs` [networks, rows, f]."""
    networks = Networks(len(inputs), inputs.shape[-1], targets.shape[-1], rng)
    # Each batch takes a random window of one long mask, which is much faster than a new draw.
    units = _dropout(dropouts[0], (2, len(inputs), 16 * _BATCH, _WIDTH), rng)
    terms = _dropout(dropouts[1], (*inputs.shape[:2], 1), rng)
    mean, square = np.zeros((2, len(networks.weights)), np.float32)
    for step, start in enumerate(rng.integers(15 * _BATCH, size=_STEPS), 1):
        rows = slice((step - 1) * _BATCH, step * _BATCH)
        outputs = networks.forward(inputs[:, rows], units[:, :, start : start + _BATCH]) * terms[:, rows]
        gradient = networks.backward((outputs.sum(axis=0) - targets[rows]) / _BATCH * terms[:, rows])
        mean += (1 - _MOMENTUM) * (gradient - mean)
        square += (1 - _MEMORY) * (gradient * gradient - square)
        rate = _LEARNING_RATE * min(1, step / 10, 2 * (1 - step / (_STEPS + 1))) / (1 - _MOMENTUM**step)
        networks.weights -= rate * mean / (np.sqrt(square / (1 - _MEMORY**step)) + 1e-8)
    return networks


def _cell_inputs(grid: Grid) -> np.ndarray:
    """Return a network's inputs [coarse cells, 2]: each cell's centred position, and a flag for the missing one."""
    cells = np.zeros((grid.coarse.size, 2), np.float32)
    cells[:MISSING, 0], cells[MISSING, 1] = 6 * grid.coarse_position - 3, 1
    return cells


def _surfaces(data: FitData, pairs: list[Pair], derivatives: LossDerivatives) -> list[np.ndarray]:
    rng = stream(data.config.seed, Purpose.NETWORKS)
    # Drawing rows by their curvature turns the weighted working problem into plain least squares.
    drawn = rng.choice(len(data.y), _STEPS * _BATCH, p=derivatives.curvature / derivatives.curvature.sum())
    targets = derivatives.score[drawn] / derivatives.curvature[drawn, None]
    targets += sum(pair.effect(drawn) for pair in pairs)
    # Training amplifies rounding errors, which depend on the number of workers, so the targets lose their last digits.
    targets = ((targets - targets.mean(axis=0)) / (targets.std() or 1)).round(1).astype(np.float32)
    inputs = [
        np.hstack([_cell_inputs(g).take(g.coarse_cells.cell[drawn], axis=0) for g in pair.grids])
        for pair in pairs
    ]
    networks, surfaces = _train(np.array(inputs), targets, data.config.dropouts, rng), []
    for number, pair in enumerate(pairs):
        first, second = map(_cell_inputs, pair.grids)
        cells = np.concatenate(np.broadcast_arrays(first[:, None], second), axis=2)
        values = networks.forward(cells.reshape(-1, cells.shape[-1]), np.ones(2, np.float32))[number]
        surfaces.append(values.reshape(*cells.shape[:2], -1).astype(float))
    return surfaces


def train_surfaces(data: FitData, pairs: list[Pair], derivatives: LossDerivatives) -> list[np.ndarray]:
    """Train a network for each pair, and return its values [cells, cells, k] on the coarse cells.

    The first worker trains them for all, since unlike processors would not arrive at the same networks.
    """
    empty = [np.zeros((*(g.coarse.size for g in pair.grids), data.family.outputs)) for pair in pairs]
    return list(map(data.shard.sum, empty if data.processes.rank else _surfaces(data, pairs, derivatives)))
