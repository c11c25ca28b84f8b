"""Small networks on the knots of some pairs, fitted together to what those pairs should explain."""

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


def _described(grid: Grid) -> np.ndarray:
    """[coarse cells, 2]: where each lies, around 0, and whether it is the missing one."""
    cells = np.zeros((grid.coarse.size, 2))
    cells[:MISSING, 0], cells[MISSING, 1] = 6 * grid.coarse_position - 3, 1
    return cells


def train_surfaces(data: FitData, pairs: list[Pair], slope: LossDerivatives) -> list[np.ndarray]:
    """Each pair's network on its coarse cells, [cells, cells, k]."""
    rng = stream(data.config.seed, Purpose.NETWORKS)
    # Drawing rows by their curvature turns the weighted working problem into plain least squares.
    drawn = rng.choice(len(data.y), _STEPS * _BATCH, p=slope.curvature / slope.curvature.sum())
    targets = slope.score[drawn] / slope.curvature[drawn, None] + sum(pair.effect(drawn) for pair in pairs)
    targets = (targets - targets.mean(axis=0)) / (targets.std() or 1)
    by_fine_cell = [[(g, _described(g)[g.refine.argmax(axis=1)]) for g in pair.grids] for pair in pairs]

    def inputs(rows: np.ndarray) -> Inputs:
        return [
            (np.hstack([cells[grid.nearest[rows]] for grid, cells in both]), None) for both in by_fine_cell
        ]

    engine = Engine(data, [(4, _WIDTH)] * len(pairs), _LAYERS, torch.tanh)
    adam = torch.optim.Adam(engine.weights, betas=(0.9, 0.99), fused=True)
    for step, (batch, target) in enumerate(
        zip(np.split(drawn, _STEPS), np.split(targets, _STEPS), strict=True), 1
    ):
        adam.param_groups[0]["lr"] = _LEARNING_RATE * min(1, step / 10, 2 * (1 - step / (_STEPS + 1)))
        engine.find_gradients(inputs, batch, rng, target.__sub__)
        adam.step()
    surfaces = []
    for network, pair in zip(engine.networks, pairs, strict=True):
        first, second = map(_described, pair.grids)
        surfaces.append(
            as_array(network(np.concatenate(np.broadcast_arrays(first[:, None], second), axis=2)))
        )
    return surfaces
