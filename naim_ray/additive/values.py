"""Reads one value of a column as a user writes it, and says how a column's training rows are spread."""

import contextlib
import datetime
import math
import re
from decimal import Decimal
from typing import Any

import numpy as np

from naim_ray.additive.lookup import LookupTable
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.levels import matcher
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError

_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:[\d:.]+)?")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)")


def as_text(given: Any) -> str:
    return given.isoformat().removesuffix("T00:00:00") if isinstance(given, datetime.date) else str(given)


def number_in(text: str, what: str) -> tuple[float, bool]:
    """Return the number in `text`, and whether it is written as a per cent."""
    found = _NUMBER.fullmatch(text.strip().lower().replace("−", "-"))
    if not found or not math.isfinite(float(found[1])):
        raise InputError(f'The {what} "{text}" is no number. Write it like 1250.5, with no comma.')
    return float(found[1]), bool(found[2])


def position(text: str, column: Column) -> float:
    """Return a level, number or date that the user wrote, encoded as the column's values are."""
    if column.is_discrete:
        if (index := matcher(column.levels, column.verbatim).find([text])[0]) is not None:
            return index
        return column.levels.index(find_name(text, column.levels, f'The column "{column.name}"', "level"))
    if column.kind != "date":
        number, is_per_cent = number_in(text, "value")
        return float(Decimal(str(number)) / 100) if is_per_cent else number  # rounds like a table's "7%"
    with contextlib.suppress(ValueError):
        if _DATE.fullmatch(text):
            return float((np.datetime64(text) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    raise InputError(
        f'"{column.name}" holds dates, and "{text}" is none. Write it like 2024-03-31 or 2024-03-31T18:30.'
    )


def check_per_cent(text: str, column: Column, known: np.ndarray) -> None:
    """Refuse a value that may be meant on another scale than the column's, by a factor of 100."""
    number, is_per_cent = number_in(text, "value")
    largest = np.abs(known).max()
    if is_per_cent and not column.per_cent and largest > 1:
        raise InputError(
            f'"{column.name}" holds numbers up to {largest:g}, so "{text}" could mean {number:g} or '
            f"{number / 100:g}. Write that number, without the per cent sign."
        )
    if column.per_cent and not is_per_cent and abs(number) > max(largest, 1):
        raise InputError(
            f'"{column.name}" holds per cents, where {text} means {100 * number:g}%. Write {text}%.'
        )


def cell_shares(table: LookupTable, density: dict) -> np.ndarray:
    """Return each cell's share [cells] of the training rows. The first release stored only a number's histogram."""
    if "mass" in density:
        return np.array(density["mass"])
    counts, knots = np.array(density["counts"], float), table.axes[0].points
    if "edges" in density:
        below = np.interp((knots[1:] + knots[:-1]) / 2, density["edges"], np.r_[0, np.cumsum(counts)])
        counts = np.diff(np.r_[0, below, counts.sum()])
    return np.asarray(np.r_[counts, density["missing"], 0] / (counts.sum() + density["missing"]))
