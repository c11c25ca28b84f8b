"""The sets of one, two, three or more names that together go most with the outcome.

Adding one name at a time would keep a blend, such as "colourfulness" where green and blue are the causes. So after each
addition, every name in turn is replaced by the best one beside the others, or by the best two.
"""

import numpy as np

from naim_ray.analysis.traits.pool import Pool
from naim_ray.analysis.traits.score_tests import Regression

UNLIKE = 0.25
"""Two scores that correlate by less than this may be two causes."""
_PASSES, _CLEARLY_MORE, _EVEN = 3, 1.02, 0.25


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

    def _beside(self, given: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Regress every candidate on the `given` ones.

        Return the coefficients [t, q], the variances [q] that remain, and the signed roots [k, q] of the gains.
        """
        overlap = np.linalg.pinv(self._gram[np.ix_(given, given)]) @ self._gram[given]
        left = self._gram.diagonal() - np.einsum("tq,tq->q", overlap, self._gram[given])
        left = np.where(self._allowed & (left > 1e-3 * self._gram.diagonal()), left, np.inf)
        return overlap, left, (self._totals - self._totals[:, given] @ overlap) / np.sqrt(left)

    def _best(self, given: list[int]) -> int | None:
        merits = np.square(self._beside(given)[2] * self._pool.preferences).sum(axis=0)
        return int(np.argmax(merits)) if merits.any() else None

    def _best_two(self, given: list[int]) -> list[int]:
        """Return the best two candidates beside the `given` ones that are unlike each other, and about as strong."""
        overlap, left, sizes = self._beside(given)
        alike = (self._gram - self._gram[given].T @ overlap) / np.sqrt(np.outer(left, left))
        sizes, r = sizes * self._pool.preferences, alike.clip(-UNLIKE, UNLIKE)
        merits = np.square(sizes).sum(axis=0)
        together = (merits[:, None] + merits - 2 * r * (sizes.T @ sizes)) / (1 - r**2)
        is_even = merits[:, None] > _EVEN * merits  # a weak partner would only cancel the other's noise
        together *= (np.abs(alike) < UNLIKE) & (is_even & is_even.T)
        return list(map(int, np.unravel_index(together.argmax(), together.shape))) if together.any() else []

    def _merit(self, chosen: list[int]) -> float:
        sizes = (
            self._beside(chosen[:at])[2][:, each] * self._pool.preferences[each]
            for at, each in enumerate(chosen)
        )
        return float(sum(np.square(each).sum() for each in sizes))

    def with_a_blend_split(self, chosen: list[int]) -> list[list[int]]:
        """Return the sets in which two unlike names do clearly better than one of the `chosen`, the best first."""
        better, merit = [], self._merit(chosen)
        for rest in (chosen[:at] + chosen[at + 1 :] for at in range(len(chosen))):
            without, split = self._merit(rest), rest + self._best_two(rest)
            if self._merit(split) - without > _CLEARLY_MORE * (merit - without) > 0:
                better.append(split)
        return sorted(better, key=self._merit, reverse=True)

    def with_one_more(self, chosen: list[int]) -> list[int] | None:
        """Return the best set that has one name more than the `chosen`, or None if no candidate is left."""
        if (new := self._best(chosen)) is None:
            return None
        chosen = [*chosen, new]
        for at in list(range(len(chosen))) * _PASSES:
            if (better := self._best(chosen[:at] + chosen[at + 1 :])) is not None:
                chosen[at] = better
        return chosen
