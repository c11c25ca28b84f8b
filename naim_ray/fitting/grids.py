"""Where each input's knots lie, where the rows fall among them, and the shapes that a term is built from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from naim_ray.additive.lookup import MISSING, VOID, Axis, Place, look_up
from naim_ray.additive.rows import slices

MAX_KNOTS = 256
MAX_PAIR_KNOTS = 64
MAX_PAIR_LEVELS = 48


class PairCells(NamedTuple):
    """Where the rows lie along one axis of a pair, while it is fitted."""

    cell: np.ndarray
    refine: np.ndarray
    """The matrix [cells, coarse cells] that turns a table on the coarse axis into one on these cells."""


def beam_basis(position: np.ndarray, count: int) -> np.ndarray:
    """Return a basis [n, count] on [0, 1]: a straight line, then waves of increasing frequency.

    They are the modes of a beam with free ends. Unlike cosines, they need not level off at the edges.
    """
    u, order = position[:, None], np.arange(1, count)
    rate = (order + 0.5) * np.pi
    ends = np.exp(-rate * u) - (-1.0) ** order * np.exp(-rate * (1 - u))
    return np.hstack([12**0.5 * (u - 0.5), np.cos(rate * u) - np.sin(rate * u) + ends])[:, :count]


def sum_into_cells(
    values: np.ndarray, cell: np.ndarray, fraction: np.ndarray | None, size: int
) -> np.ndarray:
    """Return the sums [size] of some rows' `values`: the transpose of interpolation."""
    if fraction is None:
        return np.bincount(cell, values, size).astype(float, copy=False)
    total = np.zeros(size)
    for chunk in slices(len(values)):
        own = cell[chunk].astype(np.intp)
        upper = np.bincount(own, values[chunk] * fraction[chunk], size)
        total += np.bincount(own, values[chunk], size) - upper
        total[1:] += upper[:-1]
    return total


def _place_knots(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the knots for an input's `values`, and the share of the rows that lies exactly on each."""
    if not len(values):
        return np.zeros(1), np.zeros(1)
    # The few most extreme rows share the outer knots, so that a single outlier cannot distort a tail.
    values, spare = np.sort(values), min(4, len(values) // 250)
    if values[spare] < values[-1 - spare]:
        values = np.clip(values, values[spare], values[-1 - spare])
    distinct, counts = np.unique(values, return_counts=True)
    wanted = int(np.clip(1.5 * len(values) ** 0.5, 8, MAX_KNOTS))
    keep = np.arange(len(distinct))
    if len(distinct) > max(wanted, min(MAX_KNOTS, len(values) // 8)):
        # A very common value and its neighbours get knots, so that its effect does not leak into nearby values.
        spikes = np.flatnonzero((counts > 4 * len(values) / wanted) & (counts > 4))
        capped = np.cumsum(np.minimum(counts, len(values) / wanted))
        quantiles = np.searchsorted(capped, np.linspace(capped[0], capped[-1], wanted))
        keep = np.unique(np.clip(np.r_[quantiles, spikes - 1, spikes, spikes + 1], 0, len(distinct) - 1))
    return distinct[keep], counts[keep] / len(values)


def _positions(knots: np.ndarray, spikes: np.ndarray) -> np.ndarray:
    """Return the knots' positions on [0, 1]. They are near their ranks, but a smooth function of their values."""
    if len(knots) < 2:
        return np.zeros(1)
    gaps = np.log(np.diff(knots))
    even = np.exp(np.clip(gaps - gaussian_filter1d(gaps, len(gaps) / 12), -3, 1.5))
    position = np.r_[0, np.cumsum(even / even.sum() + (spikes[1:] + spikes[:-1]) / 2)]
    return position / position[-1]


class Grid:
    """One input's rows, placed on the fine axis of its main effect and on the coarse axis of its pairs.

    `source` is the grid's index in a fit. The input is a column, or else a score or the presence of `block`. Each row
    lies in a `cell`, at a `fraction` of the way to the next knot. `mass` [cells] is each cell's share of the rows.
    """

    def __init__(
        self,
        source: int,
        values: np.ndarray,
        weight: np.ndarray,
        levels: int | None,
        block: str | None = None,
        is_score: bool = False,
    ) -> None:
        self.source, self.block, self.is_score = source, block, is_score
        if levels is None:
            knots, spikes = _place_knots(values[(weight > 0) & ~np.isnan(values)])
            self.axis, self.position = Axis(source, knots), _positions(knots, spikes)
        else:
            self.axis = Axis(source, np.arange(levels))
        self.size, self.is_discrete = self.axis.size, self.axis.is_discrete
        cell, fraction = self.axis.locate(values)
        self.cell = cell.astype(np.min_scalar_type(self.size))
        self.fraction = fraction if fraction is not None and fraction.any() else None
        self.nearest = self.cell if self.fraction is None else self.cell + (self.fraction > 0.5)
        mass = self.gather(weight)
        mass[MISSING if is_score else VOID :] = 0  # a missing photo has one level, which no score shares
        self.mass = mass / (mass.sum() or 1)

    @property
    def varies(self) -> bool:
        return bool(np.count_nonzero(self.mass) > 1)

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Return the sums [cells] of the rows' `values` [n]."""
        return sum_into_cells(values, self.cell, self.fraction, self.size)

    def centre(self, shapes: np.ndarray) -> np.ndarray:
        """Return `shapes` [cells, m] with mean zero over the rows, and with zeros in the empty cells."""
        return (shapes - self.mass @ shapes) * (self.mass > 0)[:, None]

    def pad(self, shapes: np.ndarray) -> np.ndarray:
        """Extend `shapes` [knots, m] to all cells, and centre them. A missing value gets their mean."""
        known = self.mass[:MISSING]
        return self.centre(
            np.vstack([shapes - known @ shapes / (known.sum() or 1), np.zeros((2, shapes.shape[1]))])
        )

    def indicators(self, cells: np.ndarray) -> np.ndarray:
        """Return the centred indicator of each of the given `cells`, as [all cells, given cells]."""
        return self.centre((np.arange(self.size)[:, None] == cells).astype(np.float64))

    @cached_property
    def coarse(self) -> Axis:
        """The axis for pairs. It has a subset of the knots, or the commonest levels and one cell for the rest."""
        if self.is_discrete:
            common = np.sort(np.argsort(-self.mass[:MISSING], kind="stable")[: MAX_PAIR_LEVELS - 1])
            cells = np.full(len(self.axis.points), len(common))
            cells[common] = np.arange(len(common))
            return Axis(self.source, cells)
        if len(self.position) <= MAX_PAIR_KNOTS:
            return self.axis
        wanted = np.interp(np.linspace(0, 1, MAX_PAIR_KNOTS), self.position, np.arange(len(self.position)))
        return Axis(self.source, self.axis.points[np.unique(np.rint(wanted).astype(int))])

    @cached_property
    def refine(self) -> np.ndarray:
        """The matrix [cells, coarse cells] that turns a table on the coarse axis into one on the fine axis."""
        cells = np.eye(self.coarse.size)
        return np.vstack([look_up(cells, self.coarse.locate(self.axis.points)), cells[MISSING:]])

    def coarse_place(self) -> Place:
        """Return where the rows lie on the coarse axis."""
        cells, fractions = self.coarse.locate(self.axis.points)
        cell = np.r_[cells, self.coarse.size + np.array([MISSING, VOID])].take(self.cell)
        if fractions is None or self.coarse is self.axis:
            return cell, self.fraction
        fraction = np.r_[fractions, 0, 0].take(self.cell)
        if self.fraction is not None:
            fraction += self.fraction * np.r_[np.diff(cells + fractions), 0, 0, 0].take(self.cell)
        return cell, fraction

    @cached_property
    def coarse_mass(self) -> np.ndarray:
        return self.mass @ self.refine

    @cached_property
    def coarse_position(self) -> np.ndarray:
        return np.interp(self.coarse.points, self.axis.points, self.position)

    @cached_property
    def factors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centred shapes [coarse cells, m] whose products form a pair's basis, their frequencies and ranks.

        A shape of lower rank enters the basis sooner.
        """
        mass = self.coarse_mass
        if self.is_discrete:
            order = np.argsort(-mass, kind="stable")[: max(np.count_nonzero(mass), 1)]
            order = order[:1] if len(order) == 2 else order
            shapes = 2.0 * np.eye(len(mass))[:, order]
            frequency, rank = np.ones(len(order)), np.maximum(1, (4 * mass[order] + 1e-12) ** -0.5)
        else:
            count = max(len(self.coarse.points) - 1, 1)
            shapes = np.zeros((len(mass), count))
            shapes[:MISSING] = beam_basis(self.coarse_position, count)
            frequency = np.arange(1.0, count + 1)
            if mass[MISSING] > 0:
                shapes[MISSING] = mass @ shapes / (1 - mass[MISSING] or 1)
                shapes, frequency = np.c_[2.0 * np.eye(len(mass))[MISSING], shapes], np.r_[1.0, frequency]
            rank = frequency
        return (shapes - mass @ shapes) * (mass > 0)[:, None], frequency, rank

    @cached_property
    def coarse_cells(self) -> PairCells:
        """Each row at its nearest coarse knot, or in its level's coarse cell."""
        nearest = self.refine.argmax(axis=1)
        return PairCells(nearest.astype(np.uint8).take(self.nearest), np.eye(self.coarse.size))

    @property
    def fine_cells(self) -> PairCells:
        """Each row at its nearest fine knot, or in its level's coarse cell."""
        return self.coarse_cells if self.is_discrete else PairCells(self.nearest, self.refine)
