"""Small networks on the knots of some pairs, fitted together to those pairs' partial residuals."""

import numpy as np
import torch

from naim_ray.additive.lookup import MISSING
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.networks.engine import Engine, Inputs, as_array
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.fitting.terms.pairs import Pair
from naim_ray.stats.newton import LossDerivatives

_WIDTH, _LAYERS, _BATCH, _STEPS, _LEARNING_RATE = 32, 3, 256, 700, 0.03


def _cell_inputs(grid: Grid) -> np.ndarray:
    """Return a network's inputs [coarse cells, 2]: each cell's centred position, and a flag for the missing one."""
    cells = np.zeros((grid.coarse.size, 2))
    cells[:MISSING, 0], cells[MISSING, 1] = 6 * grid.coarse_position - 3, 1
    return cells


def train_surfaces(data: FitData, pairs: list[Pair], derivatives: LossDerivatives) -> list[np.ndarray]:
    """Train a network for each pair, and return its values [cells, cells, k] on the coarse cells."""
    rng = stream(data.config.seed, Purpose.NETWORKS)
    # Drawing rows by their curvature turns the weighted working problem into plain least squares.
    drawn = rng.choice(len(data.y), _STEPS * _BATCH, p=derivatives.curvature / derivatives.curvature.sum())
    residuals = derivatives.score[drawn] / derivatives.curvature[drawn, None]
    targets = residuals + sum(pair.effect(drawn) for pair in pairs)
    targets = (targets - targets.mean(axis=0)) / (targets.std() or 1)
    by_fine_cell = [[(g, _cell_inputs(g)[g.refine.argmax(axis=1)]) for g in pair.grids] for pair in pairs]

    def inputs(rows: np.ndarray) -> Inputs:
        return [
            (np.hstack([cells[grid.nearest[rows]] for grid, cells in both]), None) for both in by_fine_cell
        ]

    engine = Engine(data, [(4, _WIDTH)] * len(pairs), _LAYERS, torch.tanh)
    adam = torch.optim.Adam(engine.weights, betas=(0.9, 0.99), fused=True)
    batches = zip(np.split(drawn, _STEPS), np.split(targets, _STEPS), strict=True)
    for step, (batch, target) in enumerate(batches, 1):
        adam.param_groups[0]["lr"] = _LEARNING_RATE * min(1, step / 10, 2 * (1 - step / (_STEPS + 1)))
        engine.find_gradients(inputs, batch, rng, target.__sub__)
        adam.step()
    surfaces = []
    for network, pair in zip(engine.networks, pairs, strict=True):
        first, second = map(_cell_inputs, pair.grids)
        surfaces.append(
            as_array(network(np.concatenate(np.broadcast_arrays(first[:, None], second), axis=2)))
        )
    return surfaces
