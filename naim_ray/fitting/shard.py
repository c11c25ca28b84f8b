"""A worker's share of a fit's rows. Only that worker reads their codes, and the workers add up their sums."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from naim_ray.fitting.process_group import ProcessGroup

CHUNK, _CHUNKS_PER_SPAN = 2048, 8
Index: TypeAlias = slice | np.ndarray
"""Some rows, given by their numbers in the whole fit."""


class Shard:
    """A range of consecutive rows that holds whole groups. `group` [n] must be sorted.

    The rows are cut into the same chunks for any number of workers, so float32 products always round in the same way.
    """

    def __init__(self, processes: ProcessGroup, group: np.ndarray) -> None:
        self.processes, self.count, self.sum = processes, len(group), processes.sum
        boundaries = np.r_[np.unique(np.searchsorted(group, group[::CHUNK])), self.count]
        wanted = self.count * np.array([[processes.rank], [processes.rank + 1]]) / processes.size
        self.rows = slice(*boundaries[np.abs(boundaries - wanted).argmin(axis=1)].tolist())
        starts = (np.arange(a, max(b - CHUNK // 2, a + 1), CHUNK) for a, b in pairwise(boundaries))
        self.cuts = np.concatenate([*starts, [self.count]])
        """The first row of every worker's chunks, followed by the number of rows."""
        self.chunks = self.chunks_in(self.rows)
        self.spans = [
            slice(self.chunks[at].start, self.chunks[at : at + _CHUNKS_PER_SPAN][-1].stop)
            for at in range(0, len(self.chunks), _CHUNKS_PER_SPAN)
        ]
        """Runs of several chunks, for work that is too light to do one chunk at a time."""

    def chunks_in(self, rows: slice) -> list[slice]:
        start, stop, _ = rows.indices(self.count)
        inner = self.cuts[np.searchsorted(self.cuts, start, "right") : np.searchsorted(self.cuts, stop)]
        return [slice(a, b) for a, b in pairwise([start, *inner.tolist(), stop]) if a < b]

    def holds(self, rows: np.ndarray) -> np.ndarray:
        return (self.rows.start <= rows) & (rows < self.rows.stop)

    def local(self, rows: slice) -> slice:
        """Convert some of the shard's rows to positions in an array that holds only the shard."""
        return slice(rows.start - self.rows.start, rows.stop - self.rows.start)

    def by_chunk(self, job: Callable[[Index], np.ndarray], rows: Index) -> np.ndarray:
        """Return the result of `job` for some of the shard's rows, computed one chunk at a time."""
        if isinstance(rows, slice):
            return np.concatenate([job(chunk) for chunk in self.chunks_in(rows)] or [job(np.zeros(0, int))])
        rising, place = np.unique(rows, return_inverse=True)
        pieces = [each for each in np.split(rising, np.searchsorted(rising, self.cuts)) if len(each)]
        return np.concatenate([job(each) for each in pieces or [rising]])[place]

    def whole(self, own: np.ndarray, places: Index | None = None, count: int | None = None) -> np.ndarray:
        """Gather every worker's `own` values into one array, at `places` or by default at their rows."""
        if self.processes.size == 1:
            return own
        values = np.zeros((self.count if count is None else count, *own.shape[1:]), own.dtype)
        values[self.rows if places is None else places] = own
        return self.sum(values)

    def collect(self, job: Callable[[Index], np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
        """Return the result of `job` for any rows, or for all. Every worker must call this."""
        if rows is None:
            return self.whole(self.by_chunk(job, self.rows))
        is_own = self.holds(rows)
        return self.whole(self.by_chunk(job, rows[is_own]), is_own, len(rows))
