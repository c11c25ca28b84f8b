"""The interaction of two columns, or of a column and one score of a block's code."""

from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.records import AxisRecord, TermRecord
from naim_ray.additive.rows import slices
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.purify import Margins
from naim_ray.fitting.terms.base import ByMainEffect, ChartForm, Spec, normalised
from naim_ray.fitting.terms.cells import CellTerm
from naim_ray.fitting.terms.columns import describe_axis, straight_line

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

_NETWORK_SHARE = 0.25
_CACHED_ENTRIES = 16_000  # a Gram matrix is filled in pieces of this size, which is several times faster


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


@cache
def _triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the indices of a symmetric matrix's distinct entries, and each entry's place [size, size] among them."""
    i, j = np.triu_indices(size)
    place = np.empty((size, size), dtype=np.intp)
    place[i, j] = place[j, i] = np.arange(len(i))
    return i, j, place


class Pair(CellTerm):
    """A basis of products of two inputs' centred shapes.

    While fitting, a row is placed at its nearest fine knots. A weak pair is smooth enough for the coarse ones.
    """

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
        self.placed = [grid.coarse_cells if spec.has_pooled_prior else grid.fine_cells for grid in grids]
        self._fine = [own.refine @ shapes for own, shapes in zip(self.placed, self._coarse, strict=True)]
        self.shape = len(self._fine[0]), len(self._fine[1])
        cell = self.placed[0].cell.astype(np.intp) * self.shape[1] + self.placed[1].cell
        self.cells = self.shape[0] * self.shape[1]
        self.cell = cell.astype(np.min_scalar_type(self.cells))
        if spec.network is not None:
            half = self.placed[0].refine @ np.moveaxis(spec.network, -1, 0)
            self._network = half @ self.placed[1].refine.T  # [k, a, b]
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

    def mass(self, weight: np.ndarray) -> np.ndarray:
        """Return the sums of all rows' `weight` [n], with an axis for each input."""
        return self.gather(weight).reshape(self.shape)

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

    def _project_tables(self, sums: np.ndarray) -> np.ndarray:
        projected = (self._fine[0].T @ sums @ self._fine[1])[:, self._a, self._b].T
        if self.spec.network is None:
            return projected
        return np.r_[projected, np.tensordot(self._network, sums, ((1, 2), (1, 2)))]

    def project_cells(self, sums: np.ndarray) -> np.ndarray:
        return self._project_tables(sums.T.reshape(-1, *self.shape))

    def cell_gram(self, mass: np.ndarray, weight: np.ndarray) -> np.ndarray:
        mass, count = mass.reshape(self.shape), len(self._a)
        squares, places = [], []
        for shapes, chosen in zip(self._fine, (self._a, self._b), strict=True):
            i, j, place = _triangle(shapes.shape[1])
            squares.append(shapes[:, i] * shapes[:, j])
            places.append(place.take(chosen, axis=1))
        products, gram = squares[0].T @ (mass @ squares[1]), np.empty((self.size, self.size))
        starts, order = places[0] * products.shape[1], np.argsort(self._a, kind="stable")
        for rows in (order[part] for part in slices(count, _CACHED_ENTRIES // count)):
            gram[rows, :count] = products.take(starts[self._a[rows]] + places[1][self._b[rows]])
        if self.spec.network is not None:
            gram[:, count:] = self._project_tables(self._network * mass)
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

    def spread(self, root: np.ndarray) -> np.ndarray:
        draws = super().spread(root)
        return np.einsum("cj,cj->c", draws, draws)

    def leverage(
        self, spread: np.ndarray, rows: slice | np.ndarray, curvature: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return (variance := spread.take(self.cell[rows])), variance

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
