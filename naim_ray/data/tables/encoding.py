"""Turns a column's cells into the numbers that a model's `Column` describes."""

import numpy as np

from naim_ray.data.tables.cells import Cells
from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.data.tables.nulls import restore_nulls
from naim_ray.data.tables.table import Table


def encode_column(table: Table, column: Column) -> np.ndarray:
    """Return what `encode_cells` does, but apply the conventions for nulls, and warn of doubtful categories."""
    cells = table.cells(column.name)
    values = encode_cells(cells, column)
    if column.kind != "categorical":
        return values
    if alike := cells.labels.confusable(column.levels):
        table.notices.once(
            f"confusable {column.name}",
            f'"{cells.name}" is stored as numbers, so its categories "{alike[0]}" and "{alike[1]}" cannot '
            "be told apart. Keep the column as text (dtype=str in pandas).",
        )
    if not column.verbatim and (pair := cells.labels.with_more_zeros(column.levels)):
        warning = f'In "{cells.name}", "{pair[0]}" is read as the category "{pair[1]}", the same number.'
        table.notices.once(f"zeros {column.name}", warning)
    restore_nulls(values, table, column)
    return values


def encode_cells(cells: Cells, column: Column) -> np.ndarray:
    """Return float64 [rows], with NaN where missing."""
    if column.kind == "categorical":
        return cells.labels.indices(column.levels, UNSEEN, column.verbatim)
    if column.unit:
        return cells.durations(column.unit)
    return {"numeric": cells.amounts, "date": cells.dates, "boolean": cells.booleans}[column.kind]()
