"""Fitted terms as they are plotted and served: tables on knots, interpolated linearly."""

from dataclasses import dataclass

import numpy as np

MISSING, VOID = -2, -1
"""The last two cells of every axis: a missing value, and a category that training never saw."""

Place = tuple[np.ndarray, np.ndarray | None]
"""Each row's cell [n] and, on a numeric axis, the fraction [n] of the way from that knot to the next."""


@dataclass(frozen=True)
class Axis:
    source: int
    """The index of the column that the axis reads, or of the score among those of `block`."""
    points: np.ndarray
    """The knots in increasing order; or, as integers, the cell of each level."""
    block: str | None = None

    @property
    def is_discrete(self) -> bool:
        return self.points.dtype.kind == "i"

    @property
    def size(self) -> int:
        return (int(self.points.max(initial=-1)) + 1 if self.is_discrete else len(self.points)) + 2

    def locate(self, values: np.ndarray) -> Place:
        """Return where `values` [n] lie on the axis. Values outside the knots are placed on the nearest one."""
        missing = np.isnan(values)
        if self.is_discrete:
            known = (values >= 0) & (values < len(self.points))
            cell = np.where(missing, self.size + MISSING, self.size + VOID)
            cell[known] = self.points[values[known].astype(np.intp)]
            return cell, None
        position = np.interp(values, self.points, np.arange(len(self.points)))
        position[missing] = len(self.points)
        cell = position.astype(np.intp)
        return cell, position - cell


def look_up(values: np.ndarray, *places: Place) -> np.ndarray:
    """Return the values [n, k] of a table [cells, k] or [cells, cells, k], interpolated at a place on each axis."""

    def at(cells: tuple[np.ndarray, ...]) -> np.ndarray:
        if len(cells) == len(places):
            return values[cells]
        cell, fraction = places[len(cells)]
        low = at((*cells, cell))
        return low if fraction is None else low + fraction[:, None] * (at((*cells, cell + 1)) - low)

    return at(())


@dataclass
class LookupTable:
    name: str
    axes: tuple[Axis, ...]
    values: np.ndarray
    """The effect in each cell, as [cells, k] or [cells, cells, k]."""
    margin: np.ndarray | None = None
    """Half the width of a main effect's 95 % band, shaped like `values`."""
    doubt: np.ndarray | None = None
    """[cells, 1 + r, k]: the errors of the effect before it was purified, in units of the band, for contrasts.

    The first is each cell's own error. Each other one is a shape that the cells share.
    """

    @property
    def block(self) -> str | None:
        """The block that the table reads, if any. In a pair, the block is always on the first axis."""
        return self.axes[0].block
