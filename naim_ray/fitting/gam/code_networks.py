"""The networks of the dense blocks within a fit: an offset around which the other terms are fitted again."""

import numpy as np

from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState

_FEWEST_ROWS = 1000
_SURE = 2.5  # standard errors of validation loss that count as clear


def add_networks(state: FitState) -> FitState:
    """With networks on the codes, if held-out groups clearly favour them."""
    data = state.data
    blocks = [
        block
        for block in data.flexible
        if np.count_nonzero(data.components[block].present & (data.train > 0)) >= _FEWEST_ROWS
    ]
    if not blocks or not len(data.held) or data.has_few_groups:
        return state
    from naim_ray.fitting.networks.codes import train_networks  # it needs torch

    link, trial = state.link(), state.copy()
    for block, layers in train_networks(data, blocks, link, data.train).items():
        trial.add_network(block, layers)
    if not trial.networks:
        return state
    solve(trial, data.train, 3, clarity=data.config.clarity)
    return trial if data.validation_loss_z(trial.link()[data.held], link[data.held]) < -_SURE else state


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
