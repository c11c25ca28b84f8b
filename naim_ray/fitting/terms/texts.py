"""The linear term of a text: ridge regression on tens of thousands of sparse features.

Its Gram matrix G is never formed. The evidence needs only bᵀ(G + λ)⁻¹b and log det(I + G/λ), and a Gauss quadrature
from a few Lanczos steps gives either for every λ at once. The determinant is a trace, taken over random probes
(Hutchinson, 1990): stochastic Lanczos quadrature, as in Ubaru, Chen and Saad (2017).
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.inputs import Term
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import pair_name
from naim_ray.additive.text_pairs import TextPair, crossed, crossed_keys, levels_of
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.fitting.terms.base import BasisTerm, ByMainEffect, ChartForm, Spec
from naim_ray.fitting.terms.codes import describe_spread
from naim_ray.fitting.terms.posterior import Posterior, Residuals

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

_LANCZOS_STEPS = 16
_TRACE_PROBES = 4
_MOST_JOINT_WORDS = 200
_MOST_CROSSED = 300_000  # the most features in a text's pair; the commonest are kept
_RIDGES = np.geomspace(0.1, 1e5, 240)  # in units of a row's curvature, since a row of features has length 1


class Words(BasisTerm):
    kind = "text"
    charts: ClassVar[dict[str, ChartForm]] = {"text": "histogram", "text_pair": "histogram"}

    def __init__(self, spec: Spec, features: sparse.csr_array, data: FitData) -> None:
        self.features, self.mean = features, data.final @ features / data.final.sum()
        self.ridge_factor = data.config.text_ridge or 1.0
        self._own = features if data.processes.size == 1 else features[data.shard.rows]
        super().__init__(spec, np.ones((1, features.shape[1])), data)

    @classmethod
    def build(cls, spec: Spec, state: "FitState") -> "Words":
        return (Words if spec.within is None else WordsByLevel)(
            spec, state.data.rows.codes[spec.blocks[0]], state.data
        )

    def table(self, coef: np.ndarray) -> np.ndarray:
        return coef

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        is_own = isinstance(rows, slice) and rows == self.shard.rows  # slicing would copy
        return np.asarray((self._own if is_own else self.features[rows]) @ table - self.mean @ table)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._own.T @ values - np.outer(self.mean, values.sum(axis=0)))

    def gram(self, weight: np.ndarray) -> np.ndarray:
        own = weight[self.shard.rows]
        squares, sums = self.shard.sum(np.array([own @ self._own.power(2), own @ self._own]))
        return np.asarray(np.maximum(squares - sums**2 / weight.sum(), 0))

    def store(self, parts: "Parts", state: "FitState") -> None:
        name = self.spec.blocks[0]
        layer = np.vstack([self.coef[: state.data.rows.codes[name].shape[1]], -self.mean @ self.coef])
        parts.blocks[name] = BlockTerm([np.ascontiguousarray(layer.T)], np.zeros((0, len(layer))), "text")

    @classmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        return term.inputs[0].kind == "text"

    @classmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        return {"kind": "text_pair" if term.inputs[1:] else "text", **describe_spread(model, term.name)}

    def posterior(
        self, gram: np.ndarray, dispersion: float, curvature: np.ndarray, weakest: float
    ) -> Posterior:
        return WordsPosterior(self, gram, dispersion, curvature)

    def joint_priority(self, strengths: np.ndarray, shapes: ByMainEffect, information: float) -> np.ndarray:
        """Keep only the commonest words, since the joint covariance is dense."""
        priority = strengths.copy()
        priority[np.argsort(strengths, kind="stable")[:-_MOST_JOINT_WORDS]] = 0
        return priority


class WordsByLevel(Words):
    """A text's term together with its pair with a category. The features are followed by their crossed copies.

    Both parts share one prior, because with separate priors the evidence would shrink one of them to nothing. The pair
    is centred within each level, which leaves the level's own effect to its column.
    """

    def __init__(self, spec: Spec, features: sparse.csr_array, data: FitData) -> None:
        assert spec.within is not None
        self._category, weight, level = spec.within, data.final, levels_of(data.rows.x[:, spec.within])
        keys, counts = np.unique(crossed_keys(features, np.where(weight > 0, level, -1)), return_counts=True)
        keys, counts = keys[keys >= 0], counts[keys >= 0]
        self.keys = np.sort(keys[np.argsort(-counts, kind="stable")[:_MOST_CROSSED]])
        self.width = features.shape[1]
        within = crossed(features, level, self.keys)
        super().__init__(spec, sparse.hstack([features, within], format="csr"), data)
        self.mean[self.width :] = 0
        self._level, own = level % (level.max() + 2), self.keys // self.width
        totals = np.bincount(self._level, weight, level.max() + 2)
        self.level_means = sparse.csr_array(
            (weight @ within / totals[own], (own, np.arange(self.width, self.size))), (len(totals), self.size)
        )

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return np.asarray(super().at(table, rows) - (self.level_means @ table)[self._level[rows]])

    def project_own(self, values: np.ndarray) -> np.ndarray:
        sums = np.column_stack(
            [np.bincount(self._level[self.shard.rows], each, self.level_means.shape[0]) for each in values.T]
        )
        return np.asarray(super().project_own(values) - self.level_means.T @ sums)

    def store(self, parts: "Parts", state: "FitState") -> None:
        super().store(parts, state)
        data, block, source = state.data, self.spec.blocks[0], self._category
        means = np.zeros((len(data.columns[source].levels) + 1, self.coef.shape[1]))
        means[: self.level_means.shape[0]] = self.level_means @ self.coef
        name = pair_name([block, data.names[source]], data.inputs)
        parts.text_pairs.append(TextPair(name, block, source, self.keys, self.coef[self.width :], means))


def quadrature(
    product: Callable[[np.ndarray], np.ndarray], start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and weights with Σ weight · f(node) ≈ tr(startᵀ f(G) start). `product` multiplies by G."""
    lengths = np.linalg.norm(start, axis=0)
    vector, previous, beta = start / np.maximum(lengths, 1e-300), np.zeros_like(start), np.zeros(len(lengths))
    tridiagonal = np.zeros((len(lengths), _LANCZOS_STEPS, _LANCZOS_STEPS))
    for step in range(_LANCZOS_STEPS):
        following = product(vector) - beta * previous
        tridiagonal[:, step, step] = alpha = np.einsum("ij,ij->j", following, vector)
        if step:
            tridiagonal[:, step, step - 1] = beta
        following -= alpha * vector
        beta = np.linalg.norm(following, axis=0)
        previous, vector = vector, following / np.maximum(beta, 1e-300)
    nodes, vectors = np.linalg.eigh(tridiagonal)
    return np.maximum(nodes, 0).ravel(), np.square(lengths[:, None] * vectors[:, 0]).ravel()


class WordsPosterior(Posterior):
    """The posterior of a text's term. Its `gram` is only the diagonal, which preconditions the solver."""

    def __init__(self, term: Words, gram: np.ndarray, dispersion: float, curvature: np.ndarray) -> None:
        super().__init__(term, gram, dispersion)
        self._curvature, self._ridge_factor = curvature[:, None], term.ridge_factor
        probes = stream(0, Purpose.PROBES).choice([-1.0, 1.0], (term.size, _TRACE_PROBES))
        self._eigenvalues, counts = quadrature(self._times_gram, probes)
        self._counts = counts / _TRACE_PROBES

    def _times_gram(self, coef: np.ndarray) -> np.ndarray:
        shard = self.term.shard
        effect, curvature = self.term.at(coef, shard.rows), self._curvature[shard.rows]
        effect -= shard.sum((curvature * effect).sum(axis=0)) / self._curvature.sum()
        return shard.sum(self.term.project_own(curvature * effect))

    def _edf(self, ridge: float) -> float:
        return float(self._eigenvalues / (self._eigenvalues + ridge) @ self._counts)

    def explained(self, scores: np.ndarray) -> float:
        """Return the expected value, which is close since a text has many degrees of freedom."""
        return scores.shape[1] * self._edf(self.precision[0])

    def heteroscedasticity(self, residuals: Residuals) -> float:
        """Return 1, since a text's words are spread over all the rows and so face the average noise."""
        return 1.0

    def learn(self, score: np.ndarray, updates: int) -> None:
        """Choose the ridge penalty with the greatest evidence, times the setting `text_ridge`."""
        term, free_outputs = self.term, max(score.shape[1] - 1, 1)
        nodes, weights = quadrature(self._times_gram, score + self._times_gram(term.coef))
        ridges = _RIDGES[:, None] * self._curvature.sum() / np.count_nonzero(self._curvature)
        occam = free_outputs * np.log1p(self._eigenvalues / ridges) @ self._counts
        evidence = 1 / (nodes + ridges) @ weights / self.noise - occam
        favoured = (evidence + (1 - self.own_share) * occam).argmax()
        best = int(np.abs(np.log(_RIDGES / _RIDGES[favoured] / self._ridge_factor)).argmin())
        self._set_prior(self.noise / ridges[best])
        self._follow_prior()
        term.edf = self.own_share * free_outputs * self._edf(ridges[best, 0])
        term.occam, term.evidence = float(occam[best]), float(evidence[best])
