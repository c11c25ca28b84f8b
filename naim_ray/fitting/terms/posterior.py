"""One term's Gaussian posterior given all the others, and the prior that its evidence favours.

With the Gram matrix G, the noise variance s and prior variances v, the posterior is N(A⁻¹b, sA⁻¹), where
A = G + s diag(v)⁻¹ and b is the score without this term. Twice the log Bayes factor against leaving the term out is
bᵀA⁻¹b / s − log det(I + G diag(v) / s). The fixed point that raises it is MacKay's (Bayesian Interpolation, 1992),
here for a mixture of spectra.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from naim_ray.fitting.shard import Index, Shard
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.newton import LossDerivatives

if TYPE_CHECKING:
    from naim_ray.fitting.terms.base import BasisTerm

# A component's strength is the ratio of its prior variance to its sampling variance.
WEAKEST, _FIRST, _STRONGEST = 1e-3, 10.0, 1e10
_MOST_ROWS = 150_000  # enough to judge how uneven the noise is
PROBES = 4
_NEAR, _NEAR_EDF = 0.3, 0.1
"""A factor serves until the coefficients' degrees of freedom have moved by this share, plus this many."""


@lru_cache(64)
def normal_probes(size: int) -> np.ndarray:
    return stream(0, Purpose.PROBES).normal(size=(size, PROBES))


def centred_gram(term: "BasisTerm", curvature: np.ndarray) -> np.ndarray:
    """Return the term's Gram matrix with the intercept partialled out."""
    sums, gram = term.moments(curvature)
    return gram if gram.ndim == 1 else gram - sums / curvature.sum() * sums.T


def between_groups(term: "BasisTerm", weight: np.ndarray, group: np.ndarray) -> float:
    """Return the correlation within groups, from 0 to 1, of random shapes drawn from the term's prior."""
    probes = normal_probes(term.size) * np.sqrt(term.spectra.sum(axis=0))[:, None]
    weight, group = weight[term.shard.rows], group[term.shard.rows]
    shapes = term.at(term.table(probes), term.shard.rows).T
    others = np.bincount(group, weight)[group] - weight
    products = sum(
        float((weight * each) @ (np.bincount(group, weight * each)[group] - weight * each)) for each in shapes
    )
    products, most = term.shard.sum(np.array([products, np.square(shapes).sum(axis=0) @ (weight * others)]))
    return float(np.clip(products / (most or 1), 0, 1))


class Factor:
    """The Cholesky factorisation of a term's posterior precision, gram + diag(precision)."""

    def __init__(self, gram: np.ndarray, precision: np.ndarray) -> None:
        self.gram, self.precision = gram, precision
        scale = precision**-0.5
        if gram.ndim == 1:
            roots = np.sqrt(1 + gram / precision)
            remaining, self.root = roots**-2, scale / roots
        else:
            whitened = gram * scale
            whitened *= scale[:, None]
            whitened.flat[:: len(scale) + 1] += 1
            factor = lapack.dpotrf(whitened.T, lower=1, overwrite_a=1)[0]
            roots = factor.diagonal().copy()
            inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0]
            remaining = np.einsum("ij,ij->j", inverse, inverse)
            self.root = np.multiply(inverse, scale, out=inverse)
        self.edf = np.maximum(1 - remaining, 0)
        """Each coefficient's degree of freedom [m]."""
        self.occam = 2 * float(np.log(roots).sum())
        self.spread: np.ndarray | None = None
        """The term's table of its posterior variance, once it has been asked for."""

    def solve(self, values: np.ndarray) -> np.ndarray:
        if self.gram.ndim == 1:
            return self.root[:, None] ** 2 * values
        return self.root.T @ (self.root @ values)


@dataclass(frozen=True)
class Residuals:
    """Enough of a shard's rows to judge how uneven the noise is."""

    rows: Index
    curvature: np.ndarray
    squares: np.ndarray
    """The rows' squared scores."""
    mean_square: float
    """The sum of the squares over that of the curvatures, in all shards."""

    @classmethod
    def of(cls, derivatives: LossDerivatives, shard: Shard) -> "Residuals":
        step = 1 + shard.count // _MOST_ROWS
        squares = np.square(derivatives.score).sum(axis=1)
        sample = np.arange(0, shard.count, step)
        rows = shard.rows if step == 1 else sample[shard.holds(sample)]
        mean_square = squares[::step].sum() / (derivatives.curvature[::step].sum() or 1)
        return cls(rows, derivatives.curvature[rows], squares[rows], float(mean_square))


class Posterior:
    """A term's posterior under the penalty ½ Σ precision · coef². `gram` is the objective's Hessian in the term.

    Factorising costs far more than the rest. So under a prior near that of the term's `factor`, each coefficient's
    posterior is rescaled as if the coefficients were independent. That is exact for a diagonal `gram`.
    """

    def __init__(
        self, term: "BasisTerm", gram: np.ndarray, dispersion: float, weakest: float = WEAKEST
    ) -> None:
        self.term, self.gram, self.dispersion, self._weakest = term, gram, dispersion, weakest
        self.own_share = 1.0
        """The share of the term's degrees of freedom that other terms do not take from it (see `gam/overlap.py`)."""
        self._information = np.maximum(term.spectra @ (gram if gram.ndim == 1 else gram.diagonal()), 1e-9)
        self._set_prior(np.where(term.variances > 0, term.variances, _FIRST * self.noise / self._information))
        self._factor = (
            term.factor if term.factor and term.factor.gram is gram else Factor(gram, self.precision)
        )
        self._follow_prior()

    @property
    def noise(self) -> float:
        return self.dispersion * self.term.inflation

    def _set_prior(self, variances: np.ndarray) -> None:
        """Give the term these prior variances, within their bounds."""
        term, noise = self.term, self.noise
        unit = noise / self._information
        floor = np.maximum(self._weakest * unit, term.variance_floor * self.dispersion)
        term.variances = np.minimum(np.maximum(variances, floor), _STRONGEST * unit)
        self.precision = noise / (term.variances @ term.spectra)

    def _growth(self) -> np.ndarray:
        """Return each coefficient's posterior mean, variance or degree of freedom over that in the factor [m]."""
        factor = self._factor
        return np.asarray(1 / (factor.edf + (1 - factor.edf) * self.precision / factor.precision))

    def _follow_prior(self) -> None:
        """Rescale the factor to the present prior, or factorise again if the two are far apart."""
        edf, self._grown = self._factor.edf, self._growth()
        if np.abs(self._grown - 1) @ edf > _NEAR * edf.sum() + _NEAR_EDF:
            self._factor, self._grown = Factor(self.gram, self.precision), np.ones(len(edf))
        self.term.factor, self._scale = self._factor, np.sqrt(self._grown)[:, None]

    def solve(self, values: np.ndarray) -> np.ndarray:
        """Return nearly (gram + diag(precision))⁻¹ values, as [m, k]."""
        return np.asarray(self._scale * self._factor.solve(self._scale * values))

    def explained(self, scores: np.ndarray) -> float:
        """Return the sum of squares that the term alone explains of noise whose `scores` [m, probes] are given."""
        return float(np.vdot(scores, self.solve(scores)))

    def heteroscedasticity(self, residuals: Residuals) -> float:
        """Return the mean squared score of the rows, weighted by their leverage on this term, over the plain mean."""
        term, factor = self.term, self._factor
        if factor.spread is None:
            factor.spread = term.spread(factor.root)
        variance, weights = term.leverage(factor.spread, residuals.rows, residuals.curvature)
        weighted, leverage = term.shard.sum(
            np.array([weights @ residuals.squares, variance @ residuals.curvature])
        )
        return max(1.0, float(weighted / (leverage * residuals.mean_square or 1)))

    def learn(self, score: np.ndarray, updates: int) -> None:
        """Move the prior towards the greatest evidence (MacKay's fixed point).

        `score` [m, k] is minus the objective's gradient at the term's present coefficients.
        """
        term, factor = self.term, self._factor
        free_outputs = max(score.shape[1] - 1, 1)  # the classes' effects sum to zero
        partial = score + (self.gram[:, None] * term.coef if self.gram.ndim == 1 else self.gram @ term.coef)
        mean = factor.solve(partial)
        squares = np.square(mean).sum(axis=1)
        for _ in range(0 if term.spec.has_pooled_prior else updates):
            ratios = term.variances / term.variances.max()
            shares = self._grown / (ratios @ term.spectra)
            sizes = term.spectra @ (squares * shares**2) * ratios
            counts = term.spectra @ (factor.edf * shares) * ratios
            self._set_prior(ratios * sizes / (self.own_share * free_outputs * counts + 1e-12))
            self._follow_prior()
            if self._factor is not factor:
                factor = self._factor
                mean = factor.solve(partial)
                squares = np.square(mean).sum(axis=1)
                break  # one factorisation a round is enough
        rise = (factor.precision - self.precision) * self._grown @ squares
        term.edf = self.own_share * free_outputs * float(factor.edf @ self._grown)
        widening = np.log(factor.precision / (self.precision * self._grown)).sum()
        term.occam = free_outputs * float(factor.occam + widening)
        term.evidence = float(np.vdot(partial, mean) + rise) / self.noise - term.occam
