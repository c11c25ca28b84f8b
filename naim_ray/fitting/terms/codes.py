"""The effect of a dense block, which is a photo's code or a code of the user's own."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING, LookupTable
from naim_ray.additive.model import AdditiveModel
from naim_ray.fitting.components import Components
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.terms.base import BasisTerm, ChartForm, Spec, normalised
from naim_ray.fitting.terms.columns import describe_cells

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState


def with_linear_part(layers: list[np.ndarray], linear: np.ndarray) -> list[np.ndarray]:
    """Return one network for the sum of both. An output u of `linear` [k, d + 1] passes the ReLUs as u⁺ − (−u)⁺."""
    first, *inner, last = layers
    extra, both = 2 * len(linear), np.hstack([np.eye(len(linear)), -np.eye(len(linear))])
    inner = [np.pad(np.insert(each, [-1] * extra, 0, axis=1), ((0, extra), (0, 0))) for each in inner]
    return [np.vstack([first, linear, -linear]), *inner, np.hstack([last[:, :-1], both, last[:, -1:]])]


def describe_spread(model: AdditiveModel, name: str) -> dict[str, Any]:
    """Return the histogram of a block's effect over the training rows, and its effect where the block is missing."""
    density, missing = model.summary["density"][name], None
    if density["missing"]:
        # At most one of the block's tables has a level for its absence.
        level = next((table for table in model.tables_of(name) if table.values[MISSING].any()), None)
        level = level or LookupTable(name, (), np.zeros((2, model.outputs)))
        missing = {**describe_cells(level, MISSING), "count": density["missing"]}
    return {"missing": missing, "density": {"edges": density["edges"], "counts": density["counts"]}}


class Linear(BasisTerm):
    """The linear part of the effect, on the codes' whitened principal components."""

    kind = "code"
    charts: ClassVar[dict[str, ChartForm]] = {"image": "histogram", "codes": "histogram"}

    def __init__(self, spec: Spec, components: Components, data: FitData) -> None:
        self.components, spread = components, components.spread
        # Ridge regression on the raw codes, and two priors that lean less and more on the leading components.
        super().__init__(spec, normalised(np.array([spread**2, spread, spread**4])), data)

    @classmethod
    def build(cls, spec: Spec, state: "FitState") -> "Linear":
        data = state.data
        return cls(spec, data.shared_components if spec.blocks[1:] else data.components[spec.blocks[0]], data)

    def table(self, coef: np.ndarray) -> np.ndarray:
        return coef.astype(np.float32)

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return self.components.own_times(table, rows).astype(np.float64)

    def effect(self, rows: np.ndarray | None = None) -> np.ndarray:
        return self.components.times(self.coef, rows).astype(np.float64)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros((self.size, values.shape[1]))
        for chunk in self.shard.chunks:
            own = values[self.shard.local(chunk)]
            size = 2.0 ** np.frexp(np.abs(own).max())[1]  # float32 has a narrow range
            total += size * (self.components.values[chunk].T @ (own / size).astype(np.float32)).astype(float)
        return total

    def gram(self, weight: np.ndarray) -> np.ndarray:
        return self.components.gram(weight)

    def store(self, parts: "Parts", state: "FitState") -> None:
        """Store the block's weights on its raw code, with any part that it shares, its network and its scores."""
        if self.spec.blocks[1:]:  # each of the blocks takes this shared part into its own weights
            return
        data, components, name = state.data, self.components, self.spec.blocks[0]
        shared, kind = state.shared_weights(name), data.blocks[name].kind
        assert kind != "column"
        layer = components.whiten @ self.coef + np.vstack([shared, -components.mean @ shared])
        layers = with_linear_part(state.networks[name], layer.T) if name in state.networks else [layer.T]
        scores = zip(state.grids[len(data.grids) :], state.directions, strict=True)
        directions = np.reshape(
            [direction for grid, direction in scores if grid.block == name], (-1, self.size)
        )
        parts.blocks[name] = BlockTerm(
            list(map(np.ascontiguousarray, layers)), directions @ components.whiten.T, kind
        )

    @classmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        return len(term.inputs) == 1 and term.inputs[0].kind in ("image", "images", "codes")

    @classmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        return {"kind": "image" if term.inputs[0].is_photo else "codes", **describe_spread(model, term.name)}
