"""What every kind of term must say about itself.

While it is fitted, a term is a basis, its coefficients, and a Gaussian prior on them. The prior variance of the
coefficients is a mixture of a few fixed spectra, such as a smooth one and a rough one. The mixture's weights are
learned from the evidence, so each term finds its own smoothness.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from naim_ray.additive.inputs import Term
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import pair_name
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.shard import Shard
from naim_ray.fitting.terms.posterior import Factor, Posterior, normal_probes

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

ChartForm = Literal["curve", "levels", "heat map", "map", "histogram"]
"""The general charts that `report/term_charts.py` draws from an entry of `effects.json`."""
ByMainEffect = dict[int, np.ndarray]
"""Arrays over the cells of some main effects, by the source of each."""


@dataclass(frozen=True, eq=False)
class Spec:
    """All that is needed to build a term again. A checkpoint stores it."""

    kind: str
    sources: tuple[int, ...] = ()
    """The indices of the grids that the term reads."""
    size: int = 0
    """The most basis functions that a pair may use."""
    parents: np.ndarray | None = None
    """A pair's two main effects when it was added, on their coarse cells, one after the other."""
    network: np.ndarray | None = None
    """The shapes [cells, cells, k] that a pair's network learned."""
    has_pooled_prior: bool = False
    """Whether this is one of many weak pairs that share one prior, since each is too weak to learn its own."""
    blocks: tuple[str, ...] = ()
    """The block that a linear term reads, or the several blocks that share it."""
    within: int | None = None
    """The category within whose levels a block's features have weights of their own."""


def normalised(spectra: np.ndarray) -> np.ndarray:
    """Scale each spectrum to a sum of 1, so that its weight is near the variance of the effect that it gives."""
    return spectra / np.maximum(spectra.sum(axis=-1, keepdims=True), 1e-300)


class BasisTerm(ABC):
    """A kind of term, whose instances are terms while they are fitted.

    `at` and `project_own` work on the rows of one worker's shard. Every worker must call the methods that read
    all rows.
    """

    kind: ClassVar[str]
    charts: ClassVar[dict[str, ChartForm]]
    """The form of chart for each value of "kind" that `describe` gives."""
    is_interaction: ClassVar[bool] = False
    null_tail: ClassVar[float] = 1.0
    """A term without any true effect exceeds the evidence e with this probability times exp(−e / 2)."""
    is_category = False
    """Whether the coefficients are the effects of levels that have no order."""

    def __init__(self, spec: Spec, spectra: np.ndarray, data: FitData) -> None:
        self.spec = spec
        self.shard: Shard = data.shard
        self.spectra = spectra[spectra.any(axis=1)]
        """The prior's components [components, m]."""
        self.size = spectra.shape[1]
        self.variances = np.zeros(len(self.spectra))
        """The weight of each component."""
        self.variance_floor = np.zeros(len(self.spectra))
        """A floor under `variances`, in units of the dispersion."""
        self.coef = np.zeros((self.size, data.family.outputs))
        self.design_effect = 1.0
        """The factor by which correlation within groups inflates the sampling variance of this term."""
        self.between_share = 0.0
        """The share of the term's variation that lies between groups: 1 if its inputs are constant within each."""
        self.heteroscedasticity = 1.0
        """How many times noisier than average the rows are that the term rests on."""
        self.evidence = 0.0
        """Twice the log Bayes factor of the model with this term against the model without it."""
        self.occam = 0.0
        """The Occam factor: what the evidence charges for the breadth of the prior."""
        self.edf = 0.0
        self.factor: Factor | None = None
        """The last factorisation of the posterior, which serves for as long as the prior stays near its own."""

    @classmethod
    def proposed(cls, data: FitData) -> list[Spec]:
        """Return the terms of this kind that a fit begins with."""
        return []

    @classmethod
    @abstractmethod
    def build(cls, spec: Spec, state: "FitState") -> "BasisTerm": ...

    @abstractmethod
    def table(self, coef: np.ndarray) -> np.ndarray:
        """Return the array that `at` reads, for the coefficients [m, k]."""

    @abstractmethod
    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """Return the effect [rows, k]."""

    @abstractmethod
    def project_own(self, values: np.ndarray) -> np.ndarray:
        """Return Bᵀ values [m, k], where B is the basis at the shard's rows."""

    @abstractmethod
    def gram(self, weight: np.ndarray) -> np.ndarray:
        """Return Bᵀ diag(weight) B over all rows, or only its diagonal."""

    @abstractmethod
    def store(self, parts: "Parts", state: "FitState") -> None:
        """Add the fitted term to `parts`, as a lookup table, a block's weights or a text's pair.

        Prediction, saving and export work on those three forms, and so need to know nothing of the kind.
        """

    @classmethod
    @abstractmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        """Return whether a term of a fitted model is of this kind."""

    @classmethod
    @abstractmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        """Return the part of the term's entry in `effects.json` that its chart is drawn from."""

    def names(self, state: "FitState") -> list[str]:
        """Return the name of the fitted model's term that this is a part of, or of the several that share it."""
        inputs = [state.data.name(state.grids[source]) for source in self.spec.sources]
        return list(self.spec.blocks) or (
            inputs if len(inputs) == 1 else [pair_name(inputs, state.data.inputs)]
        )

    @property
    def blocks(self) -> set[str]:
        """The blocks whose own effect this term is a part of."""
        return set(self.spec.blocks)

    @property
    def main_sources(self) -> tuple[int, ...]:
        """The sources of the main effects that this term is, or adds to when it is purified."""
        return ()

    @property
    def inflation(self) -> float:
        """The variance of the noise that this term faces, over the dispersion."""
        return self.design_effect * self.heteroscedasticity

    def project(self, values: np.ndarray) -> np.ndarray:
        """Return Bᵀ values [m, k] over all rows."""
        return self.shard.sum(self.project_own(values[self.shard.rows]))

    def moments(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return Bᵀ weight [m, 1] and `gram`."""
        return self.project(weight[:, None]), self.gram(weight)

    def effect(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the fitted effect [rows, k] at any rows, or at all of them."""
        return self.at(self.table(self.coef), slice(None) if rows is None else rows)

    def posterior(
        self, gram: np.ndarray, dispersion: float, curvature: np.ndarray, weakest: float
    ) -> Posterior:
        return Posterior(self, gram, dispersion, weakest)

    def spread(self, root: np.ndarray) -> np.ndarray:
        """Return a table from which `leverage` finds the posterior variance of the effect.

        `root` is a square root of the coefficients' covariance. Random draws of them estimate that variance.
        """
        draws = normal_probes(self.size)
        return self.table(root[:, None] * draws if root.ndim == 1 else root.T @ draws)

    def leverage(
        self, spread: np.ndarray, rows: slice | np.ndarray, curvature: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the variance of the effect at some rows, and the weights that it gives their squared residuals."""
        effects = self.at(spread, rows)
        variance = np.einsum("nj,nj->n", effects, effects)
        return variance, variance

    def simplest_shape(self) -> np.ndarray | None:
        """Return one regressor [n] by which a t-test can find the term, if there is one."""
        return None

    def in_main_effects(
        self, directions: np.ndarray, weight: np.ndarray, group: np.ndarray | None
    ) -> tuple[ByMainEffect, ByMainEffect]:
        """Return what each of the `directions` [m, r] adds to the main effects, and any further variance there."""
        return {}, {}

    def joint_priority(self, strengths: np.ndarray, shapes: ByMainEffect, information: float) -> np.ndarray:
        """Return how much each direction [m] matters to the bands of other terms. The highest are taken jointly."""
        return strengths
