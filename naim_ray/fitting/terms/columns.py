"""The main effect of one column, or of one score of a block's code: a curve, or a value for each level."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.linalg import blas, block_diag

from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING, Axis, LookupTable
from naim_ray.additive.model import AdditiveModel
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.grids import MAX_KNOTS, Grid, beam_basis, sum_into_cells
from naim_ray.fitting.terms.base import ByMainEffect, ChartForm, Spec, normalised
from naim_ray.fitting.terms.cells import CellTerm

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

_SMOOTH_WAVES = 32
_MOST_JOINT_WAVES = 20
_HALFWAY_TO_HC2 = 30  # the degrees of freedom at which the correction is halfway from HC3 to HC2
_LEAST_LEVERAGE, _MOST_LEVERAGE = 0.002, 0.99


def _numeric_basis(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return a curve's basis [cells, m] and the spectra [components, m] of its prior."""
    knots = grid.axis.points
    count = len(knots)
    smooth = np.arange(1.0, min(count, _SMOOTH_WAVES + 1))
    rough = np.arange(1.0, count)
    line = grid.pad((knots[:, None] - knots[0]) / (knots[-1] - knots[0] or 1))
    shapes = [
        line / (np.sqrt(grid.mass @ line**2) + 1e-12),
        grid.pad(beam_basis(grid.position, len(smooth))),
        grid.pad(2**0.5 * np.cos(np.pi * np.outer(np.arange(count) + 0.5, rough) / count)),
    ]
    spectra = [
        np.ones((1, 1)),  # a straight line
        # A cubic spline, and a smoother curve.
        normalised(np.array([smooth**-4, np.exp(-((smooth / 4) ** 2))])),
        normalised(np.array([rough**-2, rough**0])),  # steps, and spikes
    ]
    if grid.mass[MISSING] > 0:
        shapes.append(grid.indicators(np.array([count])))
        spectra.append(np.ones((1, 1)))
    return np.hstack(shapes), block_diag(*spectra)


def straight_line(grid: Grid) -> np.ndarray | None:
    """Return a straight line in the input at every row, or None for a category of more than two levels."""
    if grid.is_discrete:
        levels = np.flatnonzero(grid.mass)
        return grid.indicators(levels[:1])[grid.cell, 0] if len(levels) == 2 else None
    line = grid.pad(grid.axis.points[:, None])[:, 0]
    cell = grid.cell.astype(np.intp)
    return line[cell] if grid.fraction is None else line[cell] + grid.fraction * np.diff(line)[cell]


def describe_axis(model: AdditiveModel, axis: Axis) -> dict[str, Any]:
    """Return an axis's name, kind and knots or levels, for `effects.json`."""
    if axis.block is not None:
        return {"name": axis.block, "kind": "numeric", "x": axis.points.tolist()}
    column = model.columns[axis.source]
    if not axis.is_discrete:
        bulk = model.summary["density"].get(column.name, {}).get("bulk")
        return {"name": column.name, "kind": column.kind, "x": axis.points.tolist(), "bulk": bulk}
    cells: list[list[str]] = [[] for _ in range(axis.size + MISSING)]
    for level, cell in zip(column.levels, axis.points, strict=True):
        cells[cell].append(level)
    names = [levels[0] if len(levels) == 1 else f"({len(levels):,} others)" for levels in cells]
    return {"name": column.name, "kind": "categorical", "x": names}


def describe_cells(table: LookupTable, cells: slice | int) -> dict[str, Any]:
    """Return the effect in some cells of a main effect's table, with the ends of any band."""
    effect = table.values[cells].T
    if table.margin is None:
        return {"effect": effect.tolist(), "low": None, "high": None}
    margin = table.margin[cells].T
    return {"effect": effect.tolist(), "low": (effect - margin).tolist(), "high": (effect + margin).tolist()}


class Main(CellTerm):
    kind, null_tail = "column", 0.23
    charts: ClassVar[dict[str, ChartForm]] = {"numeric": "curve", "date": "curve", "categorical": "levels"}

    def __init__(self, spec: Spec, grid: Grid, data: FitData) -> None:
        self.grid, self.is_category = grid, grid.is_discrete
        self.cells, self.cell, self.fraction = grid.size, grid.cell, grid.fraction
        super().__init__(spec, self._make_basis(), data)

    def _make_basis(self) -> np.ndarray:
        """Set `basis` [cells, m], and return the spectra of the prior."""
        if self.grid.is_discrete:
            self.basis = self.grid.indicators(np.flatnonzero(self.grid.mass))
            return np.ones((1, self.basis.shape[1]))
        self.basis, spectra = _numeric_basis(self.grid)
        return spectra

    @classmethod
    def proposed(cls, data: FitData) -> list[Spec]:
        return [Spec(cls.kind, (source,)) for source in data.usable_columns]

    @classmethod
    def build(cls, spec: Spec, state: "FitState") -> "Main":
        grid = state.grids[spec.sources[0]]
        return (ManyLevels if grid.is_discrete and grid.size > MAX_KNOTS else Main)(spec, grid, state.data)

    def table(self, coef: np.ndarray) -> np.ndarray:
        return self.basis @ coef

    def project_cells(self, sums: np.ndarray) -> np.ndarray:
        return self.basis.T @ sums

    def cell_gram(self, mass: np.ndarray, weight: np.ndarray) -> np.ndarray:
        weighted, own = mass[:, None] * self.basis, self.shard.rows
        if self.fraction is not None:
            # ((1−t)a + tb)² = (1−t)a² + tb² − t(1−t)(b−a)²
            inside = weight[own] * self.fraction[own] * (1 - self.fraction[own])
            per_interval = self.shard.sum(sum_into_cells(inside, self.cell[own], None, self.cells))
            steps = per_interval[:-1, None] * np.diff(self.basis, axis=0)
            weighted[:-1] += steps
            weighted[1:] -= steps
        return self.basis.T @ weighted

    def store(self, parts: "Parts", state: "FitState") -> None:
        parts.mains[self.grid.source] = self.table(self.coef)

    @classmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        return [each.kind for each in term.inputs] == ["column"]

    @classmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        (table,), density = model.tables_of(term.name), model.summary["density"][term.name]
        missing = (
            {**describe_cells(table, MISSING), "count": density["missing"]} if density["missing"] else None
        )
        record = (
            describe_axis(model, table.axes[0]) | describe_cells(table, slice(MISSING)) | {"missing": missing}
        )
        if table.axes[0].is_discrete:
            return record | {"counts": density["counts"]}
        return record | {"density": {"edges": density["edges"], "counts": density["counts"]}}

    @property
    def blocks(self) -> set[str]:
        return {self.grid.block} if self.grid.block else set()

    @property
    def main_sources(self) -> tuple[int, ...]:
        return self.spec.sources

    def spread(self, root: np.ndarray) -> np.ndarray:
        """Return the exact variance [cells, 1]."""
        if root.ndim == 1:
            return root[:, None] ** 2
        shapes = blas.dtrmm(1.0, root, self.basis.T, lower=1)
        return np.asarray(np.einsum("jc,jc->c", shapes, shapes)[:, None])

    def leverage(
        self, spread: np.ndarray, rows: slice | np.ndarray, curvature: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Weight each row's score as if that row were left out.

        Otherwise one outlier in a rare level would count as strong evidence that the column's levels differ. The
        correction fades from HC3 to HC2 (MacKinnon and White, 1985) as the term gains degrees of freedom, since each
        of them then has little influence on the prior.
        """
        variance = self.at(spread, rows)[:, 0]
        weights, high = variance.copy(), np.flatnonzero(variance * curvature > _LEAST_LEVERAGE)
        power = 1 + _HALFWAY_TO_HC2 / (_HALFWAY_TO_HC2 + self.edf)
        weights[high] /= (1 - np.minimum(variance[high] * curvature[high], _MOST_LEVERAGE)) ** power
        return variance, weights

    def simplest_shape(self) -> np.ndarray | None:
        return straight_line(self.grid)

    def in_main_effects(
        self, directions: np.ndarray, weight: np.ndarray, group: np.ndarray | None
    ) -> tuple[ByMainEffect, ByMainEffect]:
        return {self.grid.source: self.table(directions)}, {}

    def joint_priority(self, strengths: np.ndarray, shapes: ByMainEffect, information: float) -> np.ndarray:
        """Leave out a curve's fine detail, which is nearly uncorrelated with that of other columns."""
        return strengths * (self.is_category | (np.arange(self.size) >= self.size - _MOST_JOINT_WAVES))


class ManyLevels(Main):
    """A column with too many levels for a dense basis. It has one coefficient a cell, and a diagonal Gram matrix."""

    def _make_basis(self) -> np.ndarray:
        return np.ones((1, self.grid.size))

    def table(self, coef: np.ndarray) -> np.ndarray:
        return self.grid.centre(coef)

    def project_cells(self, sums: np.ndarray) -> np.ndarray:
        sums = sums * (self.grid.mass > 0)[:, None]
        return sums - np.outer(self.grid.mass, sums.sum(axis=0))

    def cell_gram(self, mass: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return mass * (1 - self.grid.mass) * (self.grid.mass > 0)
