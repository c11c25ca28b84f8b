"""Terms while they are fitted: a basis, its coefficients, and a Gaussian prior on them.

The prior variance of the coefficients is a mixture of a few fixed spectra (smooth, rough, spiky, ...). The
mixture's weights are learned from the evidence, so each term finds its own smoothness.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from naim_ray.additive.lookup import MISSING
from naim_ray.fitting.components import Components
from naim_ray.fitting.grids import MAX_KNOTS, Grid, beam_basis
from naim_ray.fitting.shard import Shard

_SMOOTH_WAVES = 32
_NETWORK_SHARE = 0.25


@dataclass(frozen=True)
class Spec:
    """All that is needed to build a term again."""

    sources: tuple[int, ...]
    """The grids that it reads."""
    size: int = 0
    """The most basis functions that a pair may use."""
    parents: np.ndarray | None = None
    """A pair's two main effects when it was added, on their coarse cells, one after the other."""
    network: np.ndarray | None = None
    """The shapes [cells, cells, k] that a pair's network learned."""
    faint: bool = False
    """Whether it is one of many pairs, each too weak to learn a prior from, that were given a common one."""
    blocks: tuple[str, ...] = ()
    """For a linear term, which reads no grid: its block, or the several that share it."""
    within: int | None = None
    """For a text's term that holds a pair too: the category within whose levels words have effects of their own."""


class BasisTerm(ABC):
    """`at` and `project_own` work on the rows of its shard. What reads all the rows, every worker must call."""

    def __init__(self, spec: Spec, spectra: np.ndarray, outputs: int, shard: Shard) -> None:
        self.spec, self.shard = spec, shard
        spectra = spectra[spectra.any(axis=1)]
        if spec.network is not None:
            # A network has seen the training rows, which overstates its evidence. Its variance is tied to
            # the other shapes', so that it cannot buy its way into an idle term with fitted noise.
            spectra = np.c_[spectra, np.full((len(spectra), spec.network.shape[-1]), _NETWORK_SHARE)]
        self.spectra = spectra  # [components, m]
        self.size = spectra.shape[1]
        self.variances = np.zeros(len(spectra))
        self.least = np.zeros(len(spectra))
        """A floor under `variances`, in units of the dispersion."""
        self.coef = np.zeros((self.size, outputs))
        self.design_effect = 1.0
        """How many times less the rows say about this term than independent rows would."""
        self.between = 0.0
        """The share of its shapes that lies between groups: 1 if its inputs are constant within each."""
        self.heteroscedasticity = 1.0
        """How many times noisier than average the rows are that it rests on."""
        self.evidence = 0.0
        """Twice the log Bayes factor of the model with this term against the model without."""
        self.occam = 0.0
        """What the evidence charges for the prior's breadth; set anew by every solve."""
        self.edf = 0.0

    @abstractmethod
    def table(self, coef: np.ndarray) -> np.ndarray:
        """What `at` reads, for coefficients [m, k]."""

    @abstractmethod
    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        """The effect [rows, k]."""

    @abstractmethod
    def project_own(self, values: np.ndarray) -> np.ndarray:
        """Bᵀ values, [m, k], where B is the basis at the shard's rows."""

    def project(self, values: np.ndarray) -> np.ndarray:
        """The same over all the rows."""
        return self.shard.sum(self.project_own(values[self.shard.rows]))

    @abstractmethod
    def gram(self, weight: np.ndarray) -> np.ndarray:
        """Bᵀ diag(weight) B, or only its diagonal."""

    @property
    def inflation(self) -> float:
        """The noise that this term faces, over the dispersion."""
        return self.design_effect * self.heteroscedasticity

    def effect(self, rows: np.ndarray | None = None) -> np.ndarray:
        """At any rows, or at all."""
        return self.at(self.table(self.coef), slice(None) if rows is None else rows)


def _unit(spectra: np.ndarray) -> np.ndarray:
    """Spectra that sum to 1, so that a component's weight is near the variance of the effect it gives."""
    return spectra / np.maximum(spectra.sum(axis=-1, keepdims=True), 1e-300)


def _numeric_basis(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    knots = grid.axis.points
    count = len(knots)
    slow = np.arange(1.0, min(count, _SMOOTH_WAVES + 1))
    fast = np.arange(1.0, count)
    line = grid.pad((knots[:, None] - knots[0]) / (knots[-1] - knots[0] or 1))
    shapes = [
        line / (np.sqrt(grid.mass @ line**2) + 1e-12),
        grid.pad(beam_basis(grid.position, len(slow))),
        grid.pad(2**0.5 * np.cos(np.pi * np.outer(np.arange(count) + 0.5, fast) / count)),
    ]
    spectra = [
        np.ones((1, 1)),
        _unit(np.array([slow**-4, np.exp(-((slow / 4) ** 2))])),
        _unit(np.array([fast**-2, fast**0])),  # steps, and spikes
    ]
    if grid.mass[MISSING] > 0:
        shapes.append(grid.indicators(np.array([count])))
        spectra.append(np.ones((1, 1)))
    return np.hstack(shapes), block_diag(*spectra)


class Main(BasisTerm):
    """The main effect of a column, or of a score of the image."""

    def __init__(self, spec: Spec, grid: Grid, outputs: int, shard: Shard) -> None:
        self.grid = grid
        if grid.is_discrete:
            self.basis = grid.indicators(np.flatnonzero(grid.mass))
            spectra = np.ones((1, self.basis.shape[1]))
        else:
            self.basis, spectra = _numeric_basis(grid)
        super().__init__(spec, spectra, outputs, shard)

    def table(self, coef: np.ndarray) -> np.ndarray:
        return self.basis @ coef

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        cell = self.grid.cell[rows].astype(np.intp)
        effect = table.take(cell, axis=0)
        if self.grid.beyond is not None:
            effect += self.grid.beyond[rows, None] * (table[1:] - table[:-1]).take(cell, axis=0)
        return effect

    def _gather(self, values: np.ndarray) -> np.ndarray:
        return np.stack([self.grid.gather(column, self.shard.rows) for column in values.T], axis=1)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        return self.basis.T @ self._gather(values)

    def _mass(self, weight: np.ndarray) -> np.ndarray:
        return self.shard.sum(self.grid.gather(weight[self.shard.rows], self.shard.rows))

    def gram(self, weight: np.ndarray) -> np.ndarray:
        grid, own = self.grid, self.shard.rows
        gram = self.basis.T @ (self._mass(weight)[:, None] * self.basis)
        if grid.beyond is not None:
            # ((1−t)a + tb)² = (1−t)a² + tb² − t(1−t)(b−a)²
            inside = weight[own] * grid.beyond[own] * (1 - grid.beyond[own])
            between = self.shard.sum(np.bincount(grid.cell[own], inside, grid.size).astype(float))[:-1]
            steps = np.diff(self.basis, axis=0)
            gram -= steps.T @ (between[:, None] * steps)
        return gram


class ManyLevels(Main):
    """A column with too many levels for a dense basis: one coefficient a cell, and a diagonal Gram matrix."""

    def __init__(self, spec: Spec, grid: Grid, outputs: int, shard: Shard) -> None:
        self.grid = grid
        BasisTerm.__init__(self, spec, np.ones((1, grid.size)), outputs, shard)

    def table(self, coef: np.ndarray) -> np.ndarray:
        return self.grid.centre(coef)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        sums = self._gather(values) * (self.grid.mass > 0)[:, None]
        return sums - np.outer(self.grid.mass, sums.sum(axis=0))

    def gram(self, weight: np.ndarray) -> np.ndarray:
        return self._mass(weight) * (1 - self.grid.mass) * (self.grid.mass > 0)


def main_term(spec: Spec, grid: Grid, outputs: int, shard: Shard) -> Main:
    return (ManyLevels if grid.is_discrete and grid.size > MAX_KNOTS else Main)(spec, grid, outputs, shard)


class Pair(BasisTerm):
    """Products of two inputs' centred shapes. While fitting, a row stands at its nearest fine knots."""

    def __init__(self, spec: Spec, grids: tuple[Grid, Grid], outputs: int, shard: Shard) -> None:
        self.grids = grids
        assert spec.parents is not None
        factors = []
        for grid, parent in zip(grids, np.split(spec.parents, [grids[0].coarse.size]), strict=True):
            shapes, frequency, rank = grid.factors
            # Real interactions are often near a product of the main effects, so those join in as frequency 0.
            if parent.any() and len(rank) > 2:
                shapes, frequency, rank = np.c_[parent, shapes], np.r_[0, frequency], np.r_[1, rank]
            factors.append((shapes, frequency, rank))
        (first, slow_a, rank_a), (second, slow_b, rank_b) = factors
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
        a, b = slow_a[self._a], slow_b[self._b]
        plain, like_a, like_b = (a > 0) & (b > 0), a == 0, b == 0
        a, b = np.maximum(a, 1), np.maximum(b, 1)
        spectra = [(a * b) ** -2, (a * b) ** -4, a**0, *(np.exp(-(a**2 + b**2) / r**2) for r in (4, 10))]
        spectra += [a**-4, b**-4]
        spectra = [*(plain * each for each in spectra), like_a * b**-3, like_b * a**-3, like_a & like_b]
        super().__init__(spec, _unit(np.array([(a * b) ** -2] if spec.faint else spectra)), outputs, shard)

    def _expand(self, coef: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        core = np.zeros((coef.shape[1], first.shape[1], second.shape[1]))
        core[:, self._a, self._b] = coef[: len(self._a)].T
        return first @ core @ second.T

    def coarse_table(self) -> np.ndarray:
        """[cells, cells, k] on the coarse axes: the same function as `table`."""
        table = np.moveaxis(self._expand(self.coef, *self._coarse), 0, -1)
        return table if self.spec.network is None else table + self.spec.network @ self.coef[len(self._a) :]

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
        """For each axis, [cells, m]: every basis function times `mass` [cells, cells], summed over the other axis."""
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
        return self._project_cells(np.stack([self._gather_own(column) for column in values.T]))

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


class Linear(BasisTerm):
    """The linear part of a dense block's term, on the codes' whitened principal components."""

    def __init__(self, spec: Spec, components: Components, outputs: int) -> None:
        self.components, spread = components, components.spread
        # Ridge regression on the raw codes, and two priors that lean less and more on the leading components.
        super().__init__(spec, _unit(np.array([spread**2, spread, spread**4])), outputs, components.shard)

    def table(self, coef: np.ndarray) -> np.ndarray:
        return coef.astype(np.float32)

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return self.components.own_times(table, rows).astype(np.float64)

    def effect(self, rows: np.ndarray | None = None) -> np.ndarray:
        return self.components.times(self.coef, rows).astype(np.float64)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        total = np.zeros((self.size, values.shape[1]))
        for block in self.shard.blocks:
            own = values[self.shard.local(block)]
            size = 2.0 ** np.frexp(np.abs(own).max())[1]  # float32 has a narrow range
            total += size * (self.components.values[block].T @ (own / size).astype(np.float32)).astype(float)
        return total

    def gram(self, weight: np.ndarray) -> np.ndarray:
        return self.components.gram(weight)
