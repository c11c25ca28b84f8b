"""A generalised linear model's coefficients, with the jackknife over blocks of groups."""

from typing import ClassVar, Protocol

import numpy as np

from naim_ray.stats.newton import LossDerivatives, Objective, newton

_PRIOR_PRECISION = 1 / 2.5**2
"""The prior precision of a standardised coefficient.

It matters only where the data cannot bound the coefficient, as when none of the few rows with an attribute has the
outcome.
"""
_MOST_STEPS, _CONVERGED = 100, 1e-8


class Likelihood(Protocol):
    """What a regression needs of a family of outcomes."""

    information_has_unit: ClassVar[bool]

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray: ...

    def derivatives(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> LossDerivatives: ...


class Glm:
    """A generalised linear model on `design` [n, m] and an intercept, with a weak Gaussian prior."""

    def __init__(
        self, family: Likelihood, design: np.ndarray, y: np.ndarray, offset: np.ndarray, weight: np.ndarray
    ) -> None:
        weight = weight / weight.mean()
        centre = np.average(design, axis=0, weights=weight)
        spread = np.sqrt(np.average((design - centre) ** 2, axis=0, weights=weight))
        spread[spread <= 1e-6 * np.abs(centre)] = np.inf  # a constant column becomes zeros
        x = np.column_stack([np.ones(len(y)), (design - centre) / spread])
        prior = np.r_[1e-9, np.full(design.shape[1], _PRIOR_PRECISION)]
        start = np.r_[family.start(y, weight, offset), np.zeros(design.shape[1])]

        def eta(coef: np.ndarray) -> np.ndarray:
            return np.asarray(offset + x @ coef)[:, None]

        def hessian(at: LossDerivatives) -> np.ndarray:
            return np.asarray((x.T * at.curvature) @ x + np.diag(prior))

        def step_at(coef: np.ndarray) -> tuple[np.ndarray, Objective]:
            at = family.derivatives(y, eta(coef), weight)
            step = np.linalg.solve(hessian(at), x.T @ at.score[:, 0] - prior * coef)
            return step, lambda other: at.objective(eta(other)) + prior @ other**2 / 2

        if family.information_has_unit:  # the prior's strength must not depend on that unit
            weight = weight / family.derivatives(y, eta(start), weight).curvature.mean()
        self._coef = newton(start, step_at, _MOST_STEPS, _CONVERGED)
        self.derivatives = family.derivatives(y, eta(self._coef), weight)
        """The rows' scores and curvatures at the solution."""
        self._x, self._centre, self._spread = x, centre, spread
        self._hessian, self._prior = hessian(self.derivatives), prior

    def linear_predictor(self, design: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Return the linear predictor [n, 1] of any rows."""
        standardised = (design - self._centre) / self._spread
        return np.asarray(offset + self._coef[0] + standardised @ self._coef[1:])[:, None]

    def jackknifed(self, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients [1 + blocks, m], and the variance [m] that their prior adds.

        The first row is fitted to all the rows. Each other row leaves out one of the `blocks` [n], by one Newton step.
        """
        x, at, hessian, estimates = self._x, self.derivatives, self._hessian, [self._coef]
        for rows in (blocks == block for block in np.unique(blocks)):
            own = (x[rows].T * at.curvature[rows]) @ x[rows]
            estimates.append(self._coef - np.linalg.solve(hessian - own, x[rows].T @ at.score[rows, 0]))
        added = (np.linalg.inv(hessian) ** 2 @ self._prior)[1:] / self._spread**2
        return np.array(estimates)[:, 1:] / self._spread, added
