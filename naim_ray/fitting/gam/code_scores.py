"""A dense block's nonlinear part: a few learned directions of the code, each with a shape like a column's.

Using only a few directions keeps the effect accurate on straight lines between codes, where there are no data.
"""

from functools import partial

import numpy as np

from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.grids import beam_basis
from naim_ray.fitting.shard import Shard
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.grouping import CLEAR_Z, paired_z
from naim_ray.stats.newton import LossDerivatives

_MOST_SCORES = 3
_LEADING = 64
_WAVES = 20
_FEWEST_ROWS, _FEW_ROWS, _MOST_ROWS = 50, 8000, 100_000
_CELLS = 512  # cells in the table that holds a shape while its direction is sought
_OUTER_SHARE = 0.0005  # the share of the scores that lies outside each end of that table
_ROUGHNESS = 1e-2  # the penalty on a wave is this times the fourth power of its frequency
_ROUNDS, _STEP_LENGTHS = 8, (1, 0.3, 0.1)
_TOLERANCE = 0.1  # the least fall of the penalised sum of squares that counts, in error variances
_MOST_EXCESS = 0.03
"""The share of the validation loss that a curve may add, where it replaces the linear part."""
_VALLEY = 0.3  # a histogram's bin is a valley below this share of the lower peak beside it


def _leading_direction(coef: np.ndarray) -> np.ndarray:
    """Return the unit direction [m] along which a linear effect [m, k] varies most, signed to raise it."""
    direction = np.linalg.svd(coef, full_matrices=False)[0][:, 0]
    return direction * (np.sign(direction @ coef[:, -1]) or 1)


def interaction_score(state: FitState, block: str) -> int:
    """Return the source of the score through which a block pairs with columns: that of its largest effect."""
    coef, weight = state.linear_coef(block), state.data.train
    linear = state.data.components[block].times(coef).astype(np.float64)
    sizes: dict[int | None, float] = {None: (weight @ linear**2).sum()}
    for term in state.mains:
        if term.grid.block == block and term.grid.is_score:
            sizes[term.grid.source] = (weight @ term.effect() ** 2).sum()
    largest = max(sizes, key=sizes.__getitem__)
    return state.add_score(block, _leading_direction(coef)) if largest is None else largest


class _Pursuit:
    """Projection pursuit, which finds the direction w and the shape g for which g(features · w) best fits a target.

    `features` holds only those of the `rows` that lie in the shard. Every worker must call every method.
    """

    def __init__(
        self,
        shard: Shard,
        rows: np.ndarray,
        features: np.ndarray,
        spread: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray,
        group: np.ndarray | None,
    ) -> None:
        is_own = shard.holds(rows)
        self._sum, self._whole = shard.sum, partial(shard.whole, places=is_own, count=len(rows))
        self.features, self.spread, self.group, self._count = features, spread, group, len(rows)
        self.weight = weight[is_own] / weight.mean()
        self.target = target[is_own] - np.average(target, axis=0, weights=weight)
        self._knots = np.linspace(0, 1, _CELLS + 1)
        self._basis = np.c_[np.ones(_CELLS + 1), beam_basis(self._knots, _WAVES)]
        self._roughness = np.r_[0, 0, np.arange(2.0, _WAVES + 1) ** 4] * _ROUGHNESS

    def scores(self, direction: np.ndarray) -> np.ndarray:
        """Return the scores along `direction` of every worker's rows."""
        return self._whole(self.features @ direction)

    def upward(self, direction: np.ndarray) -> float:
        """Return the sign with which the direction raises the last output."""
        return float(np.sign(self._sum((self.features @ direction) @ self.target)[-1]) or 1)

    def _squares(self, residual: np.ndarray) -> float:
        return float(self._sum(self.weight @ residual**2).sum())

    def starts(self) -> list[np.ndarray]:
        """Return two starting directions: that of the steepest slope, and the principal Hessian direction."""
        weighted = self.target * self.weight[:, None]
        steepest = _leading_direction(self.spread[:, None] ** 2 * self._sum(self.features.T @ weighted))
        output = weighted[:, self._sum(np.square(weighted).sum(axis=0)).argmax()]
        damped = self.features * self.spread
        curvatures, directions = np.linalg.eigh(self._sum(damped.T @ (damped * output[:, None])))
        return [steepest, directions[:, np.abs(curvatures).argmax()] * self.spread]

    def _shape(self, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the best shape along a direction. Return its basis [n, waves], residual [n, k] and derivative [n, k]."""
        score = self.features @ direction
        low, high = np.quantile(self._whole(score), [_OUTER_SHARE, 1 - _OUTER_SHARE])
        step = (high - low + 1e-9) / _CELLS
        position = np.clip((score - low) / step, 0, _CELLS - 1e-3)
        cell, rises = position.astype(np.intp), np.diff(self._basis, axis=0)
        basis = self._basis[cell] + (position - cell)[:, None] * rises[cell]
        gram, cross = np.hsplit(self._sum((basis.T * self.weight) @ np.c_[basis, self.target]), [_WAVES + 1])
        coef = np.linalg.solve(gram + np.diag(self._roughness + 1e-6), cross)
        return basis, self.target - basis @ coef, (rises @ coef)[cell] / step

    def favours(self, direction: np.ndarray, rival: np.ndarray) -> bool:
        """Return whether the best shape along `direction` fits clearly better than the best along `rival`."""
        own, other = (np.square(self._shape(each)[1]).sum(axis=1) for each in (direction, rival))
        return paired_z(self._whole(self.weight * (other - own)), self.group) > CLEAR_Z

    def refine(self, direction: np.ndarray) -> np.ndarray:
        """Return the direction after Gauss–Newton steps, in which the shape is projected out.

        The prior is a ridge on the raw code, so the direction stays in the subspace in which the codes vary.
        """
        direction = direction / (np.linalg.norm(direction) or 1)
        basis, residual, shape_gradient = self._shape(direction)
        size, root = self._count * self.target.shape[1], self.weight[:, None] ** 0.5
        error, edf = self._squares(residual) / size, 1.0
        for _ in range(_ROUNDS):
            ridge = error * edf / (np.square(direction / self.spread).sum() + 1e-12) / self.spread**2
            hessian = np.zeros((len(direction),) * 2)
            rooted = basis * root
            inverse = np.linalg.inv(self._sum(rooted.T @ rooted) + np.diag(self._roughness + 1e-6))
            for gradient in shape_gradient.T:
                jacobian = self.features * (gradient[:, None] * root)
                cross = self._sum(rooted.T @ jacobian)
                hessian += self._sum(jacobian.T @ jacobian) - cross.T @ inverse @ cross
            # The shape absorbs any change of the direction's length, so keep the steps orthogonal to it.
            hessian += np.diag(ridge) + (np.trace(hessian) + ridge.max()) * np.outer(direction, direction)
            covariance = np.linalg.pinv(hessian, hermitian=True)
            score = self._sum(self.features.T @ (self.weight * (shape_gradient * residual).sum(axis=1)))
            step = covariance @ (score - ridge * direction)
            edf = max(1.0, len(direction) - float(covariance.diagonal() @ ridge))
            before = error * size + ridge @ direction**2
            for length in _STEP_LENGTHS:
                trial = direction + length * step
                trial /= np.linalg.norm(trial) or 1
                shape = self._shape(trial)
                squares = self._squares(shape[1])
                if (gain := before - squares - ridge @ trial**2) > 0:
                    direction, (basis, residual, shape_gradient), error = trial, shape, squares / size
                    break
            if gain < _TOLERANCE * error:
                break
        return direction


def _is_clustered(score: np.ndarray) -> bool:
    """Return whether the scores' histogram has a deep valley."""
    counts = np.histogram(score, 16, tuple(np.quantile(score, [0.01, 0.99])))[0]
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool((counts < _VALLEY * peaks).any())


def _pursue(
    state: FitState, block: str, train: LossDerivatives, valid: LossDerivatives, explained: np.ndarray
) -> np.ndarray:
    """Return the direction [m] that best fits the training rows' working residuals plus `explained` [n, k]."""
    data, coef = state.data, state.linear_coef(block)
    components, rng = data.components[block], stream(data.config.seed, Purpose.PURSUIT)
    size = len(components.spread)
    basis, spread = np.eye(size, min(size, _LEADING)), components.spread[:_LEADING]
    tail = _leading_direction(coef) * (np.arange(size) >= _LEADING)
    if tail.any():  # the other components enter as the one mixture that the linear part chose
        tail /= np.linalg.norm(tail)
        basis, spread = np.c_[basis, tail], np.r_[spread, 1 / np.linalg.norm(tail / components.spread)]

    def pursuit_on(derivatives: LossDerivatives, most: int) -> _Pursuit:
        rows = rng.permutation(np.flatnonzero((derivatives.weight > 0) & components.present))[:most]
        target = derivatives.score[rows] / derivatives.curvature[rows, None] + explained[rows]
        group = data.groups_of(rows)
        features = components.own_times(basis, rows[data.shard.holds(rows)]).astype(np.float64)
        return _Pursuit(data.shard, rows, features, spread, target, derivatives.curvature[rows], group)

    few = pursuit_on(train, _FEW_ROWS)
    many = pursuit_on(train, _MOST_ROWS)
    validation = pursuit_on(valid, _FEW_ROWS)
    from_slope, from_curvature = (few.refine(start) for start in few.starts())
    direction = from_curvature if validation.favours(from_curvature, from_slope) else from_slope
    if _is_clustered(few.scores(direction)):
        # A shape can zigzag through clusters in any order, fit them all, and be wrong between them.
        from_linear = few.refine(_leading_direction(coef) @ basis)
        direction = direction if validation.favours(direction, from_linear) else from_linear
    direction = many.refine(direction)
    return basis @ direction * many.upward(direction)


def _with_score(state: FitState, block: str, replaces_linear: bool) -> FitState:
    """Return a copy of the state with one more score. With `replaces_linear`, fit it before the linear part."""
    data, trial = state.data, state.copy()
    linear = trial.linear(block)
    explained = linear.effect() if replaces_linear else np.zeros((len(data.y), data.family.outputs))
    train, valid = trial.derivatives(data.train), trial.derivatives(data.valid)
    direction = _pursue(trial, block, train, valid, explained)
    if replaces_linear:
        trial.remove([linear])
    trial.add_curve(block, direction)
    if replaces_linear:
        solve(trial, data.train, 4)
        trial.add(linear.spec)
    solve(trial, data.train, 4)
    return trial


def _is_nonlinear(trial: FitState) -> bool:
    """Return whether the validation groups clearly prefer the newest score's shape to a straight line."""
    data, grid = trial.data, trial.grids[-1]
    term, line = trial.find(grid.source), grid.pad(grid.axis.points[:, None])
    assert term is not None
    shape = term.table(term.coef)
    nonlinear_part = shape - line * (grid.mass @ (line * shape)) / (grid.mass @ line**2 + 1e-300)
    eta = trial.linear_predictor()[data.validation_rows]
    return data.validation_loss_z(eta - term.at(nonlinear_part, data.validation_rows), eta) > CLEAR_Z


def _is_as_good(trial: FitState, state: FitState) -> bool:
    is_close = trial.validation_loss() < (1 + _MOST_EXCESS) * state.validation_loss()
    return is_close and trial.validation_loss_z(state) < CLEAR_Z


def add_scores(state: FitState, block: str) -> FitState:
    """Add nonlinear scores of a block for as long as the validation groups favour them."""
    data = state.data
    present = data.components[block].present
    if np.count_nonzero(present & (data.train > 0)) < _FEWEST_ROWS or not present[data.validation_rows].any():
        return state
    for number in range(_MOST_SCORES):
        for replaces_linear in (True, False) if number == 0 else (False,):
            trial = _with_score(state, block, replaces_linear)
            # A linear part can mimic a curve through the slight curvature of the codes' manifold, and is then wrong
            # off the manifold. So a clearly nonlinear shape replaces it even if it does no better on the rows.
            fits = _is_as_good(trial, state) if replaces_linear else trial.validation_loss_z(state) < -CLEAR_Z
            if fits and _is_nonlinear(trial):
                state = trial
                break
        else:
            break
    return state
