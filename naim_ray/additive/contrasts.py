"""How the linear predictor changes as one column goes from one value to another, and all other inputs stay."""

from dataclasses import dataclass

import numpy as np

from naim_ray.additive.lookup import MISSING, Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.values import cell_shares, check_per_cent, position
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.text import find_name, match_name
from naim_ray.errors import InputError


@dataclass(frozen=True)
class LinkContrast:
    column: Column
    ends: np.ndarray
    """[2, k]: the column's effect at either value, with its pairs averaged over the training rows."""
    margin: np.ndarray | None
    """[k]: half the width of the 95 % interval of their difference, if the effect has a band."""
    pairs: list[str]
    counted_as: list[float]
    """The two values, each moved to the end of the curve if too few rows lie as far out."""


def _weights(axis: Axis, values: np.ndarray) -> np.ndarray:
    """Return the weights [values, cells] by which a table on this axis is interpolated."""
    cell, fraction = axis.locate(values)
    weights, rows = np.zeros((len(values), axis.size)), np.arange(len(values))
    weights[rows, cell] = 1 if fraction is None else 1 - fraction
    if fraction is not None:
        weights[rows, cell + 1] += fraction
    return weights


def _shares(model: AdditiveModel, axis: Axis) -> np.ndarray:
    """Return the training rows' share [cells] in each cell of a pair's axis."""
    own = [each for each in model.column_tables if axis.block is None and each.axes[0].source == axis.source]
    if not own:  # the knots of a block's score lie at its quantiles
        return np.r_[np.ones(axis.size + MISSING), 0, 0] / (axis.size + MISSING)
    shares, fine = cell_shares(own[0], model.summary["density"][own[0].name]), own[0].axes[0]
    values = np.arange(len(fine.points)) * 1.0 if fine.is_discrete else fine.points
    cell, fraction = axis.locate(np.r_[values, np.nan])
    upper = shares[:-1] * (0 if fraction is None else fraction)
    return np.asarray(
        np.bincount(cell, shares[:-1] - upper, axis.size) + np.bincount(cell + 1, upper, axis.size)
    )


def _margin(table: LookupTable, values: np.ndarray) -> np.ndarray | None:
    """Return the half-width [k]. A model that stores only its band gets the most that this can be."""
    if table.margin is None:
        return None
    start, end = _weights(table.axes[0], values)
    if table.doubt is None:
        return np.asarray(np.abs(end - start) @ table.margin)
    shared = np.square(np.tensordot(end - start, table.doubt[:, 1:], 1)).sum(axis=0)
    return np.asarray(np.sqrt(shared + np.square(end - start) @ np.square(table.doubt[:, 0])))


def _column(model: AdditiveModel, name: str) -> int:
    names = [column.name for column in model.columns]
    is_other_term = match_name(name, model.term_names) and not match_name(name, names)
    if (
        is_other_term
        or model.columns[source := names.index(find_name(name, names, "The model", "column"))].coordinate
    ):
        raise InputError(f'A contrast needs a column with an effect of its own, and "{name}" is none.')
    return source


def contrast(model: AdditiveModel, name: str, first: str, second: str) -> LinkContrast:
    """Return the contrast between two values of a column, given as a user writes them."""
    column = model.columns[source := _column(model, name)]
    values = np.array([position(text, column) for text in (first, second)], dtype=float)
    if not (tables := model.tables_of(column.name)):
        return LinkContrast(column, np.zeros((2, model.outputs)), None, [], values.tolist())
    (axis,), density = tables[0].axes, model.summary["density"][column.name]
    for text, value in zip((first, second), values, strict=True) if "edges" in density else ():
        if column.kind == "numeric":
            check_per_cent(text, column, axis.points)
        lowest, highest = min(density["edges"][0], axis.points[0]), max(density["edges"][-1], axis.points[-1])
        if not lowest - 0.05 * (highest - lowest) <= value <= highest + 0.05 * (highest - lowest):
            ends = [
                np.datetime64(round(each), "D") if column.kind == "date" else f"{each:g}"
                for each in (lowest, highest)
            ]
            raise InputError(
                f'The model knows "{column.name}" only from {ends[0]} to {ends[1]}, and {text} lies beyond that.'
            )
    effects, pairs = look_up(tables[0].values, axis.locate(values)), []
    for table in (each for each in model.tables if len(each.axes) == 2):
        for at, own in enumerate(table.axes):
            if (own.block, own.source) == (None, source):
                averaged = np.tensordot(_shares(model, table.axes[1 - at]), table.values, (0, 1 - at))
                effects = effects + look_up(averaged, own.locate(values))
                pairs.append(table.name)
    counted = values if axis.is_discrete else values.clip(axis.points[0], axis.points[-1])
    return LinkContrast(
        column, effects, _margin(tables[0], values), list(dict.fromkeys(pairs)), counted.tolist()
    )
