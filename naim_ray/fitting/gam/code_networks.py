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
_NEIGHBOURS, _DETAILED_Z = 10, 4.0
_FAVOURED_Z = 1.5  # the z of the gain in validation loss from which it is kept
_CERTAIN_Z, _HARMFUL_Z = 3.0, 1.5
"""From this z of a score test, a network is kept unless it does harm. The last ensemble gains far more than one."""
_MOST_MEMBERS, _ROWS_OF_ALL_MEMBERS = 4, 100_000
_LEAST_LEVERAGE = 0.005  # degrees of freedom per row, below which leaving out some rows barely changes a fit


def _curvature_z(data: FitData, block: str, score: np.ndarray) -> np.ndarray:
    """Return the z of two score tests for a nonlinear effect of the block: a broad one, and one with fine detail.

    They measure whether rows with similar codes have similar residuals, by a cubic kernel and among nearest
    neighbours. Rows of one group are not compared.
    """
    components = data.components[block]
    rows = np.flatnonzero(components.present & (data.train > 0))
    rows = stream(data.config.seed, Purpose.CURVATURE).permutation(rows)[:_MOST_TESTED]
    scale = (components.spread / np.linalg.norm(components.spread)).astype(np.float32)
    codes = data.shard.collect(lambda own: components.values[own] * scale, rows)
    scores, group = score[rows], rows if data.group is None else data.group[rows]
    scores = ((scores - scores.mean(axis=0)) / (scores.std() or 1)).astype(np.float32)
    totals, squares, halves = np.zeros(2), np.zeros(2), np.square(codes).sum(axis=1) / 2
    for part in slices(len(rows), 512):
        products, are_apart = codes[part] @ codes.T, group[part, None] != group
        kernel, alike = products * products * (1 + products), scores[part] @ scores.T * are_apart
        nearest = np.argpartition(np.where(are_apart, halves - products, np.inf), _NEIGHBOURS)[
            :, :_NEIGHBOURS
        ]
        tests = (kernel - kernel.mean()) * alike, np.take_along_axis(alike, nearest, 1)
        totals += [float(each.sum()) for each in tests]
        squares += [float(np.square(each).sum()) for each in tests]
    return np.asarray(totals / np.sqrt(2 * squares + 1e-300))


def _worth_trying(state: FitState, block: str) -> tuple[int, float]:
    """Return how many of the networks' settings are worth trying, and the larger z of the two score tests.

    Often none is, and loading torch takes longer than a small fit.
    """
    data = state.data
    count = int(np.count_nonzero(data.components[block].present & (data.train > 0)))
    if count < _FEWEST_ROWS:
        return 0, 0.0
    broad, detailed = _curvature_z(data, block, state.derivatives(data.train).score)
    is_large = count >= _ALWAYS_FROM_ROWS or count * data.codes[block].width >= _ALWAYS_FROM_NUMBERS
    is_promising = is_large or data.config != data.config.without_network_settings() or broad > _PROMISING_Z
    return len(data.config.networks) if detailed > _DETAILED_Z else int(is_promising), max(broad, detailed)


def _train(state: FitState, blocks: list[str], weight: np.ndarray, members: int = 1) -> None:
    from naim_ray.fitting.networks.codes import train_networks  # it needs torch

    def eta_on(fewer: np.ndarray) -> np.ndarray:
        refitted = state.copy()
        if sum(term.edf for term in state.terms) > _LEAST_LEVERAGE * np.count_nonzero(fewer):
            solve(refitted, fewer, 3, clarity=state.data.config.clarity)
        return refitted.linear_predictor()

    settings = state.data.config.networks[state.network_choice]
    for block, layers in train_networks(state.data, blocks, settings, eta_on, weight, members).items():
        state.add_network(block, layers)


def _best_networks(state: FitState, blocks: list[str], choices: int) -> FitState:
    """Return the state with networks, under the best of the first few `choices` of settings."""
    trials = [state.copy() for _ in range(choices)]
    for choice, trial in enumerate(trials):
        trial.network_choice = choice
        _train(trial, blocks, state.data.train)
    return min(trials, key=FitState.validation_loss)


def add_networks(state: FitState) -> FitState:
    """Return the state with networks on the codes, if the validation groups favour them.

    If an effect needs many directions, its few scores are noisy. So the networks are also tried in place of those.
    """
    data = state.data
    can_judge = len(data.validation_rows) and not data.has_few_groups
    blocks, choices, is_certain = [], 0, False
    for block in data.flexible_blocks if can_judge else ():
        count, score_z = _worth_trying(state, block)
        if count:
            blocks.append(block)
            choices, is_certain = max(choices, count), is_certain or score_z > _CERTAIN_Z
    if not blocks:
        return state
    best = _best_networks(state, blocks, choices)
    # Judge the networks before refitting the other terms, so that those terms' gain is not credited to them.
    if not best.networks or best.validation_loss_z(state) >= (_HARMFUL_Z if is_certain else -_FAVOURED_Z):
        return state
    solve(best, data.train, 3, clarity=data.config.clarity)
    parents = {source for term in state.pairs for source in term.spec.sources}
    scores = [g.source for g in state.grids if g.is_score and g.block in blocks and g.source not in parents]
    without_scores = state.copy()
    if not (shapes := [term for term in map(without_scores.find, scores) if term]):
        return best
    without_scores.remove(shapes)
    solve(without_scores, data.train, 3, clarity=data.config.clarity)
    trial = _best_networks(without_scores, blocks, choices)
    solve(trial, data.train, 3, clarity=data.config.clarity)
    return trial if trial.networks and trial.validation_loss_z(best) < 0 else best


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
    solve(state, data.final, 4, clarity=data.config.clarity)
    members = int(np.clip(_ROWS_OF_ALL_MEMBERS // np.count_nonzero(data.final), 1, _MOST_MEMBERS))
    _train(state, blocks, data.final, members)
    state.optimism = max(1.0, (out_of_sample / (_mean_square(state, data.final) or 1)) ** 0.5)
