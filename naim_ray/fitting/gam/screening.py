"""Screen the residuals for pairs, and enlarge each pair's basis for as long as the fit uses most of it."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from naim_ray.fitting.gam.code_scores import interaction_score
from naim_ray.fitting.gam.pruning import prune_block_pairs
from naim_ray.fitting.gam.significance import CLEAR_EVIDENCE
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.stats.newton import LossDerivatives

_FIRST_SIZE, _LARGEST_SIZE = 100, 1600
_MOST_FEATURES = 1600
_ROUNDS = (1 / 6, 1 / 2, 1, 1)  # the share of the allowed pairs that is in the model after each
_WORTH_TRYING, _FEW_SOURCES = 4.0, 10
_STRENGTHS = 0.25 * 3.0 ** np.arange(11)  # ratios of prior to sampling variance, for the smoothest product
_MOST_DIRECTIONS = 4
_CROWDED = 0.35  # a pair's basis doubles once it uses this many degrees of freedom per function
_FEWEST_WEAK_CANDIDATES = 10
_MOST_LOSS_Z = 1.0  # standard errors of validation loss that the weak pairs may add
_WEAK_SIZE, _POOLED_EVIDENCE = 49, 6.0


def _features(state: FitState, source: int, count: int) -> np.ndarray:
    """Return [cells, count]: an input's fitted effect and its smoothest shapes, made orthonormal over the rows."""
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


def score_evidence(chi: np.ndarray, ratio: np.ndarray) -> np.ndarray:
    """Return twice the log Bayes factor of a coefficient, from its χ² and its `ratio` of prior to sampling variance."""
    return chi * ratio / (1 + ratio) - np.log1p(ratio)


def pair_evidence(state: FitState, derivatives: LossDerivatives, sources: Sequence[int]) -> np.ndarray:
    """Return the evidence [strengths, s, s] of every pair of the `sources` under each prior, from score tests.

    Only the upper triangle is set.
    """
    count = int(np.clip(_MOST_FEATURES // len(sources), 2, 6))
    tables = [_features(state, source, count) for source in sources]
    stacked, starts = np.vstack(tables), np.cumsum([0, *map(len, tables[:-1])])
    width, outputs = count * len(sources), derivatives.score.shape[1]
    scale = np.sqrt(np.square(derivatives.score).mean()) + 1e-150
    total = np.zeros((outputs + 1, width, width))
    for chunk in state.data.shard.chunks:
        rows = chunk.start + np.flatnonzero(derivatives.weight[chunk])
        cells = np.array([state.grids[source].nearest[rows] for source in sources]).T + starts
        features = stacked.take(cells, axis=0).reshape(len(rows), width)
        score = (derivatives.score[rows] / scale).astype(np.float32)
        for output, own in enumerate(score.T):
            rooted = features * np.sqrt(np.abs(own[:, None]))
            above, below = rooted[own > 0], rooted[own < 0]
            total[output] += above.T @ above - below.T @ below  # symmetric products take half the time
        squares = np.square(features) * np.sqrt(np.square(score).mean(axis=1, keepdims=True))
        total[-1] += squares.T @ squares
    total = state.data.shard.sum(total)
    first, second = np.triu_indices(len(sources), 1)
    by_source = total.reshape(-1, *(len(sources), count) * 2)
    by_pair = by_source[:, first, :, second]  # [pairs, k + 1, count, count]
    chi = np.square(by_pair[:, :-1]).mean(axis=1) / (by_pair[:, -1] + 1e-9)
    # A product is correlated within groups only as far as both of its factors are.
    design_effect = np.array([main.design_effect if (main := state.find(s)) else 1.0 for s in sources])
    chi /= np.minimum(design_effect[first], design_effect[second])[:, None, None]
    order = np.arange(1.0, count + 1)
    spectrum = np.minimum(by_pair[:, -1] / len(derivatives.score), 1) / np.outer(order, order) ** 2
    evidence = np.zeros((len(_STRENGTHS), len(sources), len(sources)))
    evidence[:, first, second] = [
        score_evidence(chi, each * spectrum).sum(axis=(1, 2)) for each in _STRENGTHS
    ]
    return state.data.free_outputs * evidence


def _grow(state: FitState) -> bool:
    """Double the basis of each pair that uses much of it, and return whether there was any."""
    crowded = [
        term
        for term in state.pairs
        if not term.is_complete
        and term.spec.size < _LARGEST_SIZE
        and term.edf > _CROWDED * state.data.free_outputs * term.size
    ]
    for term in crowded:
        state.extend(term, size=2 * term.spec.size)
    return bool(crowded)


def _has_a_parent(state: FitState, sources: Sequence[int]) -> np.ndarray:
    """Return a mask [s, s] of the pairs in which at least one source has a main effect."""
    parent = np.array([state.grids[each].is_score or bool(state.find(each)) for each in sources], dtype=bool)
    return np.asarray(parent[:, None] | parent)


def _thresholds(state: FitState, sources: Sequence[int]) -> np.ndarray:
    """Return the evidence [s, s] from which each pair is tried.

    Few pairs are cheap to try, so they need less. A pair with no main effect needs more, the more such pairs there are.
    """
    is_orphan = ~_has_a_parent(state, sources) & (state.data.config.heredity == "auto")
    of_orphans = _WORTH_TRYING + 2 * np.log(max(np.triu(is_orphan, 1).sum(), 1))
    return np.where(is_orphan, of_orphans, _WORTH_TRYING / (2 if len(sources) <= _FEW_SOURCES else 1))


def _candidates(state: FitState, sources: Sequence[int]) -> np.ndarray:
    """Return a mask [s, s] of the pairs that may still be added. Only its upper triangle is set."""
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


def _pairs_left(state: FitState, share: float = 1.0) -> int:
    """Return how many more pairs may be added before this `share` of the setting `pairs` is used."""
    data = state.data
    pairs = [state.members(term.spec.sources) for term in state.pairs]
    return int(np.ceil(share * data.config.pairs)) - sum(pair not in data.forced for pair in pairs)


def _best(evidence: np.ndarray, allowed: np.ndarray, count: int) -> list[tuple[int, int]]:
    order = np.argsort(-evidence[allowed], kind="stable")[:count]
    return [(int(i), int(j)) for i, j in np.argwhere(allowed)[order]]


def _add_own_directions(state: FitState, block: str, sources: Sequence[int]) -> None:
    """Pair a column with a new direction of a block's code, where the residuals clearly show one.

    Other columns are screened against the direction of the block's own effect, the first of `sources`.
    """
    data, linear, derivatives = state.data, state.linear(block), state.derivatives(state.data.train)
    spectrum, found = data.components[block].spread[:, None, None] ** 2 * _STRENGTHS, []
    for source in np.array(sources)[_candidates(state, sources)[0]].tolist():
        shapes = _features(state, source, 2)[state.grids[source].nearest]
        scores = (shapes[:, :, None] * derivatives.score[:, None, :]).reshape(len(shapes), -1)
        design_effect = main.design_effect if (main := state.find(source)) else 1.0
        z = linear.project(scores) / np.sqrt(design_effect * np.square(scores).sum(axis=0) + 1e-300)
        evidence = score_evidence(z[..., None] ** 2, spectrum).sum(axis=0)  # [shapes, strengths]
        shape, strength = np.unravel_index(evidence.argmax(), evidence.shape)
        ratio = spectrum[:, 0, strength]
        found.append((evidence.max(), source, z[:, shape] * ratio / (1 + ratio)))
    clear = sorted((each for each in found if each[0] > CLEAR_EVIDENCE), key=lambda each: -each[0])
    for _, source, direction in clear[: min(_MOST_DIRECTIONS, _pairs_left(state))]:
        state.add_pair((state.add_score(block, direction / np.linalg.norm(direction)), source), _FIRST_SIZE)
    if clear:
        solve(state, data.train, 3)
        prune_block_pairs(state)


def add_pairs(state: FitState, blocks: Sequence[str] = (), of_columns: bool = True) -> None:
    """Add the forced pairs, then the best screened ones. Refitting between rounds removes a pair's proxies.

    The pairs are those of a column with one of the `blocks` and, with `of_columns`, those of two columns.
    """
    data = state.data
    scores = []
    for block in blocks if data.config.pairs or data.forced else ():
        scores.append(interaction_score(state, block))
        _add_own_directions(state, block, [scores[-1], *data.usable_columns])
    sources = [*scores, *data.usable_columns]
    taken = {state.members(term.spec.sources) for term in state.terms}
    forced = [pair for pair in combinations(sources, 2) if state.members(pair) in data.forced - taken]
    for pair in forced:
        state.add_pair(pair, _FIRST_SIZE)
    if forced:
        solve(state, data.train, 4)
    untried, thresholds = _candidates(state, sources), _thresholds(state, sources)
    untried[len(scores) :] &= of_columns
    for share_of_pairs in _ROUNDS:
        if (room := _pairs_left(state, share_of_pairs)) <= 0 or not untried.any():
            continue
        evidence = pair_evidence(state, state.derivatives(data.train), sources).max(axis=0)
        if not (best := _best(evidence, untried & (evidence > thresholds), room)):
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


def _weak_candidates(state: FitState) -> tuple[list[int], np.ndarray]:
    sources = [source for source in state.data.usable_columns if state.find(source)]
    return sources, _candidates(state, sources)


def pooled_prior_variance(state: FitState) -> float:
    """Return the pooled prior variance of the pairs without clear evidence, or 0 if together they show none.

    It is estimated from all the candidates and not only the chosen ones, so selection does not inflate it.
    """
    data, clear = state.data, state.copy()
    clear.remove([term for term in clear.pairs if term.evidence < CLEAR_EVIDENCE])
    sources, allowed = _weak_candidates(clear)
    if not data.config.pairs or allowed.sum() < _FEWEST_WEAK_CANDIDATES or not len(data.validation_rows):
        return 0.0
    derivatives = clear.derivatives(data.final)
    together = pair_evidence(clear, derivatives, sources)[:, allowed].sum(axis=1)
    sampling = state.dispersion / derivatives.curvature.sum()
    return float(_STRENGTHS[together.argmax()] * sampling) if together.max() > _POOLED_EVIDENCE else 0.0


def add_weak_pairs(state: FitState, variance: float) -> FitState:
    """Add the likeliest weak pairs under their pooled prior `variance`, unless that harms validation loss."""
    data, (sources, allowed) = state.data, _weak_candidates(state)
    if _pairs_left(state) <= 0 or not allowed.any():
        return state
    derivatives, trial = state.derivatives(data.train), state.copy()
    strength = np.abs(np.log(_STRENGTHS * state.dispersion / derivatives.curvature.sum() / variance)).argmin()
    for i, j in _best(pair_evidence(state, derivatives, sources)[strength], allowed, _pairs_left(state)):
        term = trial.add_pair((sources[i], sources[j]), _WEAK_SIZE, has_pooled_prior=True)
        term.variances[:] = variance / term.spectra.max()
    solve(trial, data.train, 3)
    return trial if trial.validation_loss_z(state) < _MOST_LOSS_Z else state
