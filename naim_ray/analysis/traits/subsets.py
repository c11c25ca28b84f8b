"""The sets of one, two, three or more names that together go most with the outcome.

Adding one name at a time would keep a blend, such as "colourfulness" where green and blue are the causes. So after each
addition, every name in turn is replaced by the best one beside the others.
"""

from collections.abc import Iterator

import numpy as np

from naim_ray.analysis.traits.pool import Pool
from naim_ray.analysis.traits.score_tests import Regression

_PASSES = 3


class NameSubsets:
    """Judges the candidates by their descriptions' own scores, which a probe would flatter.

    An own score is its probe's score plus noise. `regression` has no score in it, and uses the mask `rows`.
    """

    def __init__(self, pool: Pool, regression: Regression, rows: np.ndarray, allowed: np.ndarray) -> None:
        self._pool, self._allowed = pool, allowed
        weight, scores = regression.curvatures.mean(axis=0), pool.residuals[rows]
        self._gram = (scores.T * weight @ scores).astype(float)
        noise = weight @ np.square(pool.scores[rows]) * (1 / np.minimum(pool.agreements, 1) ** 2 - 1)
        self._gram[np.diag_indices_from(self._gram)] += noise
        totals = regression.residuals @ scores + regression.residuals @ pool.unseen[rows]
        self._totals = totals / np.sqrt(regression.curvatures.sum(axis=1, keepdims=True))

    def _best(self, given: list[int]) -> int | None:
        overlap = np.linalg.pinv(self._gram[np.ix_(given, given)]) @ self._gram[given]
        left = self._gram.diagonal() - np.einsum("tq,tq->q", overlap, self._gram[given])
        is_open = self._allowed & (left > 1e-3 * self._gram.diagonal())
        gains = np.square(self._totals - self._totals[:, given] @ overlap).sum(axis=0) / np.where(
            is_open, left, np.inf
        )
        return int(np.argmax(gains * self._pool.preferences**2)) if gains.any() else None

    def __iter__(self) -> Iterator[list[int]]:
        chosen: list[int] = []
        while (new := self._best(chosen)) is not None:
            chosen = [*chosen, new]
            for at in list(range(len(chosen))) * _PASSES:
                if (better := self._best(chosen[:at] + chosen[at + 1 :])) is not None:
                    chosen[at] = better
            yield list(chosen)
