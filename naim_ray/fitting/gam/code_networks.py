"""The networks of the dense blocks within a fit: an offset around which the other terms are fitted again."""

import numpy as np

from naim_ray.additive.rows import slices
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.grouping import SURE
from naim_ray.fitting.streams import Purpose, stream

_FEWEST_ROWS, _MOST_TESTED, _ALWAYS_FROM = 1000, 6000, 20_000
_HINT = 2.0


def _curvature_z(data: FitData, block: str, score: np.ndarray) -> float:
    """How far the residuals of rows with like codes agree, in standard errors: a score test with a cubic kernel.

    Rows of one group agree for other reasons, and are not compared.
    """
    components = data.components[block]
    rows = np.flatnonzero(components.present & (data.train > 0))
    rows = stream(data.config.seed, Purpose.CURVATURE).permutation(rows)[:_MOST_TESTED]
    scale = (components.spread / np.linalg.norm(components.spread)).astype(np.float32)
    codes = data.shard.collect(lambda own: components.values[own] * scale, rows)
    scores, group = score[rows], rows if data.group is None else data.group[rows]
    scores = ((scores - scores.mean(axis=0)) / (scores.std() or 1)).astype(np.float32)
    total = squares = 0.0
    for part in slices(len(rows), 512):
        products = codes[part] @ codes.T
        kernel = products * products * (1 + products)
        terms = (kernel - kernel.mean()) * (scores[part] @ scores.T) * (group[part, None] != group)
        total, squares = total + float(terms.sum()), squares + float(np.square(terms).sum())
    return total / np.sqrt(2 * squares + 1e-300)


def _is_promising(state: FitState, block: str) -> bool:
    """Loading torch and trying a network would take longer than the rest of a small fit."""
    data = state.data
    count = int(np.count_nonzero(data.components[block].present & (data.train > 0)))
    if not _FEWEST_ROWS <= count < _ALWAYS_FROM:
        return count >= _ALWAYS_FROM
    return _curvature_z(data, block, state.slope(data.train).score) > _HINT


def add_networks(state: FitState) -> FitState:
    """With networks on the codes, if held-out groups clearly favour them."""
    data = state.data
    can_judge = len(data.held) and not data.has_few_groups
    if not (blocks := [block for block in data.flexible if can_judge and _is_promising(state, block)]):
        return state
    from naim_ray.fitting.networks.codes import train_networks  # it needs torch

    link, trial = state.link(), state.copy()
    for block, layers in train_networks(data, blocks, link, data.train).items():
        trial.add_network(block, layers)
    if not trial.networks:
        return state
    solve(trial, data.train, 3, clarity=data.config.clarity)
    return trial if data.validation_loss_z(trial.link()[data.held], link[data.held]) < -SURE else state


def _mean_square(state: FitState, weight: np.ndarray) -> float:
    return float(np.average(np.square(state.slope(np.ones(len(weight))).score).sum(axis=1), weights=weight))


def retrain_networks(state: FitState) -> None:
    """For the last fit: anew, on the validation rows too. Residuals on rows that a network saw understate the noise."""
    data = state.data
    if not state.networks:
        return
    from naim_ray.fitting.networks.codes import train_networks

    unseen, without = _mean_square(state, data.valid), state.copy()
    without.offset, without.networks = data.offset[:, None], {}
    if data.final[data.held].any() and (
        found := train_networks(data, list(state.networks), without.link(), data.final)
    ):
        state.offset, state.networks = without.offset, {}
        for block, layers in found.items():
            state.add_network(block, layers)
    state.optimism = max(1.0, (unseen / (_mean_square(state, data.final) or 1)) ** 0.5)


def with_linear_part(layers: list[np.ndarray], linear: np.ndarray) -> list[np.ndarray]:
    """One network for both. An output u of `linear` [k, d + 1] rides the skip connections as u⁺ − (−u)⁺."""
    first, *inner, last = layers
    extra, both = 2 * len(linear), np.hstack([np.eye(len(linear)), -np.eye(len(linear))])
    inner = [np.pad(np.insert(each, [-1] * extra, 0, axis=1), ((0, extra), (0, 0))) for each in inner]
    return [np.vstack([first, linear, -linear]), *inner, np.hstack([last[:, :-1], both, last[:, -1:]])]
