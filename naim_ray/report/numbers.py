"""Formatting numbers for readers. This imports no chart library, so workers and predictors may use it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

_LONG_TAIL = 0.2  # a tail is cut if it is longer than this share of the rest of its axis


def number(value: float | None, digits: int = 3, sign: bool = False) -> str:
    """Format a number to `digits` significant digits, such as 1,250 or 0.0312, with a true minus sign."""
    if value is None or not math.isfinite(value):
        return "–"
    size = abs(value)
    text = f"{size:,.0f}" if 10**digits <= size < 1e15 else f"{size:,.{digits}g}"
    return ("−" if value < 0 else "+" if sign and value > 0 else "") + text


def per_cent(value: float) -> str:
    """Format a value that is already in per cent. One near 100 keeps the digits that tell it from 100."""
    if 0 < min(value, 100 - value) < 0.01:
        return "under 0.01 %" if value < 50 else "over 99.99 %"
    return f"{number(value, 2 if value < 10 else 3 if value < 99 else 4)} %"


def telling_digits(values: Sequence[float | None], least: int = 3) -> int:
    """Return the fewest digits with which different values read differently."""
    count = len(set(values))
    return next((d for d in range(least, 8) if len({number(value, d) for value in values}) == count), 8)


def input_values(values: ArrayLike, kind: str) -> list[str]:
    """Format a numeric or date column's values as labels. Values below 10,000 get no comma, as they may be years."""
    given = np.asarray(values, dtype=float).round(12).tolist()
    if kind == "date":
        return [str(np.datetime64(round(days), "D")) for days in given]
    digits = telling_digits(given)
    labels = [number(each, digits) for each in given]
    return labels if max(map(abs, given), default=0) >= 1e4 else [each.replace(",", "") for each in labels]


def bulk(axis: Mapping[str, Any]) -> tuple[float, float]:
    """Return the range to show of a term's or a pair's axis. A thin tail is cut if it would squeeze the rest."""
    first, last = (knots := axis["x"])[0], knots[-1]
    # Where a column has many values, its knots lie at its quantiles.
    low, high = axis.get("bulk") or np.quantile(knots, [0.02, 0.98])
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
    """Return an axis range that holds all the values."""
    every = np.concatenate([np.ravel(np.asarray(each, dtype=float)) for each in values])
    low, high = float(np.nanmin(every)), float(np.nanmax(every))
    margin = (high - low) * pad if high > low else max(abs(low) * 0.1, 1e-3)
    return low - margin, high + margin


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
