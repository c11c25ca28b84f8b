"""Move every main effect out of the pairs, and every mean into the intercept. No prediction changes."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.linalg import lapack

from naim_ray.additive.lookup import look_up
from naim_ray.fitting.grids import Grid
from naim_ray.stats.grouping import excess_group_size

if TYPE_CHECKING:
    from naim_ray.fitting.terms.pairs import Pair


def _minimum_norm_solution(gram: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Return the minimum-norm solution of normal equations. They are singular, as both axes span the constant."""
    diagonal = gram.diagonal()
    scale = np.divide(1, np.sqrt(diagonal), out=np.zeros(len(gram)), where=diagonal > 0)[:, None]
    # With a pivoted Cholesky factor L of full column rank, the pseudo-inverse is L(LᵀL)⁻²Lᵀ.
    factor, pivots, rank, _ = lapack.dpstrf(scale * gram * scale.T, tol=1e-8, lower=1)
    root = np.tril(factor)[np.argsort(pivots), :rank]
    half = np.linalg.solve(root.T @ root, root.T) * scale.T
    return np.asarray(half.T @ (half @ sums))


def _margins(table: np.ndarray, grids: tuple[Grid, Grid], weight: np.ndarray) -> list[np.ndarray]:
    """Return a table [coarse cells, k] for each axis. Their sum is the weighted least-squares fit to the pair."""
    places = [grid.coarse_place() for grid in grids]
    for grid, (cell, _) in zip(grids, places, strict=True):
        weight = weight * (grid.coarse_mass[cell] > 0)
    values, size = look_up(table, *places), sum(table.shape[:2])
    corners: list[tuple[np.ndarray, np.ndarray | float]] = []
    for (cell, fraction), start in zip(places, (0, len(table)), strict=True):
        if fraction is None:
            corners.append((cell + start, 1.0))
        else:
            corners += [(cell + start, 1 - fraction), (cell + start + 1, fraction)]
    gram, sums = np.zeros(size * size), np.zeros((size, table.shape[-1]))
    for i, (cell, part) in enumerate(corners):
        weighted = weight * part
        sums += np.stack([np.bincount(cell, weighted * column, size) for column in values.T], axis=1)
        for j, (other, other_part) in enumerate(corners[: i + 1]):
            gram += np.bincount(cell * size + other, weighted * other_part, size * size) / (1 + (i == j))
    square = gram.reshape(size, size) + gram.reshape(size, size).T
    return np.split(_minimum_norm_solution(square, sums), [len(table)])


class Margins:
    """The centred shapes that purifying a pair moves into its parents, the main effects of its two inputs."""

    def __init__(self, pair: "Pair", weight: np.ndarray) -> None:
        self._pair, self._weight = pair, weight
        self._hats = [
            own.refine * (g.coarse_mass > 0) for own, g in zip(pair.placed, pair.grids, strict=True)
        ]
        self._occupied = np.outer(*(np.count_nonzero(hat, axis=1) for hat in self._hats)) > 0
        mass = pair.mass(weight) * self._occupied
        self._inverse = _minimum_norm_solution(gram := self._gram(mass), np.eye(len(gram)))
        sums = [hat.T @ each for hat, each in zip(self._hats, pair.slice_sums(mass), strict=True)]
        self._coarse = self._inverse @ np.vstack(sums)

    def _gram(self, mass: np.ndarray) -> np.ndarray:
        own = [hat.T @ (hat * mass.sum(axis=1 - axis)[:, None]) for axis, hat in enumerate(self._hats)]
        cross = self._hats[0].T @ mass @ self._hats[1]
        return np.block([[own[0], cross], [cross.T, own[1]]])

    def _on_parents(self, coarse: np.ndarray) -> dict[int, np.ndarray]:
        parts = zip(self._pair.grids, np.split(coarse, [self._hats[0].shape[1]]), strict=True)
        return {grid.source: grid.centre(grid.refine @ part) for grid, part in parts}

    def shapes(self, coef: np.ndarray) -> dict[int, np.ndarray]:
        """Return each parent's shapes [cells, r] by its source, for the pair's coefficients [m, r]."""
        return self._on_parents(self._coarse @ coef)

    def sampling_variance(self, group: np.ndarray | None) -> dict[int, np.ndarray]:
        """Return each margin's variance [cells, k] over samples of rows, by source, with the pair taken as known."""
        pair, hats = self._pair, self._hats
        first, second = np.split(self._coarse @ pair.coef, [hats[0].shape[1]])
        pure = pair.table(pair.coef).reshape(*pair.shape, -1) - (hats[0] @ first)[:, None] - hats[1] @ second
        mass = pair.mass(self._weight**2) * self._occupied
        if group is not None:
            mass *= 1 + excess_group_size(self._weight * pair.effect().T, group)
        meats = [self._gram(mass * each**2) for each in np.moveaxis(pure, -1, 0)]
        return {
            source: np.stack([((influence @ meat) * influence).sum(axis=1) for meat in meats], axis=1)
            for source, influence in self._on_parents(self._inverse).items()
        }


def purify(
    mains: dict[int, np.ndarray],
    pairs: dict[tuple[int, ...], np.ndarray],
    grids: list[Grid],
    weight: np.ndarray,
    monotone: set[int],
) -> np.ndarray:
    """Purify the tables in place, and return what must be added to the intercept.

    A pair ends up uncorrelated, on the rows, with every table on either of its axes. A pair of a `monotone`
    column gives up its average slices instead, because only an average of monotone slices is monotone.
    """
    shift = np.zeros(1)
    for (first, second), table in pairs.items():
        both = grids[first], grids[second]
        across, down = (grid.coarse_mass for grid in both)
        occupied = (np.outer(across, down) > 0)[..., None]
        if monotone & {first, second}:
            margins = [down @ table, np.tensordot(across, table, 1)]
            rest = (table - margins[0][:, None] - margins[1]) * occupied
            present = weight * (across[both[0].coarse_place()[0]] > 0)
            margins[0] += np.average(look_up(rest, *(grid.coarse_place() for grid in both)), 0, present)
        else:
            margins = _margins(table, both, weight)
        table[:] = (table - margins[0][:, None] - margins[1]) * occupied
        for grid, margin in zip(both, margins, strict=True):
            mains[grid.source] = mains.get(grid.source, 0) + grid.refine @ margin
    for source, table in mains.items():
        shift = shift + grids[source].mass @ table
        mains[source] = grids[source].centre(table)
    return shift
