"""Score tests of what a photo's scores add to a regression of the outcome."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from naim_ray.analysis.traits.partialling import PartiallingOut


@dataclass(frozen=True)
class Tested:
    """The tests of q scores, each for k responses."""

    totals: np.ndarray
    """The log likelihood's derivatives [k, q] in the scores' coefficients."""
    information: np.ndarray
    squares: np.ndarray
    """The cluster-robust χ² statistics [q], summed over the responses."""

    @property
    def slopes(self) -> np.ndarray:
        return np.asarray(self.totals / self.information)

    @property
    def sizes(self) -> np.ndarray:
        """The signed square roots [k, q] of the falls in deviance."""
        return np.asarray(self.totals / np.sqrt(self.information))

    @property
    def gains(self) -> np.ndarray:
        """The falls in deviance [q]."""
        return np.asarray(np.square(self.sizes).sum(axis=0))

    def take(self, at: int) -> "Tested":
        return Tested(self.totals[:, [at]], self.information[:, [at]], self.squares[[at]])

    def p_values(self, freedom: int = 1) -> np.ndarray:
        """Return the p-values [q] of scores that each took `freedom` degrees of freedom to find."""
        return np.asarray(chdtrc(len(self.totals) * freedom, self.squares))


class Regression:
    """The outcome's regression on the residualised scores `given` [rows, t], in the mask `rows`."""

    def __init__(self, controls: PartiallingOut, rows: np.ndarray, given: np.ndarray) -> None:
        fits = [controls.fit(response, given, rows) for response in controls.responses]
        self.residuals = np.array([each.derivatives.score[:, 0] for each in fits], np.float32)
        """Each response's derivatives [k, rows] of the log likelihood in its linear predictor."""
        self.curvatures = np.array([each.derivatives.curvature for each in fits], np.float32)
        self._given, self._optimism = np.c_[given, np.ones(len(given))].astype(np.float32), controls.optimism
        group = controls.group[rows]
        self._by_group = sparse.csr_array((np.ones(len(group), np.float32), (group, np.arange(len(group)))))

    def beyond(self, scores: np.ndarray, response: int) -> np.ndarray:
        """Return what the `given` scores leave of `scores` [rows, q], under the weights of one response."""
        weighted = self._given.T * self.curvatures[response]
        return np.asarray(
            scores - self._given @ (np.linalg.pinv(weighted @ self._given) @ (weighted @ scores))
        )

    def test(self, scores: np.ndarray) -> Tested:
        """Test each column of the residualised `scores` [rows, q] as an addition."""
        totals, information, squares = [], [], np.zeros(scores.shape[1])
        for response, (residual, curvature) in enumerate(zip(self.residuals, self.curvatures, strict=True)):
            own = self.beyond(scores, response)
            sums = (self._by_group * residual) @ own
            totals.append(sums.sum(axis=0, dtype=np.float64))
            information.append(curvature @ np.square(own) + 1e-20)
            squares += totals[-1] ** 2 / (np.einsum("gq,gq->q", sums, sums) + 1e-20)
        return Tested(np.array(totals), np.array(information), squares / self._optimism)

    def coefficients(
        self, scores: np.ndarray, response: int, penalty: float | np.ndarray = 1e-6
    ) -> np.ndarray:
        """Return the joint coefficients [q] of `scores` [rows, q] after one Newton step. `penalty` counts in rows."""
        own, curvature = self.beyond(scores, response).astype(float), self.curvatures[response]
        gram = own.T * curvature @ own + np.eye(scores.shape[1]) * penalty * curvature.mean()
        return np.asarray(np.linalg.solve(gram, own.T @ self.residuals[response]))
