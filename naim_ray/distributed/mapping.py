"""Running the parts of long work on Ray Data."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import ray
import ray.data

from naim_ray.cuda import cpu_only
from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.failures import is_final
from naim_ray.io.parts import Pipelined, Task

Row = dict[str, Any]


def _attempt(row: Row, work: Callable[[], Any]) -> Row:
    """Return the row with the result of `work`, or with its error if a retry would only meet that again."""
    if row["failure"]:
        return row
    try:
        return row | {"read": ray.cloudpickle.dumps(work())}
    except Exception as error:
        if not is_final(error):
            raise
        return row | {"failure": ray.cloudpickle.dumps(error)}


class _Stages:
    """The stages of a task on Ray Data. A row holds a part's number, and what a `Pipelined` task read for it."""

    def __init__(self, task: ray.ObjectRef, pending: list[ray.ObjectRef], on_gpu: bool = False) -> None:
        self._task, self._pending, self._on_gpu = task, pending, on_gpu

    def read(self, row: Row) -> Row:
        return _attempt(row, lambda: ray.get(self._task).read(ray.get(self._pending[row["part"]])[0]))

    def _finish(self, row: Row) -> None:
        task, (item, path) = ray.get(self._task), ray.get(self._pending[row["part"]])
        # A task that reserves no GPU still sees them all.
        with contextlib.nullcontext() if self._on_gpu else cpu_only():
            if row["read"]:
                task.finish(item, ray.cloudpickle.loads(row["read"]), path)
            else:
                task(item, path)

    def __call__(self, row: Row) -> Row:
        return {"failure": _attempt(row, lambda: self._finish(row))["failure"]}


def on_ray_data(
    task: Task,
    pending: list[tuple[Any, str]],
    gpus: int = 0,
    share: float = 1.0,
    retries: int = RayConfig().max_failures,
) -> Iterator[None]:
    """Run parts on the cluster, as a `Runner`. A part that fails or loses its worker is retried `retries` times.

    With `gpus`, up to that many actors each hold a `share` of a GPU, and CPU tasks read and decode ahead of them.
    """
    arguments = (ray.put(task), [ray.put(each) for each in pending])
    rows = [{"part": i, "read": b"", "failure": b""} for i in range(len(pending))]
    parts: ray.data.Dataset = ray.data.from_items(rows, override_num_blocks=len(rows))
    # By default Ray Data retries no exception, retries a crash for ever, and ends a stage after 30 silent minutes.
    parts.context.retried_map_errors, parts.context.max_map_retries = True, retries
    parts.context.execution_no_progress_timeout_s = -1
    on_cpu = _Stages(*arguments)
    if gpus:
        if isinstance(task, Pipelined):
            parts = parts.map(lambda row: on_cpu.read(row), num_cpus=1, max_retries=retries)
        pool = ray.data.ActorPoolStrategy(min_size=1, max_size=gpus)
        done = parts.map(
            _Stages,
            fn_constructor_args=(*arguments, True),
            compute=pool,
            num_cpus=0,
            num_gpus=share,
            max_task_retries=retries,
        )
    else:
        done = parts.map(lambda row: on_cpu(row), num_cpus=1, max_retries=retries)
    for batch in done.iter_batches(batch_size=None, prefetch_batches=0):
        for failure in batch["failure"]:
            if failure:
                raise ray.cloudpickle.loads(failure)
            yield
