"""One term's Gaussian posterior given all the others, and the prior that its evidence favours.

With the Gram matrix G, the noise variance s and prior variances v, the posterior is N(A⁻¹b, sA⁻¹), where
A = G + s diag(v)⁻¹ and b is the score without this term. Twice the log Bayes factor against leaving the term out is
bᵀA⁻¹b / s − log det(I + G diag(v) / s). The fixed point that raises it is MacKay's (Bayesian Interpolation, 1992),
here for a mixture of spectra.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.newton import LossDerivatives

if TYPE_CHECKING:
    from naim_ray.fitting.terms.base import BasisTerm

# A component's strength is the ratio of its prior variance to its sampling variance.
WEAKEST, _FIRST, _STRONGEST = 1e-3, 10.0, 1e10
_MOST_ROWS = 150_000  # enough to judge how uneven the noise is
PROBES = 4


def centred_gram(term: "BasisTerm", curvature: np.ndarray) -> np.ndarray:
    """Return the term's Gram matrix with the intercept partialled out."""
    gram = term.gram(curvature)
    if gram.ndim == 1:
        return gram
    sums = term.project(curvature[:, None])
    return gram - sums @ sums.T / curvature.sum()


def between_groups(term: "BasisTerm", weight: np.ndarray, group: np.ndarray) -> float:
    """Return the correlation within groups, from 0 to 1, of random shapes drawn from the term's prior."""
    probes = (
        stream(0, Purpose.PROBES).normal(size=(term.size, PROBES))
        * np.sqrt(term.spectra.sum(axis=0))[:, None]
    )
    weight, group = weight[term.shard.rows], group[term.shard.rows]
    shapes = term.at(term.table(probes), term.shard.rows).T
    others = np.bincount(group, weight)[group] - weight
    products = sum(
        float((weight * each) @ (np.bincount(group, weight * each)[group] - weight * each)) for each in shapes
    )
    products, most = term.shard.sum(np.array([products, np.square(shapes).sum(axis=0) @ (weight * others)]))
    return float(np.clip(products / (most or 1), 0, 1))


class Posterior:
    """A term's posterior under the penalty ½ Σ precision · coef². `gram` is the objective's Hessian in the term."""

    def __init__(
        self, term: "BasisTerm", gram: np.ndarray, dispersion: float, weakest: float = WEAKEST
    ) -> None:
        self.term, self.gram, self.dispersion, self._weakest = term, gram, dispersion, weakest
        self.own_share = 1.0
        """The share of the term's degrees of freedom that other terms do not take from it (see `gam/overlap.py`)."""
        self._information = np.maximum(term.spectra @ (gram if gram.ndim == 1 else gram.diagonal()), 1e-9)
        self._set_variances(
            np.where(term.variances > 0, term.variances, _FIRST * self.noise / self._information)
        )

    @property
    def noise(self) -> float:
        return self.dispersion * self.term.inflation

    def _set_variances(self, variances: np.ndarray) -> None:
        """Give the term these prior variances, within their bounds, and factorise the posterior precision."""
        unit = self.noise / self._information
        floor = np.maximum(self._weakest * unit, self.term.variance_floor * self.dispersion)
        self.term.variances = np.clip(variances, floor, _STRONGEST * unit)
        self.precision = self.noise / (self.term.variances @ self.term.spectra)
        scale = self.precision**-0.5
        if self.gram.ndim == 1:
            roots = np.sqrt(1 + self.gram * scale**2)
            remaining, self._root = roots**-2, scale / roots
        else:
            whitened = self.gram * scale
            whitened *= scale[:, None]
            whitened.flat[:: len(scale) + 1] += 1
            factor = lapack.dpotrf(whitened.T, lower=1, overwrite_a=1)[0]
            roots = factor.diagonal().copy()
            inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
            remaining = np.einsum("ij,ij->j", inverse, inverse)
            self._root = np.multiply(inverse, scale, out=inverse)
        self._edf_by_coef = np.maximum(1 - remaining, 0)  # [m]: each coefficient's degree of freedom
        self._occam = 2 * float(np.log(roots).sum())

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Return (gram + diag(precision))⁻¹ values, as [m, k]."""
        if self.gram.ndim == 1:
            return self._root[:, None] ** 2 * values
        return self._root.T @ (self._root @ values)

    def explained(self, scores: np.ndarray) -> float:
        """Return the sum of squares that the term alone explains of noise whose `scores` [m, probes] are given."""
        return float(np.vdot(scores, self.solve(scores)))

    def heteroscedasticity(self, derivatives: LossDerivatives) -> float:
        """Return the mean squared score of the rows, weighted by their leverage on this term, over the plain mean."""
        term, rows = self.term, np.arange(0, len(derivatives.score), 1 + len(derivatives.score) // _MOST_ROWS)
        rows = rows[term.shard.holds(rows)]
        curvature = derivatives.curvature[rows]
        variance, correction = term.leverage(self._root, rows, curvature)
        squares = np.square(derivatives.score[rows]).sum(axis=1)
        sums = [(variance / correction) @ squares, variance @ curvature, squares.sum(), curvature.sum()]
        weighted, leverage, all_squares, all_curvature = term.shard.sum(np.array(sums))
        return max(1.0, float(weighted / (leverage * all_squares / (all_curvature or 1) or 1)))

    def learn(self, score: np.ndarray, updates: int) -> None:
        """Move the prior towards the greatest evidence (MacKay's fixed point).

        `score` [m, k] is minus the objective's gradient at the term's present coefficients.
        """
        term = self.term
        free_outputs = max(score.shape[1] - 1, 1)  # the classes' effects sum to zero
        partial = score + (self.gram[:, None] * term.coef if self.gram.ndim == 1 else self.gram @ term.coef)
        for _ in range(0 if term.spec.has_pooled_prior else updates):
            shares = term.variances[:, None] * term.spectra
            variance = shares.sum(axis=0)
            size = np.square(self.solve(partial)).sum(axis=1) / variance
            shares /= variance
            counts = self.own_share * free_outputs * shares @ self._edf_by_coef
            self._set_variances(term.variances * (shares @ size) / (counts + 1e-12))
        mean = self.solve(partial)
        term.edf = self.own_share * free_outputs * float(self._edf_by_coef.sum())
        term.occam = free_outputs * self._occam
        term.evidence = float((partial * mean).sum()) / self.noise - term.occam
