"""Runs long work in parts that are stored one by one, so that a second call resumes after the finished ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from naim_ray.io import storage
from naim_ray.progress import Progress, silent

Task = Callable[[Any, str], None]
"""A task does one item's work and writes the complete result to the given path."""

Runner = Callable[[Task, list[tuple[Any, str]]], Iterator[None]]
"""A runner calls a task on (item, path) pairs, here or on a cluster, and yields as each call ends."""


@dataclass(frozen=True)
class Pipelined:
    """A `Task` in two stages, so that a runner can have CPUs read ahead while a GPU finishes earlier items."""

    stream: Callable[[Any], Iterable[Any]]
    finish: Callable[[Any, Iterable[Any], str], None]
    """The second stage, which takes the item, what `stream` read of it, and the path."""

    def read(self, item: Any) -> list[Any]:
        return list(self.stream(item))

    def __call__(self, item: Any, path: str) -> None:
        self.finish(item, self.stream(item), path)


def in_process(task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
    for item, path in pending:
        task(item, path)
        yield


def run_parts(
    task: Task,
    items: Sequence[Any],
    folder: str,
    suffix: str = ".parquet",
    runner: Runner = in_process,
    progress: Progress = silent,
) -> list[str]:
    """Run the unfinished parts, and return the paths of all. The name of `folder` must identify the inputs."""
    names = [f"part-{index:06d}{suffix}" for index in range(len(items))]
    stored = set(storage.children(folder))
    pending = [
        (i, storage.join(folder, name)) for i, name in zip(items, names, strict=True) if name not in stored
    ]
    if pending:
        progress(len(items) - len(pending), len(items), "")
        for done, _ in enumerate(runner(task, pending), len(items) - len(pending) + 1):
            progress(done, len(items), "")
    return [storage.join(folder, name) for name in names]


def write_part(path: str, columns: dict[str, Any]) -> None:
    """Store columns as Parquet; a 2-D array becomes a column of lists."""

    def column(values: Any) -> Any:
        if isinstance(values, np.ndarray) and values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
        return values

    with storage.open_output(path) as file:
        table = pa.table({name: column(values) for name, values in columns.items()})
        pq.write_table(table, file, use_dictionary=False)


def read_part(path: str, names: list[str] | None = None) -> dict[str, np.ndarray]:
    def array(column: pa.Array) -> np.ndarray:
        if pa.types.is_fixed_size_list(column.type):
            return np.asarray(column.flatten()).reshape(len(column), column.type.list_size)
        return np.asarray(column.to_numpy(zero_copy_only=False))

    with storage.open_input(path) as file:
        table = pq.ParquetFile(file).read(names, use_threads=False)
    return {name: array(table[name].combine_chunks()) for name in table.column_names}
