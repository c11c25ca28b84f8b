"""The networks of the dense blocks within a fit: an offset around which the other terms are fitted again."""

import numpy as np

from naim_ray.additive.rows import slices
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.streams import Purpose, stream

_FEWEST_ROWS, _MOST_TESTED = 1000, 6000
_ALWAYS_FROM_ROWS, _ALWAYS_FROM_NUMBERS = 20_000, 2_000_000
_HINT, _FAVOURED = 2.0, 1.5  # standard errors, of the score test and of validation loss
_MOST_MEMBERS, _ROWS_OF_ALL_MEMBERS = 4, 100_000
_LEAST_LEVERAGE = 0.005  # degrees of freedom a row, below which a fit is the same without some of the rows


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
    if count < _FEWEST_ROWS:
        return False
    is_large = count >= _ALWAYS_FROM_ROWS or count * data.codes[block].width >= _ALWAYS_FROM_NUMBERS
    is_asked_for = data.config != data.config.without_dropouts()
    return is_large or is_asked_for or _curvature_z(data, block, state.derivatives(data.train).score) > _HINT


def _train(state: FitState, blocks: list[str], weight: np.ndarray, members: int = 1) -> None:
    from naim_ray.fitting.networks.codes import train_networks  # it needs torch

    def link_on(fewer: np.ndarray) -> np.ndarray:
        refitted = state.copy()
        if sum(term.edf for term in state.terms) > _LEAST_LEVERAGE * np.count_nonzero(fewer):
            solve(refitted, fewer, 3, clarity=state.data.config.clarity)
        return refitted.link()

    for block, layers in train_networks(state.data, blocks, link_on, weight, members).items():
        state.add_network(block, layers)


def _with_networks(state: FitState, blocks: list[str]) -> FitState:
    _train(trial := state.copy(), blocks, state.data.train)
    return trial


def _is_favoured(trial: FitState, rival: FitState) -> bool:
    data = trial.data
    loss_z = data.validation_loss_z(trial.link()[data.held], rival.link()[data.held])
    return bool(trial.networks) and loss_z < -_FAVOURED


def add_networks(state: FitState) -> FitState:
    """With networks on the codes, if held-out groups favour them.

    Scores that were sought in a wider effect have noisy directions, so the networks are also tried in their place.
    """
    data = state.data
    can_judge = len(data.held) and not data.has_few_groups
    if not (blocks := [block for block in data.flexible if can_judge and _is_promising(state, block)]):
        return state
    # They are judged before the other terms move, whose gain would pass for theirs.
    if not _is_favoured(best := _with_networks(state, blocks), state):
        return state
    solve(best, data.train, 3, clarity=data.config.clarity)
    parents = {source for term in state.pairs for source in term.spec.sources}
    scores = [g.source for g in state.grids if g.is_score and g.block in blocks and g.source not in parents]
    plain = state.copy()
    if not (shapes := [term for term in map(plain.find, scores) if term]):
        return best
    plain.remove(shapes)
    solve(plain, data.train, 3, clarity=data.config.clarity)
    solve(trial := _with_networks(plain, blocks), data.train, 3, clarity=data.config.clarity)
    return trial if _is_favoured(trial, best) else best


def _mean_square(state: FitState, weight: np.ndarray) -> float:
    return float(
        np.average(np.square(state.derivatives(np.ones(len(weight))).score).sum(axis=1), weights=weight)
    )


def retrain_networks(state: FitState) -> None:
    """For the last fit: anew, as an ensemble, and on the validation rows too.

    Residuals on rows that a network saw understate the noise.
    """
    data, blocks = state.data, list(state.networks)
    if not blocks or not data.final[data.held].any():
        return
    unseen = _mean_square(state, data.valid)
    state.offset, state.networks = data.offset[:, None], {}
    solve(state, data.final, 4, steps=10, clarity=data.config.clarity)
    members = int(np.clip(_ROWS_OF_ALL_MEMBERS // np.count_nonzero(data.final), 1, _MOST_MEMBERS))
    _train(state, blocks, data.final, members)
    state.optimism = max(1.0, (unseen / (_mean_square(state, data.final) or 1)) ** 0.5)
