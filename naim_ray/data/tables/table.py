"""A table in memory, which knows where it came from so that messages can name the file and the row."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from naim_ray.data.config import DataConfig
from naim_ray.data.streamed import StreamedCodes
from naim_ray.data.tables.cells import Cells
from naim_ray.data.tables.frames import with_text_names
from naim_ray.data.tables.text import find_name, key, match_name
from naim_ray.io import storage


class Warnings(list[str]):
    """The warnings about how a table was read. A table and its subsets share one such list."""

    _read = 0
    _topics: frozenset[str] = frozenset()

    def once(self, topic: str, warning: str) -> None:
        """Add a warning, unless one on this topic has been added before."""
        if topic not in self._topics:
            self._topics |= {topic}
            self.append(warning)

    def unread(self) -> list[str]:
        """Return the warnings that were added since the last call."""
        unread, self._read = self[self._read :], len(self)
        return unread


@dataclass
class Table:
    frame: pd.DataFrame
    """The cells as they were stored. The index is the row number that a person sees in the file."""
    config: DataConfig = field(default_factory=DataConfig)
    path: str | None = None
    label: str = "The table"
    stored_images: dict[str, list[str]] = field(default_factory=dict)
    """The Parquet parts of each column of image bytes. The bytes stay on disk; the frame holds row positions."""
    conventions: dict[str, str] = field(default_factory=dict)
    """The decimal mark and date order seen in training, which are assumed where this table proves none."""
    separator: str | None = None
    warnings: Warnings = field(default_factory=Warnings)
    stored_codes: dict[str, StreamedCodes] = field(default_factory=dict)
    """The large columns of codes, which also stay on disk."""
    _cells: dict[str, Cells] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, frame: pd.DataFrame, config: DataConfig | None = None, label: str = "The table") -> "Table":
        """Return the table of a data frame, with its rows numbered from 1."""
        numbered = with_text_names(frame).set_axis(pd.RangeIndex(1, len(frame) + 1))
        return cls(numbered, config or DataConfig(), label=label)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns.to_numpy())

    @property
    def folder(self) -> str:
        """The folder from which relative image paths start."""
        return storage.parent(self.path) if self.path else storage.absolute(".")

    def where(self, position: int) -> str:
        return f"{self.label}, row {self.frame.index[position]}"

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.names:
            alike.setdefault(key(name), []).append(name)
        return alike

    def match(self, name: str) -> str | None:
        """Return the table's own spelling of a column name, or None if it has no such column."""
        return name if name in self.frame.columns else match_name(name, self._names_by_key.get(key(name), []))

    def has(self, name: str) -> bool:
        return self.match(name) is not None

    def find(self, name: str) -> str:
        """Return the table's own spelling of a column name, and refuse an unknown name."""
        return self.match(name) or find_name(name, self.names, self.label)

    def cells(self, name: str) -> Cells:
        found = self.find(name)
        if found not in self._cells:
            settings = {"decimal": self.config.decimal, "date_order": self.config.date_order}
            verbatim = dict.fromkeys(map(self.match, self.config.verbatim), True)
            if self.config.split:
                verbatim[self.match(self.config.split)] = False
            self._cells[found] = Cells(
                self.frame[found],
                self.where,
                self.config.missing_values,
                settings,
                self._convention,
                verbatim.get(found),
            )
        return self._cells[found]

    def conventions_used(self) -> dict[str, str]:
        """Return the conventions on which all columns that were read so far agree."""
        used = [pair for cells in self._cells.values() for pair in cells.conventions_used.items()]
        return {setting: value for setting, value in used if len({v for s, v in used if s == setting}) == 1}

    def _convention(self, setting: str) -> str | None:
        """Return the convention that the table's columns prove, or else the one seen in training."""
        if setting == "point":
            return None if self.separator == ";" else "."
        blocks = {match_name(name, self.names) for name in self.config.block_columns}
        others = [name for name in self.names if name not in blocks]
        proven = {self.cells(name).proven(setting) for name in others} - {None}
        return proven.pop() if len(proven) == 1 else None if proven else self.conventions.get(setting)

    def forget_cells(self) -> None:
        """Free the parsed columns, which can take several times the frame's memory."""
        self.conventions = self.conventions | self.conventions_used()
        self._cells.clear()

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Return some rows, given by position or mask. They keep their row numbers."""
        return replace(
            self, frame=self.frame.iloc[rows], conventions=self.conventions | self.conventions_used()
        )
