"""Change a fitted term by hand. Rows outside an edit's range keep their predictions."""

import copy
import math
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from pydantic import field_validator, model_validator

from naim_ray.additive.lookup import MISSING, Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.values import as_text, cell_shares, check_per_cent, number_in, position
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError
from naim_ray.settings import Settings

ACTIONS = ("flatten", "shift", "smooth", "straighten", "remove")
MISSING_LEVEL = "(missing)"
_SMOOTHING = 0.1
_EDGE = 1e-11  # the width of the step at a range's end, as a share of the axis
_LARGEST_LOG = 50
_PINNED = 1e9  # the weight of a knot that a line must pass through, where the others sum to 1
_SECOND = 1 / 86_400


class Edit(Settings):
    term: str
    action: Literal["flatten", "shift", "smooth", "straighten", "remove"]
    low: str | None = None
    high: str | None = None
    """With `low`, a range of a number, a date or an ordered category. It includes both ends."""
    levels: tuple[str, ...] = ()
    """The levels of a category to change. Any column accepts `MISSING_LEVEL`."""
    amount: str | None = None
    """The size of a shift, on the link scale or as a per cent; or a smoothing width, as a share of the knots."""
    output: str | None = None
    """The class to shift."""

    @field_validator("low", "high", "amount", "output", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> str | None:
        return None if given is None else as_text(given)

    @field_validator("levels", mode="before")
    @classmethod
    def _as_texts(cls, given: Any) -> list[str]:
        return [] if given is None else [str(each) for each in ([given] if np.isscalar(given) else given)]

    @model_validator(mode="after")
    def _amount_where_needed(self) -> Self:
        if self.action == "shift" and self.amount is None:
            raise ValueError("a shift needs an amount.")
        if self.action not in ("shift", "smooth") and self.amount is not None:
            raise ValueError(f"{self.action} takes no amount.")
        if self.action != "shift" and self.output is not None:
            raise ValueError(f"{self.action} changes every class. Leave the class out.")
        if self.levels and (self.low is not None or self.high is not None):
            raise ValueError("name levels or a range, not both.")
        return self

    @property
    def is_whole(self) -> bool:
        return self.low is None and self.high is None and not self.levels

    def in_words(self) -> str:
        parts = {
            "from": self.low,
            "up to": self.high,
            "at": ", ".join(self.levels),
            "by": self.amount,
            "for": self.output,
        }
        return " ".join(
            [self.action, self.term, *(f"{word} {value}" for word, value in parts.items() if value)]
        )


def _range(edit: Edit, column: Column, known: np.ndarray) -> tuple[float, float]:
    """Return the ends of the edit's range. Refuse one that lies outside the sorted values in `known`."""
    for end in (edit.low, edit.high):
        if end is not None and column.kind == "numeric":
            check_per_cent(end, column, known)
    low = -np.inf if edit.low is None else position(edit.low, column)
    high = np.inf if edit.high is None else position(edit.high, column)
    if column.kind == "date" and edit.high and ":" not in edit.high:
        high += 1 - _SECOND  # to the end of that day
    if low > high:
        raise InputError(f"The range begins at {edit.low}, after its end at {edit.high}. Swap them.")
    if low > known[-1] or high < known[0]:
        raise InputError(
            f'That range lies beyond the curve of "{column.name}". The report shows where it runs.'
        )
    return low, high


def _shift(edit: Edit, model: AdditiveModel, classes: tuple[str, ...]) -> np.ndarray:
    """Return the shift [k] on the link scale. It moves one class's log odds, and sums to 0 over the classes."""
    amount, is_per_cent = number_in(str(edit.amount), "amount")
    if is_per_cent and (model.link_name == "identity" or amount <= -100):
        raise InputError("A shift in per cent needs a log link or odds, and must be above −100 %.")
    amount = math.log1p(amount / 100) if is_per_cent else amount
    if model.link_name != "identity" and abs(amount) > _LARGEST_LOG:
        raise InputError(
            f"The amount {edit.amount} is on the link scale, a logarithm, where it is too large. "
            "Give a per cent, such as 5%."
        )
    if model.outputs == 1:
        if edit.output is not None:
            raise InputError("This model has one output, so a shift takes no class. Leave the class out.")
        return np.array([amount])
    if edit.output is None:
        raise InputError(f"Name the class to shift: {', '.join(classes[:20])}.")
    own = np.eye(model.outputs)[classes.index(find_name(edit.output, classes, "The model", "class"))]
    return np.asarray(amount * (own - own.mean()))


def _with_range(
    table: LookupTable, mass: np.ndarray, edit: Edit, column: Column
) -> tuple[LookupTable, np.ndarray, np.ndarray]:
    """Add knots at and just outside the range's ends. Return the new table, its mass, and the cells in the range."""
    (axis,), knots = table.axes, table.axes[0].points
    low, high = _range(edit, column, knots)
    ends = np.array([low, high])
    edge = np.maximum(_EDGE * np.ptp(knots), 4 * np.abs(np.spacing(np.nan_to_num(ends, posinf=0, neginf=0))))
    ends = np.r_[ends, ends + edge * [-1, 1]]
    finer = np.union1d(knots, ends[np.isfinite(ends)])
    values = np.r_[look_up(table.values, axis.locate(finer)), table.values[MISSING:]]
    finer_mass = np.zeros(len(values))
    finer_mass[np.r_[np.searchsorted(finer, knots), MISSING, -1]] = mass
    return (
        LookupTable(table.name, (Axis(axis.source, finer),), values),
        finer_mass,
        np.flatnonzero((low <= finer) & (finer <= high)),
    )


def _line(x: np.ndarray, values: np.ndarray, weight: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return the weighted least-squares line through `values` [knots, k], evaluated at the points `at`."""
    share = weight / weight.sum()
    centred = x - (middle := share @ x)
    slope = (share * centred) @ values / (share @ centred**2 or 1)
    return np.asarray(share @ values + np.outer(at - middle, slope))


def _smoothed(x: np.ndarray, values: np.ndarray, weight: np.ndarray, edit: Edit) -> np.ndarray:
    """Return a local linear fit to `values` [knots, k], with a Gaussian kernel over the knots' ranks."""
    width, is_per_cent = number_in(edit.amount or str(_SMOOTHING), "amount")
    if not 0 < (width := width / 100 if is_per_cent else width) <= 1:
        raise InputError("The amount of smoothing is a share of the curve's length, above 0 and at most 1.")
    rank = np.linspace(0, 1, len(x))
    kernels = np.exp(-0.5 * np.square((rank - rank[:, None]) / width))
    return np.vstack([_line(x, values, weight * kernel, x[at : at + 1]) for at, kernel in enumerate(kernels)])


def _changed(
    table: LookupTable, weight: np.ndarray, cells: np.ndarray, edit: Edit, shift: np.ndarray
) -> np.ndarray:
    """Return the edited values [cells, k] of some `cells`, whose shares of the rows are `weight`."""
    values, (axis,) = table.values[cells], table.axes
    if edit.action in ("remove", "shift"):
        return values + shift if edit.action == "shift" else 0 * values
    if edit.action == "flatten":
        return np.broadcast_to(np.average(values, axis=0, weights=weight), values.shape)
    x = cells.astype(float) if axis.is_discrete else axis.points[cells]
    new = _smoothed(x, values, weight, edit) if edit.action == "smooth" else _line(x, values, weight, x)
    return _joined(x, new, values, weight, cells[[0, -1]] != [0, axis.size + MISSING - 1])


def _joined(
    x: np.ndarray, new: np.ndarray, old: np.ndarray, weight: np.ndarray, inner: np.ndarray
) -> np.ndarray:
    """Add a line to `new` [knots, k], so that it meets `old` at each end that is flagged in `inner` [2]."""
    if not inner.any():
        return new
    weight = weight / weight.sum()
    weight[np.array([0, -1])[inner]] = _PINNED
    return np.asarray(new + _line(x, old - new, weight, x))


def _cells(table: LookupTable, edit: Edit, column: Column) -> np.ndarray:
    """Return the cells that an edit changes. For a range of numbers, `_with_range` finds them instead."""
    (axis,), is_curved = table.axes, edit.action in ("smooth", "straighten")
    is_range = edit.low is not None or edit.high is not None
    if column.is_discrete and not column.ordered and (is_range or is_curved):
        raise InputError(
            f'"{column.name}" is a category with no order. Flatten, shift or remove some of its levels.'
        )
    if is_range:
        low, high = _range(edit, column, places := np.arange(len(column.levels)))
        return np.unique(axis.points[(low <= places) & (places <= high)])
    if not edit.levels:
        return np.arange(axis.size + MISSING if is_curved else axis.size)
    if is_curved:
        raise InputError(f"To {edit.action} a part of a curve, name a range, not levels.")
    named = [level for level in edit.levels if level != MISSING_LEVEL or level in column.levels]
    if named and not column.is_discrete:
        raise InputError(f'"{column.name}" has no levels but {MISSING_LEVEL}. Name a range of it instead.')
    cells = [axis.points[int(position(level, column))] for level in named]
    if len(named) < len(edit.levels):
        cells.append(axis.size + MISSING)
    return np.unique(cells)


def _edit_column(model: AdditiveModel, table: LookupTable, edit: Edit, shift: np.ndarray) -> float:
    """Edit a column's main effect in place, centre it again, and return its new variance."""
    column, density = model.columns[table.axes[0].source], model.summary["density"][table.name]
    mass, new = (
        cell_shares(table, density),
        replace(table, values=table.values.copy(), margin=None, doubt=None),
    )
    if column.is_discrete or edit.is_whole or edit.levels:
        cells = _cells(table, edit, column)
    else:
        new, mass, cells = _with_range(table, mass, edit, column)
    new.values[cells] = _changed(new, mass[cells] + 1e-12, cells, edit, shift)
    if edit.is_whole and edit.action == "flatten":
        new.values[:] = 0  # exactly, where centring would leave rounding errors
    new.values -= (mean := np.average(new.values, axis=0, weights=mass))
    model.intercept = model.intercept + mean
    model.tables = [new if each is table else each for each in model.tables]
    if not column.is_discrete:
        density["mass"] = mass.tolist()
    return _variance(model, new)


def _variance(model: AdditiveModel, table: LookupTable) -> float:
    return float(
        cell_shares(table, model.summary["density"][table.name]) @ np.square(table.values).sum(axis=1)
    )


def _total_variance(model: AdditiveModel) -> float:
    """Return the variance that importances are shares of. A fit does not record it, so infer it from the columns."""
    share = sum(model.summary["importance"][table.name] for table in model.column_tables)
    return sum(_variance(model, table) for table in model.column_tables) / share if share else 1.0


def _remove(model: AdditiveModel, names: set[str]) -> None:
    """Remove these terms in place. A removed block stays an input of the model, with an effect of 0."""
    model.tables = [table for table in model.tables if table.name not in names]
    model.text_pairs = tuple(pair for pair in model.text_pairs if pair.name not in names)
    for name in names & model.blocks.keys():
        block, density = model.blocks[name], model.summary["density"][name]
        nothing = replace(block, layers=[np.zeros((model.outputs, block.width + 1))])
        model.blocks = model.blocks | {name: nothing}
        density |= {"edges": [-0.5, 0.5], "counts": [sum(density["counts"])]}


def _largest_violation(model: AdditiveModel, name: str) -> float:
    """Return the largest step of the linear predictor against a column's monotone constraint, pairs included."""
    source = [column.name for column in model.columns].index(name)
    sign = 1 if model.config.monotone[name] == "increasing" else -1
    own = [
        (axis, np.moveaxis(table.values[..., -1], at, 0).reshape(axis.size, -1))
        for table in model.tables
        for at, axis in enumerate(table.axes)
        if (axis.block, axis.source) == (None, source)
    ]
    if model.columns[source].is_discrete:
        knots = np.arange(len(model.columns[source].levels), dtype=float)
    else:
        knots = np.unique(np.concatenate([[], *(axis.points for axis, _ in own)]))
    rises = sum(
        np.diff(sign * look_up(values, axis.locate(knots)), axis=0).min(axis=1) for axis, values in own
    )
    return -float(np.min(rises, initial=0))


def changed_terms(model: AdditiveModel, edit: Edit) -> set[str]:
    """Return the names of the edit's term and, if a whole input is removed, of that input's pairs."""
    name = find_name(edit.term, model.term_names, "The model", "term")
    if edit.is_whole and edit.action == "remove":
        return {name, *(term.name for term in model.terms if name in (each.name for each in term.inputs))}
    return {name}


def edited(model: AdditiveModel, edit: Edit, classes: tuple[str, ...] = ()) -> AdditiveModel:
    """Return an edited copy of the model, whose effects are still centred. It has no prediction intervals."""
    name = find_name(edit.term, model.term_names, "The model", "term")
    new = replace(model, summary=copy.deepcopy(model.summary), calibration=None)
    table = next((each for each in model.column_tables if each.name == name), None)
    shift = _shift(edit, model, classes) if edit.action == "shift" else np.zeros(1)
    total = model.summary.get("variance") or _total_variance(model)
    variances = {each: share * total for each, share in model.summary["importance"].items()}
    changed = changed_terms(model, edit)
    if edit.is_whole and edit.action == "shift":  # effects are centred, so only the intercept moves
        new.intercept, changed = model.intercept + shift, set()
    elif table is not None and not (edit.is_whole and edit.action == "remove"):
        variances[name] = _edit_column(new, table, edit, shift)
    elif edit.is_whole and edit.action in ("remove", "flatten"):
        _remove(new, changed)
        variances |= dict.fromkeys(changed, 0.0)
    else:
        raise InputError(
            f'"{name}" is not one column\'s effect, so it can only be flattened, shifted or removed, as a whole.'
        )
    new = replace(new)  # a fresh copy drops the cached properties
    for column, direction in model.config.monotone.items():
        if _largest_violation(new, column) > _largest_violation(model, column) + 1e-9:
            raise InputError(f'"{column}" is constrained to be {direction}, and this edit would break that.')
    summary, total = new.summary, sum(variances[each] for each in new.term_names)
    summary["importance"] = {each: variances[each] / (total or 1) for each in new.term_names}
    summary["statistics"] = {n: own for n, own in summary.get("statistics", {}).items() if n not in changed}
    summary["variance"], summary["validation"] = total, None
    return new
