"""The bases of a fit's terms side by side, as one matrix B over a shard's rows."""

from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap

import numpy as np
from scipy import sparse

from naim_ray.fitting.shard import Shard
from naim_ray.fitting.terms.base import BasisTerm
from naim_ray.fitting.terms.cells import CellTerm

_MOST_CELLS = 4500  # larger tables would not stay in the processor's cache together
_MOST_ENTRIES = 16_000_000  # rows times tables, which limits the memory to 250 MB
_FEWEST_TABLES = 3


def _spans(sizes: Sequence[int]) -> list[slice]:
    return list(starmap(slice, pairwise(accumulate(sizes, initial=0))))


def _row_by_row(
    cells: list[np.ndarray], starts: list[int], values: np.ndarray, width: int
) -> sparse.csr_array:
    """Return the matrix [rows, width] that has one of the `values` at each row's cell in every table."""
    columns = np.add(np.array(cells).T, np.array(starts, np.int32), order="C", dtype=np.int32)
    ends = np.arange(0, columns.size + 1, len(cells), dtype=np.int32)
    return sparse.csr_array((values[: columns.size], columns.ravel(), ends), (len(columns), width))


class _Tables:
    """Several terms' tables, one after another. Sparse products read them three times as fast as a look-up in each."""

    def __init__(self, terms: Sequence[CellTerm], shard: Shard) -> None:
        self.spans = _spans([term.cells for term in terms])
        starts, self._width = [span.start for span in self.spans], self.spans[-1].stop
        sloped = [
            (t.cell, t.fraction, at) for t, at in zip(terms, starts, strict=True) if t.fraction is not None
        ]
        ones = np.ones(len(terms) * max(rows.stop - rows.start for rows in shard.spans))
        self._levels, self._slopes = [], []
        for rows in shard.spans:
            levels = _row_by_row([term.cell[rows] for term in terms], starts, ones, self._width)
            self._levels.append((shard.local(rows), levels, levels.T))
            if sloped:
                cells, fractions, own_starts = zip(*sloped, strict=True)
                values = np.array([each[rows] for each in fractions]).T.ravel()
                slopes = _row_by_row([each[rows] for each in cells], list(own_starts), values, self._width)
                self._slopes.append((shard.local(rows), slopes, slopes.T))

    def add_to(self, total: np.ndarray, tables: np.ndarray) -> None:
        for rows, matrix, _ in self._levels:
            total[rows] += matrix @ tables
        if self._slopes:
            rises = np.zeros_like(tables)
            rises[:-1] = tables[1:] - tables[:-1]
            for rows, matrix, _ in self._slopes:
                total[rows] += matrix @ rises

    def sums(self, values: np.ndarray) -> np.ndarray:
        sums = np.asarray(sum(transposed @ values[rows] for rows, _, transposed in self._levels))
        if self._slopes:
            upper = np.asarray(sum(transposed @ values[rows] for rows, _, transposed in self._slopes))
            sums -= upper
            sums[1:] += upper[:-1]
        return sums


class Design:
    """With `is_reused`, the small tables are stacked. That costs about as much as two products."""

    def __init__(self, terms: Sequence[BasisTerm], shard: Shard, is_reused: bool = False) -> None:
        self._shard, self.spans = shard, _spans([term.size for term in terms])
        """Where each term's coefficients lie among those of all terms."""
        placed = list(zip(terms, self.spans, strict=True))
        small = [(t, span) for t, span in placed if isinstance(t, CellTerm) and t.cells <= _MOST_CELLS]
        small = small[: _MOST_ENTRIES // max(shard.rows.stop - shard.rows.start, 1)]
        self._stacked = small if is_reused and shard.spans and len(small) >= _FEWEST_TABLES else []
        self._tables = _Tables([term for term, _ in self._stacked], shard) if self._stacked else None
        stacked = {term for term, _ in self._stacked}
        self._apart = [(term, span) for term, span in placed if term not in stacked]

    def total(self, coef: np.ndarray) -> np.ndarray:
        """Return B coef [rows, k] at the shard's rows."""
        shard = self._shard
        total = np.zeros((shard.rows.stop - shard.rows.start, coef.shape[1]))
        tables = [(term, term.table(coef[span])) for term, span in self._apart]
        for rows in shard.spans:
            own = total[shard.local(rows)]
            for term, table in tables:
                own += term.at(table, rows)
        if self._tables:
            self._tables.add_to(total, np.concatenate([t.table(coef[span]) for t, span in self._stacked]))
        return total

    def project(self, values: np.ndarray) -> np.ndarray:
        """Return Bᵀ values [m, k], summed over the shards. It is the transpose of `total`."""
        found = np.empty((self.spans[-1].stop, values.shape[1]))
        for term, span in self._apart:
            found[span] = term.project_own(values)
        if self._tables:
            sums = self._tables.sums(values)
            for (table, span), cells in zip(self._stacked, self._tables.spans, strict=True):
                found[span] = table.project_cells(sums[cells])
        return self._shard.sum(found)
