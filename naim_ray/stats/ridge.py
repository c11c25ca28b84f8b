"""Ridge regression for many targets and many penalties at once, from one eigendecomposition."""

import numpy as np

_PENALTIES = np.geomspace(1e-3, 1e2, 11)
"""The penalties to try, in units of the principal components' mean sum of squares."""
_NULL = 1e-9


def ridge_path(gram: np.ndarray, cross: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Return the coefficients [penalties, d, q] from the sums XᵀX [d, d] and XᵀY [d, q].

    `penalties` is [penalties], or [penalties, q] to give each target its own.
    """
    eigenvalues, axes = np.linalg.eigh(gram)
    shrunk = np.maximum(eigenvalues, 0)[:, None] + penalties.reshape(len(penalties), 1, -1)
    return np.asarray(axes @ (axes.T @ cross / shrunk))


class CodeRidge:
    """Ridge regression on codes [n, d] of which no two share a group, judged by leaving out one code at a time."""

    def __init__(self, codes: np.ndarray) -> None:
        self.mean = codes.mean(axis=0, dtype=np.float64)
        centred = codes - self.mean
        squares, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
        real = squares > _NULL * max(squares[0], float(self.mean @ self.mean))
        self._squares, self._axes = squares[real], axes[:, real]
        self.basis = (centred @ self._axes / np.sqrt(self._squares)).astype(np.float32)
        """The principal components [n, m], each of length 1."""
        self._leverages = np.square(self.basis)

    def _shrinkage(self, penalty: float | np.ndarray) -> np.ndarray:
        squares = self._squares[:, None]
        return (squares / (squares + penalty * squares.mean())).astype(np.float32)

    def penalty_for(self, edf: float) -> float:
        """Return the smallest penalty that leaves at most `edf` effective degrees of freedom."""
        return float(_PENALTIES[self._shrinkage(_PENALTIES).sum(axis=0) <= edf].min(initial=_PENALTIES[-1]))

    def left_out(self, targets: np.ndarray, penalty: float | np.ndarray) -> np.ndarray:
        """Return the leave-one-out predictions [n, q] of the centred `targets` [n, q]."""
        centred, shrinkage = (targets - targets.mean(axis=0)).astype(np.float32), self._shrinkage(penalty)
        leverage = self._leverages @ shrinkage + 1 / len(centred)
        fitted = self.basis @ (shrinkage * (self.basis.T @ centred))
        return np.asarray((fitted - leverage * centred) / np.maximum(1 - leverage, 1e-6))

    def best_penalties(self, targets: np.ndarray) -> np.ndarray:
        """Return the penalty [q] with the least leave-one-out error for each of the `targets` [n, q]."""
        centred = targets - targets.mean(axis=0)
        errors = [np.square(self.left_out(targets, each) - centred).sum(axis=0) for each in _PENALTIES]
        return np.asarray(_PENALTIES[np.argmin(errors, axis=0)])

    def weights(self, targets: np.ndarray, penalty: float | np.ndarray = 0.0) -> np.ndarray:
        """Return the affine maps [d + 1, q] from a code to the centred `targets` [n, q]."""
        coef = self._shrinkage(penalty) * (self.basis.T @ (targets - targets.mean(axis=0)))
        slopes = self._axes @ (coef / np.sqrt(self._squares)[:, None])
        return np.vstack([slopes, -self.mean @ slopes])


def standardised(weights: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Rescale affine maps [d + 1, q] so that their scores of `codes` have mean 0 and variance 1."""
    scores = codes @ weights[:-1]
    return np.asarray(np.vstack([weights[:-1], -scores.mean(axis=0)]) / np.maximum(scores.std(axis=0), 1e-30))
