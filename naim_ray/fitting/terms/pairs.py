"""The interaction of two columns, or of a column and one score of a block's code."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.records import AxisRecord, TermRecord
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.purify import Margins
from naim_ray.fitting.terms.base import BasisTerm, ByMainEffect, ChartForm, Spec, normalised
from naim_ray.fitting.terms.columns import describe_axis, straight_line

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

_NETWORK_SHARE = 0.25


def _spectra(spec: Spec, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the prior's components [components, m] for products of shapes with the frequencies `a` and `b` [m].

    A frequency of 0 marks the shape of a parent's main effect.
    """
    plain, is_parent_a, is_parent_b = (a > 0) & (b > 0), a == 0, b == 0
    a, b = np.maximum(a, 1), np.maximum(b, 1)
    surfaces = [
        (a * b) ** -2,  # it may have creases
        (a * b) ** -4,  # a tensor product of cubic splines
        a**0,  # white noise, as among the levels of categories
        *(np.exp(-(a**2 + b**2) / reach**2) for reach in (4, 10)),  # a wide and a narrow Gaussian kernel
        a**-4,  # smooth along one axis, and free along the other
        b**-4,
    ]
    # One parent's effect times a smooth function of the other input, and the product of both effects.
    of_parents = [is_parent_a * b**-3, is_parent_b * a**-3, is_parent_a & is_parent_b]
    chosen = surfaces[:1] if spec.has_pooled_prior else [*(plain * each for each in surfaces), *of_parents]
    spectra = normalised(np.array([each for each in chosen if each.any()]))
    if spec.network is None:
        return spectra
    # A network has seen the training rows, which overstates its evidence. Its variance is tied to that of the
    # other shapes, so that fitted noise cannot bring it into a term with no true effect.
    return np.c_[spectra, np.full((len(spectra), spec.network.shape[-1]), _NETWORK_SHARE)]


class Pair(BasisTerm):
    """A basis of products of two inputs' centred shapes. While fitting, a row is placed at its nearest fine knots."""

    kind, is_interaction = "pair", True
    charts: ClassVar[dict[str, ChartForm]] = {"pair": "heat map", "image_pair": "heat map"}

    def __init__(self, spec: Spec, grids: tuple[Grid, Grid], data: FitData) -> None:
        self.grids = grids
        assert spec.parents is not None
        factors = []
        for grid, parent in zip(grids, np.split(spec.parents, [grids[0].coarse.size]), strict=True):
            shapes, frequency, rank = grid.factors
            # Real interactions are often near a product of the main effects, so those join in as frequency 0.
            if parent.any() and len(rank) > 2:
                shapes, frequency, rank = np.c_[parent, shapes], np.r_[0, frequency], np.r_[1, rank]
            factors.append((shapes, frequency, rank))
        (first, frequency_a, rank_a), (second, frequency_b, rank_b) = factors
        rank = np.outer(rank_a, rank_b) + np.add.outer(rank_a**2, rank_b**2) / 8
        self.is_complete = rank.size <= spec.size
        self._a, self._b = np.unravel_index(
            np.argsort(rank, axis=None, kind="stable")[: spec.size], rank.shape
        )
        self._coarse = first[:, : self._a.max() + 1], second[:, : self._b.max() + 1]
        self._fine = [grid.on_pair_cells(shapes) for grid, shapes in zip(grids, self._coarse, strict=True)]
        self.shape = len(self._fine[0]), len(self._fine[1])
        cell = grids[0].pair_cell.astype(np.intp) * self.shape[1] + grids[1].pair_cell
        self.cell = cell.astype(np.min_scalar_type(self.shape[0] * self.shape[1]))
        if spec.network is not None:
            half = grids[0].on_pair_cells(np.moveaxis(spec.network, -1, 0))
            self._network = np.swapaxes(grids[1].on_pair_cells(np.swapaxes(half, 1, 2)), 1, 2)  # [k, a, b]
        super().__init__(spec, _spectra(spec, frequency_a[self._a], frequency_b[self._b]), data)

    @classmethod
    def build(cls, spec: Spec, state: "FitState") -> "Pair":
        return cls(spec, (state.grids[spec.sources[0]], state.grids[spec.sources[1]]), state.data)

    def _expand(self, coef: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        core = np.zeros((coef.shape[1], first.shape[1], second.shape[1]))
        core[:, self._a, self._b] = coef[: len(self._a)].T
        return first @ core @ second.T

    def table(self, coef: np.ndarray) -> np.ndarray:
        table = self._expand(coef, *self._fine)
        if self.spec.network is not None:
            table += np.tensordot(coef[len(self._a) :].T, self._network, 1)
        return table.reshape(len(table), -1).T

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return table.take(self.cell[rows], axis=0)

    def _gather_own(self, values: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.cell[self.shard.rows], values, self.shape[0] * self.shape[1])
        return sums.reshape(self.shape).astype(float, copy=False)

    def gather(self, values: np.ndarray) -> np.ndarray:
        return self.shard.sum(self._gather_own(values[self.shard.rows]))

    def slice_sums(self, mass: np.ndarray) -> list[np.ndarray]:
        """Return [cells, m] for each axis: every basis function times `mass`, summed over the other axis."""
        first, second = self._fine
        sums = [
            first[:, self._a] * (mass @ second)[:, self._b],
            (mass.T @ first)[:, self._a] * second[:, self._b],
        ]
        if self.spec.network is None:
            return sums
        return [np.c_[own, (self._network * mass).sum(axis=2 - axis).T] for axis, own in enumerate(sums)]

    def _project_cells(self, sums: np.ndarray) -> np.ndarray:
        projected = (self._fine[0].T @ sums @ self._fine[1])[:, self._a, self._b].T
        if self.spec.network is None:
            return projected
        return np.r_[projected, np.tensordot(self._network, sums, ((1, 2), (1, 2)))]

    def project_own(self, values: np.ndarray) -> np.ndarray:
        sums = [self._gather_own(column) for column in values.T]
        return self._project_cells(np.stack(sums) if sums[1:] else sums[0][None])  # stacking copies

    def gram(self, weight: np.ndarray) -> np.ndarray:
        mass, count = self.gather(weight), len(self._a)
        squares, lookups = [], []
        for shapes, chosen in zip(self._fine, (self._a, self._b), strict=True):
            i, j = np.triu_indices(shapes.shape[1])
            lookup = np.empty((shapes.shape[1],) * 2, dtype=np.intp)
            lookup[i, j] = lookup[j, i] = np.arange(len(i))
            squares.append(shapes[:, i] * shapes[:, j])
            lookups.append(lookup[chosen][:, chosen])
        gram = np.empty((self.size, self.size))
        gram[:count, :count] = np.linalg.multi_dot([squares[0].T, mass, squares[1]])[lookups[0], lookups[1]]
        if self.spec.network is not None:
            gram[:, count:] = self._project_cells(self._network * mass)
            gram[count:] = gram[:, count:].T
        return gram

    def store(self, parts: "Parts", state: "FitState") -> None:
        """Store the same function as `table`, on the coarse axes."""
        table = np.moveaxis(self._expand(self.coef, *self._coarse), 0, -1)
        if self.spec.network is not None:
            table = table + self.spec.network @ self.coef[len(self._a) :]
        parts.pairs[self.spec.sources] = table

    @classmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        return len(term.inputs) == 2

    @classmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        table = model.tables_of(term.name)[-1]
        values = np.moveaxis(table.values, -1, 0)
        # For each axis, the effect [k, cells of the other axis] where this one is missing.
        missing = values[:, MISSING, :MISSING], values[:, :MISSING, MISSING]
        return {
            "kind": "pair" if table.block is None else "image_pair",
            "axes": [
                {**describe_axis(model, axis), "missing": edge.tolist() if edge.any() else None}
                for axis, edge in zip(table.axes, missing, strict=True)
            ],
            "effect": values[:, :MISSING, :MISSING].tolist(),
        }

    @staticmethod
    def labelled_axes(record: TermRecord) -> list[AxisRecord]:
        """Return the axes of an entry in `effects.json`, with a block's axis named for the score that it is."""
        first, second = record["axes"]
        return [
            first | {"name": f"the score of {first['name']}"} if record["kind"] == "image_pair" else first,
            second,
        ]

    @property
    def main_sources(self) -> tuple[int, ...]:
        return self.spec.sources

    def simplest_shape(self) -> np.ndarray | None:
        first, second = map(straight_line, self.grids)
        return None if first is None or second is None else first * second

    def in_main_effects(
        self, directions: np.ndarray, weight: np.ndarray, group: np.ndarray | None
    ) -> tuple[ByMainEffect, ByMainEffect]:
        margins = Margins(self, weight)
        return margins.shapes(directions), margins.sampling_variance(group)

    def joint_priority(self, strengths: np.ndarray, shapes: ByMainEffect, information: float) -> np.ndarray:
        """Rank the directions by what they share with the two parents."""
        return np.asarray(information * sum(grid.mass @ shapes[grid.source] ** 2 for grid in self.grids))
