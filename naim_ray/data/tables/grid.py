"""Finds the table in a grid of text cells, among titles, empty rows, units and totals."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from naim_ray.data.tables.dates import Dates
from naim_ray.data.tables.spellings import MISSING, Amounts
from naim_ray.data.tables.text import tidy
from naim_ray.errors import InputError

_TOP = 60
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt):?", re.IGNORECASE)


def _numeric(cells: pd.Series) -> np.ndarray:
    return Amounts([tidy(cell) for cell in cells]).readable


def _header_position(top: pd.DataFrame, filled: np.ndarray) -> int:
    """Return the position of the first row that names nearly every column in use. Titles are shorter."""
    in_use = filled[len(filled) // 2 :].any(axis=0)
    named = filled[:, in_use].sum(axis=1)
    # One name may be lacking, as pandas and R leave their row labels without one.
    first_unnamed = (named == in_use.sum() - 1) & ~filled[:, np.argmax(in_use)] & (named > 0)
    for position in np.flatnonzero((named == in_use.sum()) | first_unnamed):
        cells = top.iloc[position][filled[position]]
        if not tidy(cells.iloc[0]).endswith(":") and _numeric(cells).mean() < 0.5:
            return int(position)
    return int(np.argmax(named > 0.5 * in_use.sum()))


def _is_units_row(rows: pd.DataFrame) -> bool:
    """Return whether the first row has words, and no number, above columns of numbers or dates.

    A single such word may be a stray cell in a row of data, so it counts only if the row holds nothing else.
    """
    first, below = rows.iloc[0], rows.iloc[1:_TOP]
    if any(re.match(r"\W*\d", cell) for cell in first):
        return False

    def present(cells: pd.Series) -> list[str]:
        return [text for text in map(tidy, cells) if text.lower() not in MISSING | {""}]

    def are_quantities(cells: pd.Series) -> bool:
        texts = present(cells)
        return bool(texts) and bool(Amounts(texts).readable.all() or Dates(texts).readable.all())

    filled = [name for name in rows if present(first[[name]])]
    numeric = [
        name for name in rows if (cells := below[name][below[name] != ""]).size and _numeric(cells).all()
    ]
    has_enough_words = len({*filled} & {*numeric}) >= min(2, len(numeric) or 1)
    if has_enough_words and not any(are_quantities(first[[name]]) for name in numeric):
        return True
    return bool(filled) and all(
        are_quantities(below[name]) and not are_quantities(first[[name]]) for name in filled
    )


def _is_total_row(rows: pd.DataFrame) -> bool:
    last = rows.iloc[-1]
    return any(
        _TOTAL.fullmatch(tidy(cell)) and (rows[name] == cell).sum() == 1 for name, cell in last.items()
    )


def find_table(grid: pd.DataFrame, label: str, header_row: int | None, warnings: list[str]) -> pd.DataFrame:
    """Return the data rows under their column names, and add a warning for each row that is left out.

    `grid` holds text, with "" for an empty cell, and its index is the row number in the file.
    """
    filled = np.column_stack([(cells != "") & ~cells.str.isspace() for _, cells in grid.items()])
    is_markdown_fence = grid.iloc[:, 0].str.startswith("```").to_numpy(dtype=bool)
    kept = np.flatnonzero(filled.any(axis=1) & ~is_markdown_fence & (grid.index >= (header_row or 0)))
    if not len(kept):
        raise InputError(f"{label} is empty.")
    top, filled = grid.iloc[kept[:_TOP]], filled[kept]
    header = 0 if header_row else _header_position(top, filled[:_TOP])
    heading, number = top.iloc[header], top.index[header]
    if header_row is None and filled[header].sum() > 1 and _numeric(heading[filled[header]]).all():
        raise InputError(
            f"{label}, row {number}: there are numbers where the column names should be. "
            f"Add a row of names, or set data.header_row={number} if these are the names."
        )
    kept, in_use = kept[header + 1 :], np.asarray(filled[header:].any(axis=0))
    names = [tidy(cell) or f"column {i + 1}" for i, cell in enumerate(heading) if in_use[i]]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f'{label}, row {number}: two columns are named "{twice[0]}". Rename one, or set '
            "data.header_row if the names are in another row."
        )
    grid = grid.loc[:, in_use]
    if len(names) > 1:  # files that were joined end to end repeat their header
        differs = (grid != heading[in_use]).any(axis=1).to_numpy()
        kept = kept[differs[kept]]
    rows = grid.iloc[kept].set_axis(names, axis=1)
    if header:
        warnings.append(f"{label}: the column names are in row {number}.")
    for test, end, what in ((_is_units_row, 0, "units"), (_is_total_row, -1, "totals")):
        if len(rows) > 2 and test(rows):
            warnings.append(f"{label}, row {rows.index[end]} holds {what} and is left out.")
            rows = rows.iloc[:-1] if end else rows.iloc[1:]
    return rows
