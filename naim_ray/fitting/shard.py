"""A worker's share of a fit's rows. It alone reads their codes, and the sums over all shares are added up."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from naim_ray.fitting.process_group import ProcessGroup

BLOCK, _BLOCKS_A_SPAN = 2048, 8
Index: TypeAlias = slice | np.ndarray
"""Rows, by their numbers in the whole fit."""


class Shard:
    """Consecutive rows, and whole groups. `group` [n] must not fall.

    The rows are cut into the same blocks for any number of workers, so that number changes no product in single
    precision.
    """

    def __init__(self, processes: ProcessGroup, group: np.ndarray) -> None:
        self.processes, self.count, self.sum = processes, len(group), processes.sum
        between = np.r_[np.unique(np.searchsorted(group, group[::BLOCK])), self.count]
        wanted = self.count * np.array([[processes.rank], [processes.rank + 1]]) / processes.size
        self.rows = slice(*between[np.abs(between - wanted).argmin(axis=1)].tolist())
        self.cuts = np.concatenate(
            [*(np.arange(a, max(b - BLOCK // 2, a + 1), BLOCK) for a, b in pairwise(between)), [self.count]]
        )
        """Where the blocks of all workers begin, and the last one ends."""
        self.blocks = self.blocks_in(self.rows)
        self.spans = [
            slice(self.blocks[at].start, self.blocks[at : at + _BLOCKS_A_SPAN][-1].stop)
            for at in range(0, len(self.blocks), _BLOCKS_A_SPAN)
        ]
        """Longer stretches, for light work."""

    def blocks_in(self, rows: slice) -> list[slice]:
        start, stop, _ = rows.indices(self.count)
        inner = self.cuts[np.searchsorted(self.cuts, start, "right") : np.searchsorted(self.cuts, stop)]
        return [slice(a, b) for a, b in pairwise([start, *inner.tolist(), stop]) if a < b]

    def holds(self, rows: np.ndarray) -> np.ndarray:
        return (self.rows.start <= rows) & (rows < self.rows.stop)

    def local(self, rows: slice) -> slice:
        """Where some of its rows lie in an array that has only its own."""
        return slice(rows.start - self.rows.start, rows.stop - self.rows.start)

    def by_block(self, job: Callable[[Index], np.ndarray], rows: Index) -> np.ndarray:
        """What `job` gives for some of its own rows, asked one block at a time."""
        if isinstance(rows, slice):
            return np.concatenate([job(block) for block in self.blocks_in(rows)] or [job(np.zeros(0, int))])
        rising, place = np.unique(rows, return_inverse=True)
        pieces = [each for each in np.split(rising, np.searchsorted(rising, self.cuts)) if len(each)]
        return np.concatenate([job(each) for each in pieces or [rising]])[place]

    def whole(self, own: np.ndarray, places: Index | None = None, count: int | None = None) -> np.ndarray:
        """Every worker's `own` values in one array, by default at their rows."""
        if self.processes.size == 1:
            return own
        values = np.zeros((self.count if count is None else count, *own.shape[1:]), own.dtype)
        values[self.rows if places is None else places] = own
        return self.sum(values)

    def collect(self, job: Callable[[Index], np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
        """What `job` gives for any rows, or for all. Every worker must call this."""
        if rows is None:
            return self.whole(self.by_block(job, self.rows))
        is_own = self.holds(rows)
        return self.whole(self.by_block(job, rows[is_own]), is_own, len(rows))
