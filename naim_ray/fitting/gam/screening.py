"""Find the pairs that the residuals ask for, and grow each pair's basis as far as it is used."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from naim_ray.fitting.gam.code_scores import interaction_score
from naim_ray.fitting.gam.pruning import prune_block_pairs
from naim_ray.fitting.gam.significance import CLEAR
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.stats.newton import LossDerivatives

_FIRST_SIZE, _LARGEST_SIZE = 100, 1600
_MOST_FEATURES = 1600
_ROUNDS = (1 / 6, 1 / 2, 1, 1)  # the share of the allowed pairs that is in the model after each
_WORTH_TRYING, _FEW_SOURCES = 4.0, 10
_STRENGTHS = 0.25 * 3.0 ** np.arange(11)  # prior over sampling variance, for the slowest product
_MOST_DIRECTIONS = 4
_CROWDED = 0.35  # the degrees of freedom for each basis function, beyond which a pair's basis doubles
_FEWEST_FAINT_CANDIDATES = 10
_MOST_LOSS_Z = 1.0  # standard errors of validation loss that the faint pairs may add
_FAINT_SIZE, _FAINT_EVIDENCE = 49, 6.0


def _features(state: FitState, source: int, count: int) -> np.ndarray:
    """[cells, count]: an input's fitted effect and its slowest shapes, made orthonormal over the rows."""
    grid = state.grids[source]
    shapes, _, rank = grid.factors
    shapes = grid.refine @ shapes[:, np.argsort(rank, kind="stable")[:count]]
    if main := state.find(source):
        shapes = np.c_[main.table(main.coef)[:, :1], shapes]
    features, found = np.zeros((grid.size, count)), 0
    for shape in shapes.T:
        rest = shape - features @ (features.T @ (grid.mass * shape))
        if found < count and grid.mass @ rest**2 > 1e-6 * (grid.mass @ shape**2):
            features[:, found] = rest / np.sqrt(grid.mass @ rest**2)
            found += 1
    return features.astype(np.float32)


def _evidence(chi: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Twice the log Bayes factor of a coefficient with the statistic `chi`, under a prior this strong."""
    return chi * ratio / (1 + ratio) - np.log1p(ratio)


def pair_evidence(state: FitState, slope: LossDerivatives, sources: Sequence[int]) -> np.ndarray:
    """[strengths, s, s]: every pair's evidence under priors of each strength, from quick score tests."""
    count = int(np.clip(_MOST_FEATURES // len(sources), 2, 6))
    tables = [_features(state, source, count) for source in sources]
    width, outputs = count * len(sources), slope.score.shape[1]
    scale, total = np.sqrt(np.square(slope.score).mean()) + 1e-150, np.zeros((outputs + 1, width, width))
    for block in state.data.shard.blocks:
        features = np.hstack([t[state.grids[s].nearest[block]] for s, t in zip(sources, tables, strict=True)])
        score = (slope.score[block] / scale).astype(np.float32)
        for output in range(outputs):
            total[output] += features.T @ (features * score[:, output, None])
        squares = np.square(features) * np.sqrt(np.square(score).mean(axis=1, keepdims=True))
        total[-1] += squares.T @ squares
    total = state.data.shard.sum(total)
    chi = (np.square(total[:-1]).mean(axis=0) / (total[-1] + 1e-9)).reshape((len(sources), count) * 2)
    # Only what both members share within a group is shared by their product.
    grouping = np.array([main.design_effect if (main := state.find(s)) else 1.0 for s in sources])
    chi /= np.minimum.outer(grouping, grouping)[:, None, :, None]
    order = np.arange(1.0, count + 1)
    information = total[-1].reshape(chi.shape) / len(slope.score)
    spectrum = np.minimum(information, 1) / np.outer(order, order)[None, :, None, :] ** 2
    evidence = [_evidence(chi, strength * spectrum).sum(axis=(1, 3)) for strength in _STRENGTHS]
    return max(outputs - 1, 1) * np.array(evidence)


def _grow(state: FitState) -> bool:
    """Double the basis of each pair that uses much of it."""
    outputs = max(len(state.intercept) - 1, 1)
    crowded = [
        term
        for term in state.pairs
        if not term.is_complete
        and term.spec.size < _LARGEST_SIZE
        and term.edf > _CROWDED * outputs * term.size
    ]
    for term in crowded:
        state.extend(term, size=2 * term.spec.size)
    return bool(crowded)


def _has_a_parent(state: FitState, sources: Sequence[int]) -> np.ndarray:
    """[s, s]: whether either of two sources has a main effect."""
    parent = np.array([state.grids[each].is_score or bool(state.find(each)) for each in sources], dtype=bool)
    return np.asarray(parent[:, None] | parent)


def _bars(state: FitState, sources: Sequence[int]) -> np.ndarray:
    """[s, s]: the evidence from which a pair is tried.

    Among few pairs less is enough, since trying them costs little. One with no parent must stand out among its kind.
    """
    is_orphan = ~_has_a_parent(state, sources) & (state.data.config.heredity == "auto")
    of_orphans = _WORTH_TRYING + 2 * np.log(max(np.triu(is_orphan, 1).sum(), 1))
    return np.where(is_orphan, of_orphans, _WORTH_TRYING / (2 if len(sources) <= _FEW_SOURCES else 1))


def _candidates(state: FitState, sources: Sequence[int]) -> np.ndarray:
    """[s, s]: whether the pair of two sources may still be added, each pair once."""
    data = state.data
    is_score = np.array([state.grids[source].is_score for source in sources], dtype=bool)
    allowed = np.triu(_has_a_parent(state, sources) | (data.config.heredity is not True), 1)
    allowed &= ~np.outer(is_score, is_score)
    place = {data.name(state.grids[source]): i for i, source in enumerate(sources)}
    taken = {state.members(term.spec.sources) for term in state.terms}
    for names in taken | data.forbidden:
        if len(names) == 2 and names <= place.keys():
            allowed[tuple(sorted(place[name] for name in names))] = False
    return allowed


def _room(state: FitState, share: float = 1.0) -> int:
    data = state.data
    pairs = [state.members(term.spec.sources) for term in state.pairs]
    return int(np.ceil(share * data.config.pairs)) - sum(pair not in data.forced for pair in pairs)


def _best(evidence: np.ndarray, allowed: np.ndarray, count: int) -> list[tuple[int, int]]:
    order = np.argsort(-evidence[allowed], kind="stable")[:count]
    return [(int(i), int(j)) for i, j in np.argwhere(allowed)[order]]


def _add_own_directions(state: FitState, block: str, sources: Sequence[int]) -> None:
    """Let a column meet a block along a direction of its own, where the residuals clearly show one.

    Other columns are screened against the direction of the block's own effect, the first of `sources`.
    """
    data, linear, slope = state.data, state.linear(block), state.derivatives(state.data.train)
    spectrum, found = data.components[block].spread[:, None, None] ** 2 * _STRENGTHS, []
    for source in np.array(sources)[_candidates(state, sources)[0]].tolist():
        shapes = _features(state, source, 2)[state.grids[source].nearest]
        scores = (shapes[:, :, None] * slope.score[:, None, :]).reshape(len(shapes), -1)
        grouping = main.design_effect if (main := state.find(source)) else 1.0
        z = linear.project(scores) / np.sqrt(grouping * np.square(scores).sum(axis=0) + 1e-300)
        evidence = _evidence(z[..., None] ** 2, spectrum).sum(axis=0)  # [shapes, strengths]
        shape, strength = np.unravel_index(evidence.argmax(), evidence.shape)
        ratio = spectrum[:, 0, strength]
        found.append((evidence.max(), source, z[:, shape] * ratio / (1 + ratio)))
    clear = sorted((each for each in found if each[0] > CLEAR), key=lambda each: -each[0])
    for _, source, direction in clear[: min(_MOST_DIRECTIONS, _room(state))]:
        state.add_pair((state.add_score(block, direction / np.linalg.norm(direction)), source), _FIRST_SIZE)
    if clear:
        solve(state, data.train, 3)
        prune_block_pairs(state)


def add_pairs(state: FitState, blocks: Sequence[str] = (), of_columns: bool = True) -> None:
    """Add the forced pairs, then the best screened ones, in rounds so that echoes of one pair fade.

    The pairs are those of a column with one of the `blocks` and, with `of_columns`, those of two columns.
    """
    data = state.data
    scores = []
    for block in blocks if data.config.pairs or data.forced else ():
        scores.append(interaction_score(state, block))
        _add_own_directions(state, block, [scores[-1], *data.usable])
    sources = [*scores, *data.usable]
    taken = {state.members(term.spec.sources) for term in state.terms}
    forced = [pair for pair in combinations(sources, 2) if state.members(pair) in data.forced - taken]
    for pair in forced:
        state.add_pair(pair, _FIRST_SIZE)
    if forced:
        solve(state, data.train, 4)
    untried, bars = _candidates(state, sources), _bars(state, sources)
    untried[len(scores) :] &= of_columns
    for share_of_pairs in _ROUNDS:
        if (room := _room(state, share_of_pairs)) <= 0 or not untried.any():
            continue
        evidence = pair_evidence(state, state.derivatives(data.train), sources).max(axis=0)
        if not (best := _best(evidence, untried & (evidence > bars), room)):
            break
        untried[tuple(zip(*best, strict=True))] = False
        added = [state.add_pair((sources[i], sources[j]), _FIRST_SIZE) for i, j in best]
        solve(state, data.train, 3)
        state.remove([term for term in added if term.evidence < _WORTH_TRYING / 2])
        prune_block_pairs(state)
        while _grow(state):
            solve(state, data.train, 2)
    while _grow(state):
        solve(state, data.train, 2)


def _faint_candidates(state: FitState) -> tuple[list[int], np.ndarray]:
    sources = [source for source in state.data.usable if state.find(source)]
    return sources, _candidates(state, sources)


def faint_variance(state: FitState) -> float:
    """The prior variance that the pairs without clear evidence share, or 0 if together they show none.

    It is learned from all the candidates, not from the chosen ones, so choosing inflates nothing.
    """
    data, clear = state.data, state.copy()
    clear.remove([term for term in clear.pairs if term.evidence < CLEAR])
    sources, allowed = _faint_candidates(clear)
    if not data.config.pairs or allowed.sum() < _FEWEST_FAINT_CANDIDATES or not len(data.held):
        return 0.0
    slope = clear.derivatives(data.final)
    together = pair_evidence(clear, slope, sources)[:, allowed].sum(axis=1)
    sampling = state.dispersion / slope.curvature.sum()
    return float(_STRENGTHS[together.argmax()] * sampling) if together.max() > _FAINT_EVIDENCE else 0.0


def add_faint_pairs(state: FitState, variance: float) -> FitState:
    """Where many pairs matter a little, add the likeliest under their common prior, unless that does harm."""
    data, (sources, allowed) = state.data, _faint_candidates(state)
    if _room(state) <= 0 or not allowed.any():
        return state
    slope, trial = state.derivatives(data.train), state.copy()
    strength = np.abs(np.log(_STRENGTHS * state.dispersion / slope.curvature.sum() / variance)).argmin()
    for i, j in _best(pair_evidence(state, slope, sources)[strength], allowed, _room(state)):
        term = trial.add_pair((sources[i], sources[j]), _FAINT_SIZE, has_pooled_prior=True)
        term.variances[:] = variance / term.spectra.max()
    solve(trial, data.train, 3)
    loss_z = data.validation_loss_z(trial.link()[data.held], state.link()[data.held])
    return trial if loss_z < _MOST_LOSS_Z else state
