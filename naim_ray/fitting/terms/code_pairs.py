"""The pair of a dense block and a category, in which each level has its own weights on the code.

A pair of one score with the category can only make the block's effect stronger or weaker. Here what matters in a photo
may differ from level to level, as it does between sofas and phones. The levels' weights share one prior, so they are
random slopes on the code's leading components.
"""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse

from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING, Axis, LookupTable
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import pair_name
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.row_store import row_store
from naim_ray.fitting.shard import Index
from naim_ray.fitting.terms.base import BasisTerm, ByMainEffect, ChartForm, Spec, normalised
from naim_ray.fitting.terms.codes import describe_spread

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

_COMPONENTS = 32
_REACH = 4.0  # the standard deviations of a component beyond which its effect is flat
_FEWEST_GROUPS = 10
"""A level with fewer gets no weights. They would add little, and would be a mixture of only a few photos' codes."""


def common_levels(data: FitData, block: str, source: int) -> np.ndarray:
    """Return the levels of a category that have enough groups with a code."""
    grid, rows = data.grids[source], np.flatnonzero((data.final > 0) & data.components[block].present)
    group = rows if data.group is None else data.group[rows]
    cells = np.unique(group.astype(np.int64) * grid.size + grid.cell[rows]) % grid.size
    return np.flatnonzero(np.bincount(cells, minlength=grid.size)[:MISSING] >= _FEWEST_GROUPS)


class CodesByLevel(BasisTerm):
    """The coefficients are [levels × components].

    The components are centred within each level, and the weights over the levels. That leaves a level's own effect to
    its column, and the average weights to the block.
    """

    kind = "code pair"
    charts: ClassVar[dict[str, ChartForm]] = {"code_pair": "histogram"}

    def __init__(self, spec: Spec, data: FitData) -> None:
        assert spec.within is not None
        components, grid, shard = data.components[spec.blocks[0]], data.grids[spec.within], data.shard
        levels, spread = common_levels(data, spec.blocks[0], spec.within), components.spread[:_COMPONENTS]
        self._shape = len(levels), len(spread)
        cells = np.full(grid.size, len(levels))  # all other levels share a last cell, whose weights are 0
        cells[levels] = np.arange(len(levels))
        self._axis = Axis(spec.within, cells[:MISSING])
        self._cell = np.where(components.present, cells[grid.cell], len(levels)).astype(np.int32)
        spectra = normalised(np.array([spread**2, spread]))
        super().__init__(spec, np.tile(spectra, len(levels)), data)
        self._values = row_store(shard.rows, len(spread))
        for chunk in shard.chunks:
            self._values[chunk] = components.values[chunk][:, :_COMPONENTS].clip(-_REACH, _REACH)
        totals = np.bincount(self._cell, data.final)[: len(levels)]
        self._shares, self._means = totals / totals.sum(), np.zeros((len(levels) + 1, len(spread)))
        self._means[:-1] = shard.sum(self._sums(data.final[shard.rows])) / totals[:, None]

    @classmethod
    def build(cls, spec: Spec, state: "FitState") -> "CodesByLevel":
        return cls(spec, state.data)

    def _features(self, rows: Index) -> np.ndarray:
        return np.asarray(self._values[rows] - self._means[self._cell[rows]])

    def _sums(self, values: np.ndarray, power: int = 1) -> np.ndarray:
        """Return the sums [levels, components] of a power of the features, times the `values` of the shard's rows."""
        total = np.zeros_like(self._means)
        for chunk in self.shard.chunks:
            own = values[self.shard.local(chunk)]
            by_cell = sparse.csc_array(
                (own, self._cell[chunk], np.arange(len(own) + 1)), (len(total), len(own))
            )
            total += by_cell @ self._features(chunk) ** power
        return total[:-1]

    def table(self, coef: np.ndarray) -> np.ndarray:
        weights = coef.reshape(*self._shape, -1)
        return np.pad(weights - np.tensordot(self._shares, weights, 1), ((0, 1), (0, 0), (0, 0)))

    def _own_effect(self, table: np.ndarray, rows: Index) -> np.ndarray:
        return np.asarray((self._features(rows)[:, None] @ table[self._cell[rows]])[:, 0])

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return self.shard.by_chunk(lambda own: self._own_effect(table, own), rows)

    def effect(self, rows: np.ndarray | None = None) -> np.ndarray:
        table = self.table(self.coef)
        return self.shard.collect(lambda own: self._own_effect(table, own), rows)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        sums = np.stack([self._sums(each) for each in values.T], axis=-1)
        return np.asarray(sums - self._shares[:, None, None] * sums.sum(axis=0)).reshape(self.size, -1)

    def gram(self, weight: np.ndarray) -> np.ndarray:
        squares, share = self.shard.sum(self._sums(weight[self.shard.rows], 2)), self._shares[:, None]
        return np.ravel((1 - 2 * share) * squares + share**2 * squares.sum(axis=0))

    def store(self, parts: "Parts", state: "FitState") -> None:
        """Store each component as one more score of the block, with a table that is a straight line in each level."""
        name, weights, knots = self.spec.blocks[0], self.table(self.coef), np.array([-_REACH, _REACH])
        block, count = parts.blocks[name], self._shape[1]
        for at in range(count):
            axes = Axis(len(block.directions) + at, knots, name), self._axis
            values = np.zeros((axes[0].size, axes[1].size, weights.shape[-1]))
            lines = (knots[:, None] - self._means[:, at])[..., None] * weights[:, at]
            values[:MISSING, : self._shape[0]] = lines[:, :-1]
            parts.tables.append(LookupTable(self.names(state)[0], axes, values))
        block.directions = np.vstack([block.directions, state.data.components[name].whiten.T[:count]])

    def names(self, state: "FitState") -> list[str]:
        return [pair_name([self.spec.blocks[0], state.data.names[self._axis.source]], state.data.inputs)]

    @classmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        is_pair = len(term.inputs) == 2 and term.inputs[0].kind in ("image", "codes")
        return is_pair and len(model.tables_of(term.name)) > 1  # a pair of one score has one table

    @classmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        return {"kind": "code_pair", **describe_spread(model, term.name)}

    def joint_priority(self, strengths: np.ndarray, shapes: ByMainEffect, information: float) -> np.ndarray:
        """Take no direction jointly, since the centring keeps them apart from the main effects."""
        return np.zeros_like(strengths)
