"""Conjugate gradients for a sequence of systems (G + P)x = b, in which G is costly and stays the same.

Each system starts from its best solution among the directions of the earlier ones, whose products with G are known.
Its new directions are kept conjugate to those. This is deflation, as in Saad, Yeung, Erhel and Guyomarc'h (2000).
"""

from collections import deque
from collections.abc import Callable

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]
"""A symmetric linear map of arrays [m, k]."""

_MOST_DIRECTIONS, _MOST_NUMBERS = 24, 3_000_000  # a text has very many coefficients


def pseudo_inverse(matrix: np.ndarray, least: float) -> np.ndarray:
    """Invert a small symmetric matrix on the eigenvalues that exceed the share `least` of the largest."""
    values, axes = np.linalg.eigh(matrix)
    is_kept = values > least * values.max(initial=0)
    return np.asarray(axes[:, is_kept] / values[is_kept] @ axes[:, is_kept].T)


class ConjugateGradients:
    def __init__(self) -> None:
        self._known: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MOST_DIRECTIONS)
        """The latest directions, each with its product with G."""

    def solve(
        self,
        gram: Operator,
        penalty: Operator,
        precondition: Operator,
        target: np.ndarray,
        steps: int,
        negligible: float,
    ) -> tuple[np.ndarray, float]:
        """Return x, and the fall of ½xᵀ(G + P)x − bᵀx that it gives. Stop once a step promises a `negligible` fall."""
        old = np.reshape([each for each, _ in self._known], (-1, target.size))
        products = np.reshape([product + penalty(each) for each, product in self._known], old.shape)
        inverse = pseudo_inverse(old @ products.T, 1e-8)
        weights = inverse @ (old @ target.ravel())
        found = (weights @ old).reshape(target.shape)
        residual = target - (weights @ products).reshape(target.shape)
        fall, direction, before = float(np.vdot(found, target)) / 2, np.zeros_like(target), np.inf
        for step in range(steps):
            preconditioned = precondition(residual)
            if not (size := float(np.vdot(residual, preconditioned))) > negligible * (1 if step else 1e-6):
                break
            overlap = (inverse @ (products @ preconditioned.ravel()) @ old).reshape(target.shape)
            direction, before = preconditioned - overlap + size / before * direction, size
            whole = (product := gram(direction)) + penalty(direction)
            if not (curvature := float(np.vdot(direction, whole))) > 0:
                break
            length = float(np.vdot(residual, direction)) / curvature
            self._known.append((direction / curvature**0.5, product / curvature**0.5))
            if len(self._known) * target.size > _MOST_NUMBERS:
                self._known.popleft()
            found += length * direction
            residual -= length * whole
            fall += length * length * curvature / 2
        return found, fall
