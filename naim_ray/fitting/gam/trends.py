"""A t-test for one more regressor, given the terms that a model already holds.

The regressor is partialled out on those terms' effects. Its variance allows for groups, for uneven noise, and for
a few rows with extreme scores, which would otherwise pass for strong evidence.
"""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import chdtri, fdtrc, logsumexp, stdtr

from naim_ray.fitting.gam.state import FitState
from naim_ray.stats.grouping import NOISE_MODEL_DEGREES, excess_group_size, within_group_correlation

_MOST_CONTROLS, _MOST_CONTROL_CELLS = 30, 4_000_000
_BINS = 100


def _binned(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and the counts of the occupied bins of a histogram."""
    counts, edges = np.histogram(values, _BINS)
    return np.histogram(values, edges, weights=values)[0][counts > 0] / counts[counts > 0], counts[counts > 0]


def _tail_inflation(regressor: np.ndarray, scores: np.ndarray) -> float:
    """Return the factor by which the normal approximation overstates the squared sum of their products.

    The reference is the saddlepoint approximation to the same sum with the scores resampled. The two differ where
    a few rows decide, as when a rare flag meets a rare outcome.
    """
    regressor, scores = regressor / np.linalg.norm(regressor), (scores - scores.mean()) / scores.std()
    total = float(regressor @ scores)
    (x, x_counts), (e, e_counts) = _binned(regressor), _binned(scores)

    def bound(t: float) -> float:
        return (
            float(x_counts @ logsumexp(t * total * np.outer(x, e), 1, e_counts / len(scores))) - t * total**2
        )

    return total**2 / max(-2 * minimize_scalar(bound, bounds=(0, 2), options={"xatol": 0.01}).fun, 1e-9)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis [r, n] of the span of the `vectors` [m, n]. This is much faster than QR."""
    gram = vectors @ vectors.T
    scale = (gram.diagonal() + 1e-300) ** -0.5
    squares, axes = np.linalg.eigh(gram * scale * scale[:, None])
    return np.asarray((scale * axes.T)[squares > 1e-9] / np.sqrt(squares[squares > 1e-9, None]) @ vectors)


class TrendTests:
    """Tests given the terms of `state`, on the rows that `weight` [n] counts. Every worker must build it."""

    def __init__(self, state: FitState, weight: np.ndarray) -> None:
        data, derivatives, self._rows = state.data, state.derivatives(weight), np.flatnonzero(weight)
        self._weight, self._root = weight[self._rows], np.sqrt(derivatives.curvature[self._rows])
        self._group = data.group[self._rows] if data.group is not None and data.is_grouped else None
        count, outputs = len(self._rows), data.free_outputs
        most = int(np.clip(_MOST_CONTROL_CELLS // count, 2, min(_MOST_CONTROLS, max(count // 3, 2))))
        strongest = sorted(state.terms, key=lambda term: -term.evidence)[:most]
        controls = [np.ones(count), *(term.effect()[self._rows, -1] for term in strongest)]
        self._controls = _orthonormal(np.array(controls) * self._root)
        self._residuals = self._residualised(derivatives.score[self._rows] / self._root[:, None])
        edf = state.offset_edf + sum(term.edf for term in state.terms)
        self._degrees = count - 1 - max(edf / outputs, len(strongest))
        self._edf_between_groups = state.edf_between_groups
        self._groups = min(data.count_groups(weight), 1.5 * data.effective_groups)

    def _residualised(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(values - self._controls.T @ (self._controls @ values))

    def _p_value(self, x: np.ndarray, residuals: np.ndarray, level: float) -> float:
        """Return the two-sided p-value of `x` [n], which has length 1.

        Both `x` and `residuals` are scaled by the square root of the rows' curvatures.
        """
        total, degrees = float(x @ residuals), max(self._degrees - 1, 1)
        remaining, spread = residuals - total * x, x * np.sqrt(self._weight)
        noise = np.square(remaining * self._root).sum() / (self._root**2 @ self._weight) * len(x) / degrees
        variance = noise * (spread @ spread) + 1e-300
        if total**2 < chdtri(1, level) * variance:  # the corrections only enlarge the variance
            return 1.0
        sums, sizes, scores = x * remaining, spread**2, residuals * self._root
        model_variance = variance
        if self._group is not None:
            others = excess_group_size(spread[None], self._group)
            between_share = min(others / (excess_group_size(self._weight[None], self._group) or 1), 1)
            unweighted, all_rows = (remaining * self._root / self._weight)[:, None], [np.arange(len(x))]
            model_variance *= 1 + others * within_group_correlation(
                unweighted, self._group, all_rows, self._edf_between_groups + between_share
            )
            of_groups = max(self._groups - 2 - self._edf_between_groups, 1)
            degrees = min(degrees, of_groups / max(between_share, 1e-3) ** 2)
            sums, sizes = np.bincount(self._group, sums), np.bincount(self._group, sizes)
        leverage = np.minimum(sizes / sizes.sum(), 0.9)
        sandwich = np.square(sums / (1 - leverage)).sum() * len(x) / max(self._degrees, 1)
        # The sandwich estimate has 1 / Σ leverage² degrees of freedom.
        sandwich_share = 1 / (1 + NOISE_MODEL_DEGREES * (leverage @ leverage))
        variance = max(
            model_variance,
            sandwich_share * sandwich + (1 - sandwich_share) * model_variance,
            variance * _tail_inflation(x / self._root, scores),
        )
        return float(2 * stdtr(degrees, -abs(total) / np.sqrt(variance)))

    def p_value(self, shape: np.ndarray, level: float) -> float:
        """Return the p-value of a regressor [n]. For several classes it is the least, with Bonferroni's factor.

        One that is clearly above `level` is given as 1.
        """
        whole = shape[self._rows] * self._root
        x = self._residualised(whole)
        if not x @ x > 1e-10 * (whole @ whole):
            return 1.0
        p_values = [self._p_value(x / np.linalg.norm(x), each, level) for each in self._residuals.T]
        return min(p_values) * len(p_values)

    def joint_p_value(self, shapes: list[np.ndarray]) -> float:
        """Return the p-value of the F-test for all the regressors at once. It needs independent rows."""
        residual_degrees = self._degrees - len(shapes)
        if not shapes or residual_degrees < 3 or self._group is not None or not self._residuals.any():
            return 1.0
        x = self._residualised(np.column_stack(shapes)[self._rows] * self._root[:, None])
        explained = np.square(x @ np.linalg.lstsq(x, self._residuals)[0]).sum(axis=0)
        rest = np.maximum(np.square(self._residuals).sum(axis=0) - explained, 1e-300)
        f_statistics = explained / len(shapes) / (rest / residual_degrees)
        return float(fdtrc(len(shapes), residual_degrees, f_statistics).min()) * len(rest)
