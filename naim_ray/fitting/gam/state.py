"""The state of a model while it is fitted, and its form in a checkpoint."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from naim_ray.additive.block_terms import network_at
from naim_ray.additive.config import IMAGE
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.curvature import Curvatures
from naim_ray.fitting.gam.design import Design
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.terms import KINDS
from naim_ray.fitting.terms.base import BasisTerm, Spec
from naim_ray.fitting.terms.codes import Linear
from naim_ray.fitting.terms.columns import Main
from naim_ray.fitting.terms.pairs import Pair
from naim_ray.fitting.terms.texts import Words
from naim_ray.stats.newton import LossDerivatives

_LEARNED = ("design_effect", "heteroscedasticity", "evidence", "edf", "between_share")
"""The attributes of a term that a checkpoint stores, by position."""


def _by_products(inputs: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """Apply a layer by one matrix product, which is much faster than the served model's row-by-row sums."""
    return np.asarray(inputs @ layer[:, :-1].T + layer[:, -1])


def _linear_kind(data: FitData, blocks: Sequence[str]) -> str:
    return Words.kind if data.blocks[blocks[0]].kind == "text" else Linear.kind


class FitState:
    def __init__(self, data: FitData) -> None:
        self.data = data
        self.terms: list[BasisTerm] = []
        self.grids = list(data.grids)
        """The columns' grids, then those of the blocks' scores."""
        self.directions: list[np.ndarray] = []
        """Each score's direction among the codes' components."""
        self.intercept = data.family.start(data.y, data.train, data.offset)
        self.offset = data.offset[:, None]
        self.networks: dict[str, list[np.ndarray]] = {}
        """The layers of each dense block's network, if it has one. The network's effect is a part of `offset`."""
        self.network_choice = 0
        """The index of those networks' settings among the config's."""
        self.optimism = 1.0
        """How many times larger the noise is than the residuals around those networks."""
        self.offset_edf = 0.0
        """The degrees of freedom of the terms that are held in `offset`."""
        self.dispersion = 1.0
        self.correlation = 0.0
        """The covariance of two rows' noise within a group, over the dispersion. A solve updates it."""
        self.curvatures = Curvatures()

    def add_score(self, block: str, direction: np.ndarray) -> int:
        """Make a direction of a block's codes an input like any column, and return its source.

        A direction of zeros gives an input that only says whether the row has a code.
        """
        data, source = self.data, len(self.grids)
        self.grids.append(
            Grid(source, data.components[block].score(direction), data.final, None, block, is_score=True)
            if direction.any()
            else data.presence(source, block)
        )
        self.directions.append(direction)
        return source

    def add_network(self, block: str, layers: list[np.ndarray]) -> None:
        """Add a block's network to the offset. It is centred on the rows that have a code, and 0 in the others."""
        data, (*inner, last) = self.data, layers
        effect = data.shard.collect(lambda own: network_at(layers, data.codes[block][own], _by_products))
        has_code = data.components[block].present
        mean = np.average(effect[has_code], axis=0, weights=data.final[has_code])
        self.networks = self.networks | {block: [*inner, np.c_[last[:, :-1], last[:, -1] - mean]]}
        self.offset = self.offset + np.nan_to_num(effect - mean)

    def around_networks(self) -> "FitState":
        """Return a state in which the networks' blocks have their other terms fixed in the offset too.

        A network fits the rows that it saw closely, so on those rows the evidence would shrink such terms too far.
        """
        around = copy(self)
        fixed = [term for term in self.terms if self.networks.keys() & term.blocks]
        around.remove(fixed)
        around.offset, around.networks = self.offset + sum(term.effect() for term in fixed), {}
        around.offset_edf = sum(term.edf for term in fixed)
        return around

    @property
    def mains(self) -> list[Main]:
        """The main effects of columns and of scores."""
        return [term for term in self.terms if isinstance(term, Main)]

    @property
    def pairs(self) -> list[Pair]:
        return [term for term in self.terms if isinstance(term, Pair)]

    def build(self, spec: Spec) -> BasisTerm:
        return KINDS[spec.kind].build(spec, self)

    def add_proposed(self) -> None:
        """Add those of the terms that a fit begins with that are not in the model, such as pruned columns."""
        present = {(term.spec.kind, term.spec.sources) for term in self.terms}
        for spec in (spec for kind in KINDS.values() for spec in kind.proposed(self.data)):
            if (spec.kind, spec.sources) not in present:
                self.add(spec)

    def add_curve(self, block: str, direction: np.ndarray) -> None:
        """Add the main effect of a new score of a block's code."""
        self.add(Spec(Main.kind, (self.add_score(block, direction),)))

    def add_linear(self, *blocks: str) -> None:
        self.add(Spec(_linear_kind(self.data, blocks), blocks=blocks))

    def add(self, spec: Spec) -> BasisTerm:
        self.terms.append(self.build(spec))
        return self.terms[-1]

    def add_pair(self, sources: tuple[int, int], size: int, has_pooled_prior: bool = False) -> BasisTerm:
        parents = []
        for source in sources:
            grid, main = self.grids[source], self.find(source)
            effect = main.table(main.coef)[:, 0] if main else np.zeros(grid.size)
            shape = (grid.mass * effect) @ grid.refine / (grid.coarse_mass + 1e-300)
            parents.append(shape / (np.sqrt(grid.coarse_mass @ shape**2) or 1))
        return self.add(
            Spec(Pair.kind, sources, size, np.concatenate(parents), has_pooled_prior=has_pooled_prior)
        )

    def extend(self, term: BasisTerm, **changes: Any) -> BasisTerm:
        """Replace a term by the same function on a larger basis, and return the new term."""
        larger = self.terms[self.terms.index(term)] = self.build(replace(term.spec, **changes))
        larger.coef[: term.size] = term.coef
        larger.variances[: len(term.variances)] = term.variances
        for name in _LEARNED:
            setattr(larger, name, getattr(term, name))
        return larger

    def remove(self, terms: Sequence[BasisTerm]) -> None:
        self.terms = [term for term in self.terms if term not in terms]

    def find(self, *sources: int) -> BasisTerm | None:
        return next((term for term in self.terms if term.spec.sources == sources), None)

    def linear(self, *blocks: str) -> BasisTerm:
        return next(term for term in self.terms if term.spec.blocks == blocks)

    def shared_weights(self, block: str) -> np.ndarray:
        """Return the weights [d, k] on a dense block's raw code that it shares with other blocks."""
        if block not in self.data.sharing_photos:
            return np.zeros((len(self.data.components[block].mean), len(self.intercept)))
        return np.asarray(
            self.data.shared_components.whiten[:-1] @ self.linear(*self.data.sharing_photos).coef
        )

    def linear_coef(self, block: str) -> np.ndarray:
        """Return the coefficients [m, k] of a dense block's whole linear effect, on its own components."""
        shared = self.data.components[block].coefficients(self.shared_weights(block))
        return np.asarray(self.linear(block).coef + shared)

    def members(self, sources: Sequence[int]) -> frozenset[str]:
        return frozenset(self.data.name(self.grids[source]) for source in sources)

    @property
    def coef(self) -> np.ndarray:
        """The coefficients [m, k] of all terms, one after another."""
        return np.concatenate([np.zeros((0, len(self.intercept))), *(term.coef for term in self.terms)])

    def linear_predictor(self, design: Design | None = None) -> np.ndarray:
        """Return the linear predictor [n, k] of all rows."""
        own = (design or Design(self.terms, self.data.shard)).total(self.coef)
        return self.data.shard.whole(own) + self.intercept + self.offset

    def validation_loss(self) -> float:
        return self.data.validation_loss(self.linear_predictor())

    def validation_loss_z(self, rival: "FitState") -> float:
        """Return by how many standard errors this state's validation loss exceeds the rival's."""
        rows = self.data.validation_rows
        return self.data.validation_loss_z(self.linear_predictor()[rows], rival.linear_predictor()[rows])

    def derivatives(self, weight: np.ndarray) -> LossDerivatives:
        return self.data.family.derivatives(self.data.y, self.linear_predictor(), weight)

    @property
    def edf_between_groups(self) -> float:
        """The degrees of freedom that the terms use on differences between groups, for each free output.

        A term's own count takes the other terms as known. It is scaled down to the share of the groups that they leave,
        by a square root, since a curve's degrees of freedom grow at most as the root of its rows.
        """
        own = np.array([term.between_share * term.edf for term in self.terms]) / self.data.free_outputs
        left = 1 - (own.sum() - own) / self.data.count_groups(self.data.final)
        return float(own @ np.sqrt(np.maximum(left, 0.2)))

    def copy(self) -> "FitState":
        """Return a copy for a trial. It shares the terms' arrays, which fitting replaces but never writes into."""
        trial = copy(self)
        trial.terms = list(map(copy, self.terms))
        trial.grids = [*self.grids]
        trial.directions = [*self.directions]
        return trial

    def to_state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        arrays = {"intercept": self.intercept} | {f"direction.{i}": d for i, d in enumerate(self.directions)}
        for i, layers in enumerate(self.networks.values()):
            arrays |= {f"layer.{i}.{j}": layer for j, layer in enumerate(layers)}
        terms = []
        for i, term in enumerate(self.terms):
            arrays |= {f"coef.{i}": term.coef, f"variances.{i}": term.variances}
            arrays[f"least.{i}"] = term.variance_floor
            for name in ("parents", "network"):
                if (shapes := getattr(term.spec, name)) is not None:
                    arrays[f"{name}.{i}"] = shapes
            spec = [term.spec.sources, term.spec.size, term.spec.has_pooled_prior]
            terms.append([*spec, *(getattr(term, name) for name in _LEARNED)])
        return {
            "terms": terms,
            "kinds": [term.spec.kind for term in self.terms],
            "linear_blocks": [term.spec.blocks for term in self.terms],
            "within": [term.spec.within for term in self.terms],
            "directions": len(self.directions),
            "score_blocks": [grid.block for grid in self.grids[len(self.data.grids) :]],
            "networks": {block: len(layers) for block, layers in self.networks.items()},
            "network_choice": self.network_choice,
            "dispersion": self.dispersion,
        }, arrays

    @classmethod
    def from_state(cls, data: FitData, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> "FitState":
        state = cls(data)
        state.intercept, state.dispersion = arrays["intercept"], record["dispersion"]
        state.network_choice = record.get("network_choice", 0)
        # The first format names no blocks: it had only the image.
        linear = record.get("linear_blocks") or [() if term[0] else (IMAGE,) for term in record["terms"]]
        within = record.get("within", [None] * len(linear))
        for i, block in enumerate(record.get("score_blocks", [IMAGE] * record["directions"])):
            state.add_score(block, arrays[f"direction.{i}"])
        for i, (block, count) in enumerate(record.get("networks", {}).items()):
            state.add_network(block, [arrays[f"layer.{i}.{j}"] for j in range(count)])
        for i, (sources, size, is_pooled, *learned) in enumerate(record["terms"]):
            is_pair = len(sources) == 2
            shapes = arrays.get(f"parents.{i}"), arrays.get(f"network.{i}") if is_pair else None
            if "kinds" in record:
                kind = record["kinds"][i]
            else:  # the released formats name no kinds
                kind = _linear_kind(data, linear[i]) if linear[i] else Pair.kind if is_pair else Main.kind
            term = state.add(
                Spec(kind, tuple(sources), size, *shapes, is_pooled, tuple(linear[i]), within[i])
            )
            term.coef, term.variances = arrays[f"coef.{i}"][: term.size], arrays[f"variances.{i}"]
            term.variance_floor = arrays[f"least.{i}"] if is_pair else np.zeros_like(arrays[f"least.{i}"])
            for name, value in zip(_LEARNED, learned, strict=False):  # the first format lacks the last
                setattr(term, name, value)
        return state
