"""A term whose effect is a table, in whose cells the rows lie."""

from abc import abstractmethod

import numpy as np

from naim_ray.fitting.grids import sum_into_cells
from naim_ray.fitting.terms.base import BasisTerm


class CellTerm(BasisTerm):
    """`table` gives the effect [cells, k] in each cell. The solver reads many such tables at once (`gam/design.py`)."""

    cells: int
    cell: np.ndarray
    """Each row's cell [n]."""
    fraction: np.ndarray | None = None
    """How far [n] each row lies on the way to the next cell, if the table is interpolated."""

    @abstractmethod
    def project_cells(self, sums: np.ndarray) -> np.ndarray:
        """Return the transpose [m, k] of `table`, applied to `sums` [cells, k]."""

    @abstractmethod
    def cell_gram(self, mass: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return `gram`, given also the sums `mass` [cells] of the rows' weights."""

    def gram(self, weight: np.ndarray) -> np.ndarray:
        return self.cell_gram(self.gather(weight), weight)

    def moments(self, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mass = self.gather(weight)
        return self.project_cells(mass[:, None]), self.cell_gram(mass, weight)

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        cell = self.cell[rows].astype(np.intp)
        effect = table.take(cell, axis=0)
        if self.fraction is not None:
            effect += self.fraction[rows, None] * (table[1:] - table[:-1]).take(cell, axis=0)
        return effect

    def _own_sums(self, values: np.ndarray) -> np.ndarray:
        rows = self.shard.rows
        fraction = None if self.fraction is None else self.fraction[rows]
        return sum_into_cells(values, self.cell[rows], fraction, self.cells)

    def gather(self, values: np.ndarray) -> np.ndarray:
        """Return the sums [cells] of all rows' `values` [n]."""
        return self.shard.sum(self._own_sums(values[self.shard.rows]))

    def project_own(self, values: np.ndarray) -> np.ndarray:
        sums = [self._own_sums(column) for column in values.T]
        return self.project_cells(np.array(sums).T if sums[1:] else sums[0][:, None])  # stacking copies
