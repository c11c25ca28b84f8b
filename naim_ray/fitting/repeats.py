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
_CONTINUOUS = 30  # with more distinct values than this, a numeric column counts as continuous
_IMPLAUSIBLE_RATIO = 20.0  # a count that is this many times off its expected value is not put down to chance
_CODE_ENTRIES = 4  # this many entries of a code are enough to tell it from another


def _code_keys(rows: Rows, most: int | None = None) -> list[np.ndarray]:
    """Return arrays [n] that tell the rows' codes apart: their entries, or a checksum if sparse or streamed."""

    def of(codes: Matrix) -> Iterable[np.ndarray]:
        if isinstance(codes, StreamedCodes):
            return [codes.fingerprints]
        if isinstance(codes, np.ndarray):
            return codes.T[:most]
        return [codes @ np.sin(np.arange(1, codes.shape[1] + 1))]

    return [key for codes in rows.codes.values() for key in of(codes)]


def write_out_repeats(rows: Rows) -> Rows:
    """Return a small table in a canonical form: sorted, with whole-number weights written out as repeated rows."""
    weight = rows.weight_or_ones
    if weight.sum() > _MOST_REPEATS or (weight % 1).any():
        return rows
    rows = replace(rows, weight=None).take(np.repeat(np.arange(len(rows)), weight.astype(int)))
    keys = [rows.x, rows.y, rows.offset, rows.group, *_code_keys(rows, _CODE_ENTRIES)]
    return rows.take(np.lexsort(np.column_stack([key for key in keys if key is not None]).T))


def _labels(fields: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Return labels [n] that are equal for rows that agree in every field, numbered by first appearance."""
    labels = np.zeros(count, dtype=np.intp)
    for values in fields:
        if labels.max(initial=0) + 1 < count:
            own = pd.factorize(values, use_na_sentinel=False)[0]
            labels = pd.factorize(labels * count + own)[0]
    return labels


def _ties(labels: np.ndarray) -> float:
    """Return the number of pairs of rows with equal labels."""
    sizes = np.bincount(labels).astype(np.float64)
    return float(sizes @ (sizes - 1) / 2)


def copy_labels(columns: Sequence[Column], rows: Rows) -> np.ndarray:
    """Return labels [n] that are equal for copies of one row. Rows that are equal by chance get separate labels."""
    count = len(rows)
    inputs = [*rows.x.T, *_code_keys(rows)]
    inputs += [] if rows.offset is None else [rows.offset]
    by_inputs = _labels(inputs, count)
    labels = _labels([by_inputs, rows.y], count)
    if not (equal := _ties(labels)):
        return labels
    pairs, same_inputs = count * (count - 1) / 2, _ties(by_inputs)
    differing = same_inputs - equal
    target_ties = (_ties(_labels([rows.y], count)) - equal) / max(pairs - same_inputs, 1)
    if differing > equal:  # the inputs repeat freely, so only the target can reveal copies
        copied = equal > _IMPLAUSIBLE_RATIO * same_inputs * target_ties and same_inputs < pairs
    else:  # separate observations would often differ in the target, or else have inputs that repeat freely
        by_chance = pairs
        for index, values in enumerate(inputs[: len(columns) + _CODE_ENTRIES]):
            own, is_number = _labels([values], count), index >= len(columns) or not columns[index].is_discrete
            by_chance *= 0 if is_number and own.max() >= _CONTINUOUS else _ties(own) / pairs
        copied = (
            _IMPLAUSIBLE_RATIO * differing <= same_inputs * (1 - target_ties)
            and same_inputs > _IMPLAUSIBLE_RATIO * by_chance
        )
    return labels if copied else np.arange(count)


def merge_copies(columns: Sequence[Column], rows: Rows) -> Rows:
    """Merge the copies of a row within each group into one row, which has their summed weight."""
    labels = copy_labels(columns, rows)
    if rows.group is not None:
        labels = _labels([labels, rows.group], len(rows))
    first = np.unique(labels, return_index=True)[1]
    if len(first) == len(rows):
        return rows
    return replace(rows.take(first), weight=np.bincount(labels, rows.weight).astype(np.float64))


def without_equal_weights(rows: Rows) -> Rows:
    """Drop the weights if they are all equal, since only their ratios matter."""
    return replace(rows, weight=None) if rows.weight is not None and np.ptp(rows.weight) == 0 else rows
