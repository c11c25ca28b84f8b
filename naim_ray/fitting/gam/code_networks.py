"""Decide which dense blocks get a network. A network's effect is an offset, around which the terms are refitted."""

import numpy as np

from naim_ray.additive.rows import slices
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.streams import Purpose, stream

_FEWEST_ROWS, _MOST_TESTED = 1000, 6000
_ALWAYS_FROM_ROWS, _ALWAYS_FROM_NUMBERS = 20_000, 2_000_000
_PROMISING_Z = 2.0  # the score test's z from which a network is tried
_FAVOURED_Z = 1.5  # the z of the gain in validation loss from which it is kept
_MOST_MEMBERS, _ROWS_OF_ALL_MEMBERS = 4, 100_000
_LEAST_LEVERAGE = 0.005  # degrees of freedom per row, below which leaving out some rows barely changes a fit


def _curvature_z(data: FitData, block: str, score: np.ndarray) -> float:
    """Return the z of a score test for a nonlinear effect of the block, with a cubic kernel on its codes.

    It measures whether rows with similar codes have similar residuals. Rows of one group are not compared.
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
    """Return whether a network is worth trying. Loading torch alone takes longer than the rest of a small fit."""
    data = state.data
    count = int(np.count_nonzero(data.components[block].present & (data.train > 0)))
    if count < _FEWEST_ROWS:
        return False
    is_large = count >= _ALWAYS_FROM_ROWS or count * data.codes[block].width >= _ALWAYS_FROM_NUMBERS
    is_asked_for = data.config != data.config.without_dropouts()
    if is_large or is_asked_for:
        return True
    return _curvature_z(data, block, state.derivatives(data.train).score) > _PROMISING_Z


def _train(state: FitState, blocks: list[str], weight: np.ndarray, members: int = 1) -> None:
    from naim_ray.fitting.networks.codes import train_networks  # it needs torch

    def eta_on(fewer: np.ndarray) -> np.ndarray:
        refitted = state.copy()
        if sum(term.edf for term in state.terms) > _LEAST_LEVERAGE * np.count_nonzero(fewer):
            solve(refitted, fewer, 3, clarity=state.data.config.clarity)
        return refitted.linear_predictor()

    for block, layers in train_networks(state.data, blocks, eta_on, weight, members).items():
        state.add_network(block, layers)


def _with_networks(state: FitState, blocks: list[str]) -> FitState:
    _train(trial := state.copy(), blocks, state.data.train)
    return trial


def _is_favoured(trial: FitState, rival: FitState) -> bool:
    loss_z = trial.validation_loss_z(rival)
    return bool(trial.networks) and loss_z < -_FAVOURED_Z


def add_networks(state: FitState) -> FitState:
    """Return the state with networks on the codes, if the validation groups favour them.

    If an effect needs many directions, its few scores are noisy. So the networks are also tried in place of those.
    """
    data = state.data
    can_judge = len(data.validation_rows) and not data.has_few_groups
    if not (blocks := [block for block in data.flexible_blocks if can_judge and _is_promising(state, block)]):
        return state
    # Judge the networks before refitting the other terms, so that those terms' gain is not credited to them.
    if not _is_favoured(best := _with_networks(state, blocks), state):
        return state
    solve(best, data.train, 3, clarity=data.config.clarity)
    parents = {source for term in state.pairs for source in term.spec.sources}
    scores = [g.source for g in state.grids if g.is_score and g.block in blocks and g.source not in parents]
    without_scores = state.copy()
    if not (shapes := [term for term in map(without_scores.find, scores) if term]):
        return best
    without_scores.remove(shapes)
    solve(without_scores, data.train, 3, clarity=data.config.clarity)
    solve(trial := _with_networks(without_scores, blocks), data.train, 3, clarity=data.config.clarity)
    return trial if _is_favoured(trial, best) else best


def _mean_square(state: FitState, weight: np.ndarray) -> float:
    return float(
        np.average(np.square(state.derivatives(np.ones(len(weight))).score).sum(axis=1), weights=weight)
    )


def retrain_networks(state: FitState) -> None:
    """Train the networks again for the last fit, as an ensemble and on the validation rows too.

    Residuals on rows that a network saw understate the noise, and `state.optimism` records by how much.
    """
    data, blocks = state.data, list(state.networks)
    if not blocks or not data.final[data.validation_rows].any():
        return
    out_of_sample = _mean_square(state, data.valid)
    state.offset, state.networks = data.offset[:, None], {}
    solve(state, data.final, 4, steps=10, clarity=data.config.clarity)
    members = int(np.clip(_ROWS_OF_ALL_MEMBERS // np.count_nonzero(data.final), 1, _MOST_MEMBERS))
    _train(state, blocks, data.final, members)
    state.optimism = max(1.0, (out_of_sample / (_mean_square(state, data.final) or 1)) ** 0.5)
