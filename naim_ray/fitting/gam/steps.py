"""Newton steps on the coefficients of all terms, under the priors that they have at the time."""

import numpy as np
from scipy import sparse

from naim_ray.fitting.gam.curvature import has_moved
from naim_ray.fitting.gam.design import Design
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.terms.posterior import Posterior
from naim_ray.stats.conjugate import ConjugateGradients, pseudo_inverse
from naim_ray.stats.newton import STEP_LENGTHS, LossDerivatives

_PRIOR_UPDATES = 2
_NEGLIGIBLE_SHARE = 0.05  # the share of the tolerance below which a gain ends conjugate gradients
_SAME_HESSIAN = 0.05  # the share by which the rows' curvatures may move while earlier directions are reused


class Priors:
    """The penalty on all coefficients, which lie in the `spans`. `clarities` holds each term's U [m, r]."""

    def __init__(self, spans: list[slice], posteriors: list[Posterior], clarities: list[np.ndarray]) -> None:
        self.posteriors, self._placed = posteriors, list(zip(posteriors, spans, strict=True))
        self._clarity = None
        if any(u.size for u in clarities):
            matrix = sparse.block_diag(clarities, format="csr")
            self._clarity = matrix, matrix.T
        self._precision = self._precisions()

    def _precisions(self) -> np.ndarray:
        return np.concatenate([posterior.precision for posterior in self.posteriors])[:, None]

    def _of_clarity(self, coef: np.ndarray) -> np.ndarray | float:
        return self._clarity[0] @ (self._clarity[1] @ coef) if self._clarity else 0.0

    def penalty(self, coef: np.ndarray) -> np.ndarray:
        """Return the penalty's gradient."""
        return np.asarray(self._precision * coef + self._of_clarity(coef))

    def value(self, coef: np.ndarray) -> float:
        return float(np.vdot(coef, self.penalty(coef))) / 2

    def precondition(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([posterior.solve(values[span]) for posterior, span in self._placed])

    def learn(self, scores: np.ndarray, coef: np.ndarray, dispersion: float) -> None:
        """Move each term's prior towards the greatest evidence."""
        scores = scores - self._of_clarity(coef)
        for posterior, span in self._placed:
            posterior.dispersion = dispersion
            posterior.learn(scores[span], _PRIOR_UPDATES)
        self._precision = self._precisions()


class NewtonSteps:
    """Steps on the rows that `weight` [n] counts. The intercept is solved for exactly, inside every product."""

    def __init__(self, state: FitState, weight: np.ndarray) -> None:
        self._state, self._weight, self._shard = state, weight, state.data.shard
        self.design = Design(state.terms, self._shard, is_reused=True)
        self.eta = state.linear_predictor(self.design)
        self.decrement = np.inf
        """The fall of the objective that the quadratic model predicted for the last step."""
        self._gradients, self._their_curvature = ConjugateGradients(), np.zeros(len(weight))

    def linearise(self) -> LossDerivatives:
        """Find the derivatives at the present coefficients, and the terms' `scores` [m, k]."""
        data, own = self._state.data, self._shard.rows
        self._at = at = data.family.derivatives(data.y, self.eta, self._weight)
        if has_moved(at.curvature, self._their_curvature, _SAME_HESSIAN):
            self._gradients, self._their_curvature = ConjugateGradients(), at.curvature
        hessian = np.array([at.hessian(output).sum(axis=0) for output in range(self.eta.shape[1])])
        self._inverse = pseudo_inverse(hessian, 1e-10)
        self._shift = self._inverse @ at.score.sum(axis=0)
        self.scores = self.design.project(at.score[own] - at.hessian_product(self._shift[None], own))
        return at

    def _change(self, move: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the change of the shard's linear predictor under a move of the coefficients, and of the intercept."""
        change = self.design.total(move)
        shift = -self._inverse @ self._shard.sum(
            self._at.hessian_product(change, self._shard.rows).sum(axis=0)
        )
        change += shift
        return change, shift

    def _times_hessian(self, move: np.ndarray) -> np.ndarray:
        return self.design.project(self._at.hessian_product(self._change(move)[0], self._shard.rows))

    def take(self, priors: Priors, steps: int, tolerance: float) -> float:
        """Update the state and `eta`, and return the fall of the penalised objective."""
        state, coef = self._state, self._state.coef
        move, self.decrement = self._gradients.solve(
            self._times_hessian,
            priors.penalty,
            priors.precondition,
            self.scores - priors.penalty(coef),
            steps,
            _NEGLIGIBLE_SHARE * tolerance,
        )
        own, shift = self._change(move)
        change = self._shard.whole(own) + self._shift
        start = self._at.objective(self.eta) + priors.value(coef)
        for length in STEP_LENGTHS:
            moved, eta = coef + length * move, self.eta + length * change
            if (fall := start - self._at.objective(eta) - priors.value(moved)) >= 0:
                for term, span in zip(state.terms, self.design.spans, strict=True):
                    term.coef = moved[span]
                state.intercept = state.intercept + length * (self._shift + shift)
                self.eta = eta
                return fall
        return 0.0
