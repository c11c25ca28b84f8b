"""Newton's method for a few parameters, and the derivatives of a loss that it works from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

STEP_LENGTHS = 0.5 ** np.arange(20)
Objective = Callable[[np.ndarray], float]


@dataclass(frozen=True)
class LossDerivatives:
    """The first two derivatives of a weighted objective with respect to each row's linear predictor η [n, k]."""

    score: np.ndarray
    """The negative gradient [n, k]."""
    curvature: np.ndarray
    """The Hessian of each row [n], or for several classes its mean eigenvalue."""
    objective: Objective
    """Gives the objective at any other η."""
    weight: np.ndarray
    probability: np.ndarray | None = None
    """The probabilities [n, k] of several classes, whose Hessian is diag(p) − ppᵀ."""

    def hessian_product(self, change: np.ndarray, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return each row's Hessian times its `change` [rows, k]."""
        if self.probability is None:
            return self.curvature[rows, None] * change
        probability = self.probability[rows]
        mean = (probability * change).sum(axis=1, keepdims=True)
        return self.weight[rows, None] * probability * (change - mean)

    def hessian(self, output: int, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Return the part [rows, k] of each row's Hessian that belongs to one output."""
        return self.hessian_product(np.eye(self.score.shape[1])[output][None, :], rows)


def newton(
    start: np.ndarray,
    step_at: Callable[[np.ndarray], tuple[np.ndarray, Objective]],
    most_steps: int,
    tolerance: float = 0.0,
) -> np.ndarray:
    """Return the parameters that minimise an objective, halving each Newton step until the objective falls.

    `step_at` gives the Newton step from some parameters, and the objective by which to judge it. The search ends
    when no length of the step helps, or when every entry of the step is below `tolerance`.
    """
    point = start
    for _ in range(most_steps):
        step, objective = step_at(point)
        if np.abs(step).max() < tolerance:
            break
        before, trials = objective(point), point + np.outer(STEP_LENGTHS, step)
        if (better := next((each for each in trials if objective(each) < before), None)) is None:
            break
        point = better
    return point
