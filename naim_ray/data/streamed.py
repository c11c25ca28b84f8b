"""Reads codes from their Parquet files a batch at a time, so that they need not fit in memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from naim_ray.data.blocks import NO_VECTOR, VectorError, wrong_width
from naim_ray.io import storage

MOST_NUMBERS = 2**25
"""A column of codes with more numbers than this, which take 128 MiB, is streamed."""
_BATCH_ROWS, _BUFFER_BYTES = 2048, 2**23
_Matrix = TypeVar("_Matrix")


def is_large(numbers: int) -> bool:
    return numbers > MOST_NUMBERS


def _lists(paths: Sequence[str], column: str, row_group: int | None = None) -> Iterator[pa.Array]:
    for path in paths:
        with storage.open_input(path) as file:
            groups = None if row_group is None else [row_group]
            parquet = pq.ParquetFile(file, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            for batch in parquet.iter_batches(_BATCH_ROWS, groups, [column], use_threads=False):
                yield batch[0].cast(pa.list_(pa.float32()), safe=False)


def _lengths(lists: pa.Array) -> np.ndarray:
    return np.asarray(pc.list_value_length(lists).fill_null(0))


def _matrix(lists: pa.Array, width: int) -> np.ndarray:
    """Return the lists as a matrix [n, width], with NaN for an empty cell."""
    values, is_filled = lists.flatten().to_numpy(zero_copy_only=False), _lengths(lists) > 0
    if is_filled.all():
        return np.asarray(values.reshape(len(lists), width))
    matrix = np.full((len(lists), width), np.nan, np.float32)
    matrix[is_filled] = values.reshape(np.count_nonzero(is_filled), width)
    return matrix


class _ColumnReader:
    """Reads one column of codes. It keeps its place between reads, since going back restarts a row group."""

    def __init__(self, paths: Sequence[str], name: str, nan_is_empty: bool) -> None:
        self._name, self._groups, sizes = name, [], [0]
        for path in paths:
            with storage.open_input(path) as file:
                metadata = pq.read_metadata(file)
            self._groups += [(path, number) for number in range(metadata.num_row_groups)]
            sizes += [metadata.row_group(number).num_rows for number in range(metadata.num_row_groups)]
        self._starts = np.cumsum(sizes)
        self.width = next((int(n[n > 0][0]) for n in map(_lengths, _lists(paths, name)) if n.any()), 0)
        self.fingerprints = np.empty(self._starts[-1])
        """A weighted sum of each code, which tells it from other codes. It is NaN for an empty cell."""
        self._check_and_fingerprint(paths, nan_is_empty)
        self._rewind(0)

    def _check_and_fingerprint(self, paths: Sequence[str], nan_is_empty: bool) -> None:
        start, weights = 0, np.sin(np.arange(1, self.width + 1))
        for lists in _lists(paths, self._name):
            lengths = _lengths(lists)
            for row in np.flatnonzero((lengths > 0) & (lengths != self.width)).tolist():
                raise VectorError(start + row, wrong_width(lengths[row], self.width))
            with np.errstate(invalid="ignore"):
                sums = np.vecdot(matrix := _matrix(lists, self.width), weights)
            for row in np.flatnonzero((lengths > 0) & ~np.isfinite(sums)).tolist():
                if not (nan_is_empty and np.isnan(matrix[row]).all()):
                    raise VectorError(start + row, NO_VECTOR)
            self.fingerprints[start : (start := start + len(lists))] = sums

    def _rewind(self, group: int) -> None:
        path, number = self._groups[group]
        self._group, self._ahead = group, _lists([path], self._name, number)
        self._start, self._batch = int(self._starts[group]), np.zeros((0, self.width), np.float32)

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).items() if name not in ("_ahead", "_batch")}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)
        self._rewind(0)

    def _seek(self, position: int) -> None:
        group = int(np.searchsorted(self._starts, position, "right")) - 1
        if group != self._group or position < self._start:
            self._rewind(group)
        while position >= self._start + len(self._batch):
            self._start, self._batch = self._start + len(self._batch), _matrix(next(self._ahead), self.width)

    def read(self, positions: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the codes at these increasing positions, a batch at a time."""
        while len(positions):
            self._seek(int(positions[0]))
            count = int(np.searchsorted(positions, self._start + len(self._batch)))
            yield self._batch[positions[:count] - self._start]
            positions = positions[count:]


@dataclass(frozen=True, eq=False)
class StreamedCodes:
    """A matrix of codes, float32 [n, d], on disk. Indexing reads rows; `take` selects rows without reading them."""

    column: _ColumnReader
    positions: np.ndarray

    @classmethod
    def of(cls, paths: Sequence[str], name: str, nan_is_empty: bool = False) -> "StreamedCodes":
        """Open a column and read it once to check it. Raise `VectorError` for a cell that is no code."""
        column = _ColumnReader(paths, name, nan_is_empty)
        return cls(
            column, np.arange(len(column.fingerprints), dtype=np.min_scalar_type(len(column.fingerprints)))
        )

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.column.width

    @property
    def fingerprints(self) -> np.ndarray:
        return np.asarray(self.column.fingerprints[self.positions])

    def take(self, rows: np.ndarray | slice) -> "StreamedCodes":
        return StreamedCodes(self.column, self.positions[rows])

    def followed_by(self, other: "StreamedCodes") -> "StreamedCodes":
        assert other.column is self.column
        return StreamedCodes(self.column, np.concatenate([self.positions, other.positions]))

    def pieces(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of row numbers with their codes, in the order of the files."""
        order, done = np.argsort(self.positions, kind="stable"), 0
        for piece in self.column.read(self.positions[order].astype(np.intp)):
            yield order[done : (done := done + len(piece))], piece

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        codes = np.empty(self.shape, dtype or np.float32)
        for rows, piece in self.pieces():
            codes[rows] = piece
        return codes

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        return np.asarray(self.take(rows))


def rows_of(matrix: _Matrix, rows: np.ndarray | slice) -> _Matrix:
    """Return some rows of a dense, sparse or streamed matrix. Streamed codes are not read."""
    return cast(_Matrix, matrix.take(rows) if isinstance(matrix, StreamedCodes) else cast(Any, matrix)[rows])
