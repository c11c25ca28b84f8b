"""Predict every row of a table, and write the predictions with their effects to a file."""

from collections.abc import Sequence

from naim_ray.bundle.batch import predict_table
from naim_ray.bundle.model import Model
from naim_ray.data.tables.table import Table
from naim_ray.workflows.executor import Executor


def predict(
    model: Model,
    table: Table,
    file: str,
    executor: Executor,
    keep: Sequence[str] = (),
    traits: bool = False,
    interval: float | None = None,
) -> int:
    """Write the file and return its number of rows. `keep` names the table's columns to copy into it."""
    rows = predict_table(
        model,
        table,
        file,
        work=executor.work,
        keep=keep,
        runner=executor.encode,
        roots=executor.roots,
        progress=executor.progress("Encoding images, parts"),
        traits=traits,
        interval=interval,
    )
    executor.warn(table.notices)
    return rows
