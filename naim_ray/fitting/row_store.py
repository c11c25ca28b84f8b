"""A worker's store of one code for each of its rows. It is in memory, or in a temporary file if it is large."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from naim_ray.data.streamed import is_large
from naim_ray.errors import InputError
from naim_ray.fitting.shard import Index

_SPARSE = 8
"""Rows that span more than this many times their number are read in runs, and not through a memory map."""
_MOST_MAPPED = 16_384  # rows


class RowsInMemory:
    def __init__(self, rows: slice, values: np.ndarray) -> None:
        self._start, self._values, self.width = rows.start, values, values.shape[1]

    def _local(self, rows: Index) -> Index:
        if isinstance(rows, slice):
            return slice(rows.start - self._start, rows.stop - self._start)
        return rows - self._start

    def __getitem__(self, rows: Index) -> np.ndarray:
        return self._values[self._local(rows)]

    def __setitem__(self, rows: Index, values: np.ndarray) -> None:
        self._values[self._local(rows)] = values


class RowsOnDisk:
    """Rows in an unnamed file, which disappears with its process. Only the rows in use are mapped into memory."""

    def __init__(self, rows: slice, width: int) -> None:
        self._start, self.width, folder = rows.start, width, tempfile.gettempdir()
        if (needed := 4 * (rows.stop - rows.start) * width) > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"The fit needs {needed / 2**30:,.1f} GiB more for its codes in {folder}, which has "
                f"{free / 2**30:,.1f} free. Name a larger folder in TMPDIR, or raise ray.fit_workers on more nodes."
            )
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def _runs(self, rows: Index) -> Iterator[slice]:
        """Yield a slice of `rows` for each run of consecutive rows, after seeking to that run in the file."""
        rows = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        places = (rows[starts] - self._start) * 4 * self.width
        for start, stop, place in zip(
            starts.tolist(), [*starts[1:].tolist(), len(rows)], places.tolist(), strict=False
        ):
            self._file.seek(place)
            yield slice(start, stop)

    def __getitem__(self, rows: Index) -> np.ndarray:
        if isinstance(rows, slice):
            place = int(rows.start - self._start) * 4 * self.width
            shape = (rows.stop - rows.start, self.width)
            return np.asarray(np.memmap(self._file, np.float32, "r", place, shape))
        if len(rows) and np.ptp(rows) < min(_SPARSE * len(rows), _MOST_MAPPED):
            return self[rows.min() : rows.max() + 1][rows - rows.min()]
        values = np.empty((len(rows), self.width), np.float32)
        for run in self._runs(rows):
            self._file.readinto(values[run].data)
        return values

    def __setitem__(self, rows: Index, values: np.ndarray) -> None:
        values = np.ascontiguousarray(values, np.float32)
        for run in self._runs(rows):
            self._file.write(values[run].data)
        self._file.flush()


RowStore = RowsInMemory | RowsOnDisk


def row_store(rows: slice, width: int) -> RowStore:
    """Return an empty float32 store for `rows`, which is indexed by the rows' numbers in the whole fit."""
    count = rows.stop - rows.start
    if is_large(count * width):
        return RowsOnDisk(rows, width)
    return RowsInMemory(rows, np.empty((count, width), np.float32))
