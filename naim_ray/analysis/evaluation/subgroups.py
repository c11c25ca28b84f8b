"""Dividing a table's rows into a few named subgroups by one column. Every row is in exactly one."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from naim_ray.analysis.evaluation.config import EvaluationConfig
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError

MOST_SUBGROUPS, _FEW_NUMBERS = 50, 12
MISSING = "(missing)"
Subgroups = tuple[np.ndarray, list[str]]
"""The index of each row's subgroup, and the subgroups' names."""


def ranges(values: np.ndarray, cuts: Sequence[float], written: Callable[[float], str]) -> Subgroups:
    filled = values[~np.isnan(values)]
    edges = np.unique(cuts or np.quantile(filled, [0.25, 0.5, 0.75], method="higher"))
    if not cuts and edges[-1] == filled.min():  # three quarters of the rows share the least value
        edges = np.array([filled[filled > edges[-1]].min()])
    ends = [written(edge) for edge in edges]
    inner = (f"{low} to under {high}" for low, high in itertools.pairwise(ends))
    index = np.where(np.isnan(values), np.nan, np.searchsorted(edges, values, "right"))
    return index, [f"under {ends[0]}", *inner, f"{ends[-1]} or more"]


def _levels(index: np.ndarray, levels: Sequence[str]) -> Subgroups:
    counts = pd.Series(index).value_counts(sort=False).sort_index()
    if len(counts) <= MOST_SUBGROUPS:
        return index, list(levels)
    rare = counts.index.difference(counts.nlargest(MOST_SUBGROUPS - 1).index)
    return np.where(np.isin(index, rare), len(levels), index), [*levels, f"({len(rare):,} others)"]


def subgroups(table: Table, name: str, cuts: Sequence[float] = ()) -> Subgroups:
    """Divide the rows by the column `name`.

    Many numbers or dates are cut into ranges, the rarest of many categories are pooled, and empty cells form their own
    subgroup.
    """
    cells = table.cells(name)
    kind = cells.kind()
    if cuts and kind != "numeric":
        raise InputError(f'Setting evaluation.cuts: "{cells.name}" holds no numbers to cut.')
    if kind == "numeric" and (cuts or pd.Series(cells.numbers()).nunique() > _FEW_NUMBERS):
        index, names = ranges(cells.numbers(), cuts, "{:,.8g}".format)
    elif kind == "date" and pd.Series(cells.dates()).nunique() > _FEW_NUMBERS:
        index, names = ranges(np.floor(cells.dates()), (), lambda day: str(np.datetime64(int(day), "D")))
    else:
        index, names = _levels(cells.indices(levels := cells.levels(), np.nan), levels)
    names.append(MISSING)
    present, members = np.unique(np.nan_to_num(index, nan=len(names) - 1).astype(int), return_inverse=True)
    return members, [names[each] for each in present]


def subgroups_by_column(table: Table, config: EvaluationConfig) -> dict[str, Subgroups]:
    names = list(dict.fromkeys(map(table.find, config.by)))
    cuts = {find_name(name, names, "Setting evaluation.by"): each for name, each in config.cuts.items()}
    return {name: subgroups(table, name, cuts.get(name, ())) for name in names}
