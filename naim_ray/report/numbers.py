"""Numbers as a reader wants them. This imports no chart library, so workers and predictors may use it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_LONG_TAIL = 0.2  # of the rest of an axis


def number(value: float | None, digits: int = 3, sign: bool = False) -> str:
    """A figure as a reader wants it: 1,250 and 0.0312, with a true minus."""
    if value is None or not math.isfinite(value):
        return "–"
    size = abs(value)
    text = f"{size:,.0f}" if 10**digits <= size < 1e15 else f"{size:,.{digits}g}"
    return ("−" if value < 0 else "+" if sign and value > 0 else "") + text


def per_cent(value: float) -> str:
    """Of a share in per cent. One near 100 keeps the digits that tell it from 100."""
    if 0 < min(value, 100 - value) < 0.01:
        return "under 0.01 %" if value < 50 else "over 99.99 %"
    return f"{number(value, 2 if value < 10 else 3 if value < 99 else 4)} %"


def telling_digits(values: Sequence[float | None], least: int = 3) -> int:
    """The fewest digits with which different values read differently."""
    count = len(set(values))
    return next((d for d in range(least, 8) if len({number(value, d) for value in values}) == count), 8)


def input_values(values: ArrayLike, kind: str) -> list[str]:
    """A numeric or date column's values, as labels. A year has no comma."""
    given = np.asarray(values, dtype=float).round(12).tolist()
    if kind == "date":
        return [str(np.datetime64(round(days), "D")) for days in given]
    digits = telling_digits(given)
    return [number(each, digits).replace(",", "," * (max(map(abs, given)) >= 1e4)) for each in given]


def bulk(axis: Mapping[str, Any]) -> tuple[float, float]:
    """The range to show of a term or a pair's axis. A thin tail is cut where it would crush the rest."""
    first, last = (knots := axis["x"])[0], knots[-1]
    low, high = axis.get("bulk") or np.quantile(
        knots, [0.02, 0.98]
    )  # knots lie at quantiles, where values are many
    if len(knots) <= 12 or low == high:
        return span(first, last, pad=0)
    long = _LONG_TAIL * (high - low)
    return span(low if low - first > long else first, high if last - high > long else last, pad=0)


def shown_cells(axis: Mapping[str, Any]) -> tuple[np.ndarray, list[str]]:
    """Return the cells of an axis that lie outside any thin tail, and the labels of all its cells."""
    cells = np.arange(len(axis["x"]))
    if axis["kind"] == "categorical":
        return cells, axis["x"]
    knots, (start, stop) = np.array(axis["x"]), bulk(axis)
    inside = (start <= knots) & (knots <= stop)
    return cells[inside] if inside.any() else cells, input_values(knots, axis["kind"])


def span(*values: ArrayLike, pad: float = 0.05) -> tuple[float, float]:
    """An axis range that holds all the values."""
    every = np.concatenate([np.ravel(np.asarray(each, dtype=float)) for each in values])
    low, high = float(np.nanmin(every)), float(np.nanmax(every))
    margin = (high - low) * pad if high > low else max(abs(low) * 0.1, 1e-3)
    return low - margin, high + margin
