"""Attributes, and their labels in a table."""

from typing import Literal

import numpy as np

from naim_ray.data.tables.columns import UNSEEN
from naim_ray.data.tables.spellings import BOOLEANS, MISSING
from naim_ray.data.tables.table import Table
from naim_ray.data.tables.text import key
from naim_ray.errors import InputError
from naim_ray.settings import Settings

_YES_OR_NO = BOOLEANS | {"1": 1.0, "+1": 1.0, "0": 0.0, "-1": 0.0}


class Attribute(Settings):
    name: str
    kind: Literal["binary", "numeric"]
    levels: tuple[str, ...] = ()
    """The values that stand for absent and present. It is empty if they are ordinary words for no and yes."""

    def read(self, table: Table) -> np.ndarray:
        """Return each row's label: 0 or 1 for a binary attribute, and NaN where it is missing."""
        cells = table.cells(self.name)
        if self.kind == "numeric":
            return cells.numbers()
        if self.levels:
            values = cells.indices(self.levels, UNSEEN)
            cells.refuse(values == UNSEEN, f'but it must be "{self.levels[0]}" or "{self.levels[1]}".')
            return values
        return cells.booleans(_YES_OR_NO)


def describe_attribute(table: Table, name: str) -> Attribute:
    cells = table.cells(name)
    kind = cells.kind()
    levels = tuple(level for level in cells.levels() if kind == "categorical" or key(level) not in MISSING)
    if kind == "boolean" or (len(levels) == 2 and {_YES_OR_NO.get(key(each)) for each in levels} == {0, 1}):
        attribute = Attribute(name=cells.name, kind="binary")
    elif len(levels) == 2 and kind == "categorical":
        attribute = Attribute(name=cells.name, kind="binary", levels=levels)
    elif kind == "numeric" or len(levels) < 2:
        attribute = Attribute(name=cells.name, kind="numeric")
    else:
        raise InputError(
            f'{table.label}: the attribute "{cells.name}" has {len(levels):,} categories, but must be binary '
            "or numeric. Give each category a true/false column of its own."
        )
    if len(levels) < 2:
        raise InputError(f'{table.label}: the attribute "{cells.name}" has the same value in every row.')
    return attribute


def read_labels(table: Table, names: tuple[str, ...] | None) -> tuple[list[Attribute], np.ndarray]:
    """Return the named attributes, and their labels [rows, attributes]."""
    if not names:
        raise InputError("Name the attributes' columns, with --attributes or the setting audit.attributes.")
    attributes = [describe_attribute(table, name) for name in dict.fromkeys(map(table.find, names))]
    return attributes, np.column_stack([attribute.read(table) for attribute in attributes])
