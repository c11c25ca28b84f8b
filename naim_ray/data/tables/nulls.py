"""Keeps categories named None or NA from being lost when pandas reads them as nulls.

One file can thus give different cells to a command and to a frame in Python. A schema records what a null stands for in
each column of categories, so that both mean the same to a model.
"""

import numpy as np

from naim_ray.data.tables.columns import UNSEEN, Column
from naim_ray.data.tables.table import Table

READ_AS_NULL = frozenset(
    {"None", "NA", "N/A", "n/a", "NULL", "null", "NaN", "nan", "-NaN", "-nan", "<NA>", "#N/A", "#NA"}
)
_CONVENTION = "null in {}"


def null_conventions(table: Table, columns: list[Column]) -> dict[str, str]:
    """Return what a null stands for in each categorical column of a training table.

    If the column has one level such as "None" and no empty cell, a null stands for that level. If it has nulls and no
    such level, those texts stand for a null, which is recorded as "".
    """
    conventions = {}
    for column in (column for column in columns if column.kind == "categorical"):
        labels, null_like = table.cells(column.name).labels, READ_AS_NULL.intersection(column.levels)
        if len(null_like) == 1 and not labels.among(frozenset([""])).any():
            conventions[_CONVENTION.format(column.name)] = min(null_like)
        elif not null_like and labels.nulls().any():
            conventions[_CONVENTION.format(column.name)] = ""
    return conventions


def restore_nulls(indices: np.ndarray, table: Table, column: Column) -> None:
    """Apply the table's conventions to a column's level indices, in place, and warn if nulls hide a level."""
    labels, null = table.cells(column.name).labels, table.conventions.get(_CONVENTION.format(column.name))
    if null == "":
        indices[(indices == UNSEEN) & labels.among(READ_AS_NULL)] = np.nan
    nulls = labels.nulls()
    null_like = sorted(READ_AS_NULL.intersection(column.levels)) if nulls.any() else []
    if null in null_like:
        indices[nulls] = column.levels.index(null)
    if null_like and (null in null_like or not labels.among(READ_AS_NULL).any()):
        meaning = f'"{null}"' if null in null_like else "missing"
        table.warnings.once(
            f"nulls {column.name}",
            f'"{column.name}" is null in {nulls.sum():,} rows, which are read as {meaning}. pandas turns the '
            f'category "{null_like[0]}" into a null unless it reads with keep_default_na=False.',
        )
