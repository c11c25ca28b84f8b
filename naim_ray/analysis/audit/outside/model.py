"""Somebody else's model as an audited system."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.row_parts import AuditRows
from naim_ray.analysis.audit.system import Scores, SystemFacts, only_photo_block
from naim_ray.data.blocks import Block
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.cells import Cells
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError
from naim_ray.io.parts import Runner
from naim_ray.scorers.calls import Asker


def _typed(cells: Cells) -> pd.Series:
    """Return a column of text as numbers, or as true and false, if it holds only those. Keep any other as it is."""
    series = cells.series
    if not isinstance(series.dtype, pd.StringDtype):
        return series
    with contextlib.suppress(InputError):
        if cells.kind() == "numeric" and cells.is_all_numbers:
            values = cells.numbers()
            is_whole = np.all(values % 1 == 0) and not series.str.contains(".", regex=False).any()
            if is_whole and np.abs(values).max() >= 2**53:  # an id that a float would round
                return series
            return pd.Series(values.astype(int) if is_whole else values, series.index)
    words = series.str.strip().str.lower()
    return words == "true" if words.isin(["true", "false"]).all() else series.mask(words == "")


def cells_for(table: Table, names: Sequence[str]) -> pd.DataFrame:
    """Return the columns that a model is given beside its photos. Those that hold pictures or lists are left out."""
    columns = [table.cells(name) for name in names if table.find(name) not in table.stored_images]
    plain = (
        each for each in columns if not each.is_nested and pd.api.types.infer_dtype(each.series) != "bytes"
    )
    return pd.DataFrame({each.name: _typed(each) for each in plain}, table.frame.index)


@dataclass(frozen=True)
class OutsideModel:
    """The `AuditedSystem` of a model that is known only by its answers."""

    id: str
    facts: SystemFacts
    ask: Asker | None = None
    """The source of its answers for any photo. None means that there is only a column of its scores."""
    cells: pd.DataFrame | None = None
    """The cells that it is given, for every row of the table."""

    def photo_blocks(self, table: Table) -> list[Block]:
        if (block := only_photo_block(table)).kind == "images":
            raise InputError(
                f'"{block.column}" lists several photos in a cell. Give each photo a row of its own.'
            )
        return [block]

    def inputs(self, table: Table, with_target: bool) -> Rows:
        weight = None
        if table.config.weight:
            weight = (cells := table.cells(table.config.weight)).numbers()
            cells.refuse(~(weight >= 0), "but a weight must be zero or more.")
        return Rows(np.empty((len(table), 0)), np.full(len(table), np.nan), weight=weight)

    def cells_of(self, table: Table) -> pd.DataFrame:
        assert self.cells is not None
        return self.cells.loc[table.frame.index]

    def _answers(self, table: Table, photos: PhotoColumn, repeat: int) -> Scores:
        assert self.ask is not None
        found = self.ask(photos.images, self.cells_of(table), repeat)
        return Scores(found.scores, pixels=found.pixels)

    def score(self, table: Table, rows: AuditRows, photos: PhotoColumn, work: str, runner: Runner) -> Scores:
        return self._answers(table, photos, 0)

    def score_again(self, table: Table, photos: PhotoColumn) -> np.ndarray:
        return self._answers(table, photos, 1).values
