"""Maximum likelihood for a few effects, beside controls that may have a great many levels.

Each Newton step partials the controls out by weighted least squares, so no control's coefficient is ever formed. The
family's own parameters, such as an ordinal model's cuts, are estimated jointly with the effects. For a Gaussian
outcome, the first step is the exact answer of Frisch, Waugh and Lovell.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.families.information import ParameterInformation
from naim_ray.additive.rows import Rows
from naim_ray.stats.absorbing import Controls
from naim_ray.stats.newton import STEP_LENGTHS

_MOST_STEPS, _CONVERGED, _STEP = 60, 1e-8, 1e-5
_LEAST_LEFT = 1e-9
"""A regressor cannot be told from the controls and the others if they leave less than this share of its variance."""


class InestimableError(Exception):
    """The effect at `position` has no estimate, because it is `collinear` or else because it is infinite."""

    def __init__(self, position: int, collinear: bool) -> None:
        super().__init__(position, collinear)
        self.position, self.collinear = position, collinear


@dataclass(frozen=True)
class Regression:
    """A fitted regression with q effects and p parameters of the family."""

    family: Family
    eta: np.ndarray
    effects: np.ndarray
    scores: np.ndarray
    """[n, q + p]: each row's score for the effects and the parameters, with the controls profiled out."""
    hessian: np.ndarray
    residuals: np.ndarray
    """[n, 1 + q]: what the controls leave of the outcome, on the link scale, and of each regressor."""
    curvature: np.ndarray
    left: np.ndarray
    """[q]: the share of each regressor's variance that the controls and the other regressors leave."""
    pearson: float
    """The sum of the squared Pearson residuals."""
    controls: Controls


def _score_and_curvature(
    family: Family, y: np.ndarray, eta: np.ndarray, weight: np.ndarray
) -> list[np.ndarray]:
    """Return the rows' scores and observed curvatures. The expected ones would misstate a sandwich's errors."""
    at = family.derivatives(y, eta, weight)
    if family.is_least_squares:
        return [at.score[:, 0], at.curvature]
    below, above = (family.derivatives(y, eta + step, weight).score[:, 0] for step in (-_STEP, _STEP))
    return [at.score[:, 0], np.maximum((below - above) / (2 * _STEP), 1e-4 * at.curvature)]


def _left(x: np.ndarray, residuals: np.ndarray, weight: np.ndarray) -> np.ndarray:
    scaled = residuals / np.sqrt(weight @ np.square(x - np.average(x, axis=0, weights=weight)) + 1e-300)
    return np.asarray(1 / np.linalg.inv((scaled.T * weight) @ scaled + 1e-14 * np.eye(x.shape[1])).diagonal())


def regress(family: Family, rows: Rows, factors: Sequence[np.ndarray], dense: np.ndarray) -> Regression:
    """Regress the outcome on `rows.x` [n, q], with a fixed effect for the `factors` and the controls `dense` [n, m]."""
    x, y, weight, q = (
        rows.x,
        family.target(rows.y),
        rows.weight_or_ones / rows.weight_or_ones.mean(),
        rows.x.shape[1],
    )
    eta = (family.start(y, weight, rows.offset_or_zeros) + rows.offset_or_zeros)[:, None]
    effects, spread, controls = np.zeros(q), x.std(axis=0), None
    for number in range(_MOST_STEPS):
        family = family.with_parameters(family.estimate_parameters(y, eta, weight))
        information = ParameterInformation.at(family, y, eta, weight)
        score, curvature = _score_and_curvature(family, y, eta, weight)
        if controls is None or not family.is_least_squares:
            controls = Controls(curvature, factors, dense)
        # To first order, a change in a parameter acts on a row as a change in its η by `information.cross / curvature`.
        columns = np.c_[score / curvature, x, information.cross / curvature[:, None]]
        residuals = controls.residualise(columns)
        if (left := _left(x, residuals[:, 1 : 1 + q], curvature)).min() < _LEAST_LEFT:
            raise InestimableError(int(np.flatnonzero(left < _LEAST_LEFT)[-1]), not number)
        taken_over = residuals[:, 1:] - np.c_[0 * x, columns[:, 1 + q :]]
        scores = taken_over * score[:, None] + np.c_[0 * x, information.scores]
        hessian = (residuals[:, 1:].T * curvature) @ residuals[:, 1:]
        hessian[q:, q:] += information.own - information.cross.T @ columns[:, 1 + q :]
        step = np.linalg.solve(hessian, scores.sum(axis=0))
        change, logs = (
            columns[:, 0] - residuals[:, 0] + taken_over @ step,
            np.log(list(family.parameters.values())),
        )
        before = weight @ family.loss(y, eta)
        is_settled = (
            np.abs(step[:q] * spread).max() < _CONVERGED and curvature @ change**2 < _CONVERGED * before
        )
        if number and (is_settled or family.is_least_squares):
            partial = np.c_[residuals[:, 0] + residuals[:, 1 : 1 + q] @ effects, residuals[:, 1 : 1 + q]]
            expected = family.derivatives(y, eta, weight).curvature
            pearson = float(score**2 @ (1 / expected))
            return Regression(
                family, eta[:, 0], effects, scores, hessian, partial, curvature, left, pearson, controls
            )
        for length in STEP_LENGTHS:
            moved = logs.copy()
            moved[information.is_free] += (length * step[q:]).clip(-1, 1)
            if weight @ family.at_logs(moved).loss(y, eta + length * change[:, None]) <= before * (1 + 1e-12):
                eta, effects = eta + length * change[:, None], effects + length * step[:q]
                break
    raise InestimableError(int(np.abs(effects * spread).argmax()), False)
