"""Turns a column's cells into the numbers that a model's `Column` describes."""

from collections.abc import Sequence

import numpy as np

from naim_ray.data.tables.cells import Cells
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.data.tables.nulls import restore_nulls
from naim_ray.data.tables.table import Table

_FEW_ROWS = 1000


def take_stored_numbers(table: Table, columns: Sequence[Column], x: np.ndarray) -> set[int]:
    """Copy into `x` the columns that are stored as numbers and so need no reading, and return their indices.

    In a short and wide table, such as one row to predict, looking at each column in turn would take most of the time.
    """
    if len(table) > _FEW_ROWS or table.config.missing_values:
        return set()
    stored = {
        name
        for name, dtype in table.frame.dtypes.items()
        if isinstance(dtype, np.dtype) and dtype.kind in "fiu"
    }
    indices = [at for at, each in enumerate(columns) if each.kind == "numeric" and each.name in stored]
    x[:, indices] = values = table.frame[[columns[at].name for at in indices]].to_numpy(float)
    return set() if np.isinf(values).any() else set(indices)  # `Cells` names an infinite cell


def encode_column(table: Table, column: Column) -> np.ndarray:
    """Return what `encode_cells` does, but apply the conventions for nulls, and warn of doubtful categories."""
    cells = table.cells(column.name)
    values = encode_cells(cells, column)
    if column.kind != "categorical":
        return values
    if alike := cells.labels.confusable(column.levels):
        table.warnings.once(
            f"confusable {column.name}",
            f'"{cells.name}" is stored as numbers, so its categories "{alike[0]}" and "{alike[1]}" cannot '
            "be told apart. Keep the column as text (dtype=str in pandas).",
        )
    if not column.verbatim and (pair := cells.labels.with_more_zeros(column.levels)):
        warning = f'In "{cells.name}", "{pair[0]}" is read as the category "{pair[1]}", the same number.'
        table.warnings.once(f"zeros {column.name}", warning)
    restore_nulls(values, table, column)
    return values


def encode_cells(cells: Cells, column: Column) -> np.ndarray:
    """Return float64 [rows], with NaN where missing."""
    if column.kind == "categorical":
        return cells.labels.indices(column.levels, UNSEEN, column.verbatim)
    if column.unit:
        return cells.durations(column.unit)
    return {"numeric": cells.amounts, "date": cells.dates, "boolean": cells.booleans}[column.kind]()
