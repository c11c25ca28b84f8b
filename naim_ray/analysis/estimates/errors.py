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
    """Return the rows' scores [n, q + p], as if the effects and the controls were fitted without each row's cluster.

    A fit leans towards each cluster, the more so the fewer there are, and the plain residuals hide that.
    """
    x, root = fit.residuals[:, 1:], np.sqrt(fit.curvature)
    level = np.full(len(x), 1 / np.linalg.norm(root))
    basis = np.c_[np.linalg.qr(x * root[:, None])[0], np.c_[level, fit.controls.basis] * root[:, None]]
    residuals, hidden = root * (fit.residuals[:, 0] - x @ fit.effects), np.zeros(len(x))
    for rows in np.split(np.argsort(clusters), np.cumsum(np.bincount(clusters))[:-1]):
        axes, sizes, _ = np.linalg.svd(basis[rows], full_matrices=False)
        hidden[rows] = axes @ (residuals[rows] @ axes * sizes**2 / np.maximum(1 - sizes**2, 1e-6))
    return fit.scores + np.pad(x * (root * hidden)[:, None], ((0, 0), (0, len(fit.hessian) - x.shape[1])))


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
        moves = _by_cluster(_jackknifed(fit, clusters), clusters) @ inverse
        variances = np.square(moves).sum(axis=0) * (rows - 1) / (spare + count + fit.controls.basis.shape[1])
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
