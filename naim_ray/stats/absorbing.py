"""Partialling out fixed effects with many levels, together with ordinary regressors, by weighted least squares."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

_TOLERANCE, _MOST_STEPS = 1e-11, 10_000
NO_VARIANCE = 1e-12
"""A column of which less than this share of the sum of squares remains is spanned by the controls."""


def _indicators(levels: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


class Controls:
    """An intercept, a fixed effect for each level of the `factors` (each [n]), and the columns of `dense` [n, m]."""

    def __init__(
        self, weight: np.ndarray, factors: Sequence[np.ndarray] = (), dense: np.ndarray | None = None
    ) -> None:
        self.weight = weight
        self.factors = [np.unique(each, return_inverse=True)[1] for each in factors] or [
            np.zeros(len(weight), int)
        ]
        self._design = sparse.hstack(list(map(_indicators, self.factors)), format="csr")
        self._sums = sparse.csr_array(self._design.T * weight)
        self._totals = np.maximum(self._sums.sum(axis=1), 1e-300)[:, None]
        given, root = np.zeros((len(weight), 0)) if dense is None else dense, np.sqrt(weight)[:, None]
        centred = given - np.average(given, axis=0, weights=weight)
        left = self._absorb(centred / np.maximum(np.linalg.norm(centred * root, axis=0), 1e-300))
        squares, axes = np.linalg.eigh((left.T * weight) @ left)
        self.basis = left @ (axes[:, squares > NO_VARIANCE] / np.sqrt(squares[squares > NO_VARIANCE]))
        """What the fixed effects leave of the dense columns, as columns that are orthonormal under the weights."""

    def _absorb(self, values: np.ndarray) -> np.ndarray:
        """Remove the fixed effects from the columns [n, q], by conjugate gradients. One factor takes one step."""
        left, gradient = values.astype(float), self._sums @ values
        direction = gradient / self._totals
        size, goal = (gradient * direction).sum(axis=0), _TOLERANCE**2 * (self.weight @ np.square(left))
        for _ in range(_MOST_STEPS):
            if not (is_open := size > goal).any():
                break
            moved = self._design @ direction
            left -= moved * (is_open * size / np.maximum(self.weight @ np.square(moved), 1e-300))
            gradient, earlier = self._sums @ left, np.maximum(size, 1e-300)
            size = (gradient**2 / self._totals).sum(axis=0)
            direction = (gradient / self._totals + direction * (size / earlier)) * is_open
        return left

    def residualise(self, values: np.ndarray) -> np.ndarray:
        """Return the residuals of `values` [n] or [n, q]."""
        columns = values.reshape(len(values), -1)
        left = self._absorb(columns - np.average(columns, axis=0, weights=self.weight))
        return np.reshape(left - self.basis @ (self.basis.T * self.weight @ left), values.shape)

    def parameters(self, clusters: np.ndarray | None = None) -> int:
        """Return the number of fitted coefficients. A factor that is nested in the `clusters` [n] costs none."""
        count = 1 + self.basis.shape[1]
        for levels in self.factors:
            is_nested = (
                clusters is not None and len(np.unique(np.c_[levels, clusters], axis=0)) == levels.max() + 1
            )
            count += 0 if is_nested else int(levels.max())
        return count
