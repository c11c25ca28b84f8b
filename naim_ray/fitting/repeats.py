"""Rows that stand for one observation several times, by a whole-number weight or as copies.

Copies would pass for independent evidence, and would land on both sides of the validation split. They are merged
into one weighted row. But in a table of a few categories and a coarse target, separate observations are equal
by chance, and those must stay separate.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from naim_ray.additive.inputs import Matrix
from naim_ray.additive.rows import Rows
from naim_ray.data.streamed import StreamedCodes
from naim_ray.data.tables.columns import Column

_MOST_REPEATS = 1_000
_CONTINUOUS = 30  # distinct values, above which a numeric column is a measurement and no set of levels
_BEYOND_CHANCE = 20.0  # a count this many times above or below what chance gives is not put down to it
_CODE_DIGITS = 4  # the entries of a code that tell it from another


def _digits(rows: Rows, most: int | None = None) -> list[np.ndarray]:
    """Arrays [n] that tell the rows' codes apart: their entries, or one sum of a sparse or streamed code."""

    def of(codes: Matrix) -> Iterable[np.ndarray]:
        if isinstance(codes, StreamedCodes):
            return [codes.marks]
        return (
            codes.T[:most]
            if isinstance(codes, np.ndarray)
            else [codes @ np.sin(np.arange(1, codes.shape[1] + 1))]
        )

    return [digit for codes in rows.codes.values() for digit in of(codes)]


def write_out_repeats(rows: Rows) -> Rows:
    """Small data in one canonical form: sorted, with whole-number weights written out as repeated rows."""
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    if weight.sum() > _MOST_REPEATS or (weight % 1).any():
        return rows
    rows = replace(rows, weight=None).take(np.repeat(np.arange(len(rows)), weight.astype(int)))
    keys = [rows.x, rows.y, rows.offset, rows.group, *_digits(rows, _CODE_DIGITS)]
    return rows.take(np.lexsort(np.column_stack([key for key in keys if key is not None]).T))


def _labels(fields: Iterable[np.ndarray], count: int) -> np.ndarray:
    """[n]: equal for the rows that agree in every field, numbered by first appearance."""
    labels = np.zeros(count, dtype=np.intp)
    for values in fields:
        if labels.max(initial=0) + 1 < count:
            own = pd.factorize(values, use_na_sentinel=False)[0]
            labels = pd.factorize(labels * count + own)[0]
    return labels


def _ties(labels: np.ndarray) -> float:
    """The number of pairs of rows with equal labels."""
    sizes = np.bincount(labels).astype(np.float64)
    return float(sizes @ (sizes - 1) / 2)


def copy_labels(columns: Sequence[Column], rows: Rows) -> np.ndarray:
    """[n], equal for copies of one row. Where chance explains the equal rows, each has its own label."""
    count = len(rows)
    inputs = [*rows.x.T, *_digits(rows)]
    inputs += [] if rows.offset is None else [rows.offset]
    by_inputs = _labels(inputs, count)
    labels = _labels([by_inputs, rows.y], count)
    if not (equal := _ties(labels)):
        return labels
    pairs, same_inputs = count * (count - 1) / 2, _ties(by_inputs)
    differing = same_inputs - equal
    target_ties = (_ties(_labels([rows.y], count)) - equal) / max(pairs - same_inputs, 1)
    if differing > equal:  # the inputs repeat freely, so only the target can give copies away
        copied = equal > _BEYOND_CHANCE * same_inputs * target_ties and same_inputs < pairs
    else:  # separate observations would often differ in the target, or else have inputs that repeat freely
        by_chance = pairs
        for index, values in enumerate(inputs[: len(columns) + _CODE_DIGITS]):
            own, is_number = _labels([values], count), index >= len(columns) or not columns[index].is_discrete
            by_chance *= 0 if is_number and own.max() >= _CONTINUOUS else _ties(own) / pairs
        copied = (
            _BEYOND_CHANCE * differing <= same_inputs * (1 - target_ties)
            and same_inputs > _BEYOND_CHANCE * by_chance
        )
    return labels if copied else np.arange(count)


def merge_copies(columns: Sequence[Column], rows: Rows) -> Rows:
    """One row, with their summed weight, for the copies within each group."""
    labels = copy_labels(columns, rows)
    if rows.group is not None:
        labels = _labels([labels, rows.group], len(rows))
    first = np.unique(labels, return_index=True)[1]
    if len(first) == len(rows):
        return rows
    return replace(rows.take(first), weight=np.bincount(labels, rows.weight).astype(np.float64))


def without_equal_weights(rows: Rows) -> Rows:
    """Weights are relative, so equal ones say nothing."""
    return replace(rows, weight=None) if rows.weight is not None and np.ptp(rows.weight) == 0 else rows
