"""Standard errors of a regression's effects, and how strong a confounder must be to explain each effect away."""

from typing import Literal

import numpy as np
from scipy.special import stdtr, stdtrit

from naim_ray.analysis.estimates.record import Effect
from naim_ray.analysis.estimates.regression import Regression
from naim_ray.errors import InputError

Errors = Literal["classical", "robust", "clustered", "jackknife"]


def _by_cluster(values: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
    if clusters is None:
        return values
    sums = np.zeros((clusters.max() + 1, *values.shape[1:]))
    np.add.at(sums, clusters, values)
    return sums


def _jackknifed(fit: Regression, clusters: np.ndarray) -> np.ndarray:
    """Return how each cluster moves the estimates [clusters, q + p], by one Newton step without it."""
    x, count = fit.residuals[:, 1:], len(fit.effects)
    without = np.tile(fit.hessian, (clusters.max() + 1, 1, 1))
    for at in range(count):
        without[:, at, :count] -= _by_cluster(x * (x[:, at] * fit.curvature)[:, None], clusters)
    return np.asarray(
        np.linalg.solve(without + 1e-9 * fit.hessian, _by_cluster(fit.scores, clusters)[..., None])[..., 0]
    )


def standard_errors(fit: Regression, kind: Errors, clusters: np.ndarray | None) -> tuple[np.ndarray, int]:
    """Return the effects' standard errors [q], and their degrees of freedom. `clusters` [n] are numbered from 0.

    The corrections for small samples are Stata's and fixest's: a fixed effect that is nested in the clusters is free.
    """
    rows, count = len(fit.eta), len(fit.effects)
    if (spare := rows - fit.controls.parameters(clusters) - count) < 1:
        raise InputError(f"The {rows:,} rows are too few for that many effects and controls.")
    inverse, groups = np.linalg.inv(fit.hessian), rows if clusters is None else int(clusters.max()) + 1
    if kind == "classical":
        has_scale = not (fit.family.is_log_likelihood or fit.family.is_count)
        variances = inverse.diagonal() * (fit.pearson / spare if has_scale else 1)
    elif kind == "jackknife":
        assert clusters is not None
        variances = np.square(_jackknifed(fit, clusters)).sum(axis=0) * (rows - 1) / spare
    else:
        moves = _by_cluster(fit.scores, clusters) @ inverse
        variances = np.square(moves).sum(axis=0) * groups / (groups - 1) * (rows - 1) / spare
    return np.sqrt(variances[:count]), spare if clusters is None else groups - 1


def _robustness(partial_f: float) -> float:
    """Return the robustness value of Cinelli and Hazlett (2020), given Cohen's f of the effect to explain away."""
    return float(np.sqrt(partial_f**4 + 4 * partial_f**2) - partial_f**2) / 2


def effects_of(fit: Regression, kind: Errors, clusters: np.ndarray | None, confidence: float) -> list[Effect]:
    errors, degrees = standard_errors(fit, kind, clusters)
    margins = errors * stdtrit(degrees, (1 + confidence) / 2)
    per_f = np.sqrt(np.linalg.inv(fit.hessian).diagonal()[: len(errors)] * fit.pearson) + 1e-30
    return [
        {
            "value": value,
            "se": error,
            "low": value - margin,
            "high": value + margin,
            "p": float(2 * stdtr(degrees, -abs(value) / (error or 1e-300))),
            "left": min(left, 1.0),
            "robustness": _robustness(min(abs(value) / unit, 1e3)),
            "robustness_of_interval": _robustness(min(max(abs(value) - margin, 0) / unit, 1e3)),
        }
        for value, error, margin, left, unit in np.c_[fit.effects, errors, margins, fit.left, per_f].tolist()
    ]
