"""Change a fitted term by hand. Rows outside an edit's range keep their predictions."""

import copy
import math
import re
from dataclasses import replace
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.lookup import MISSING, Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.text import find_name
from naim_ray.errors import InputError
from naim_ray.settings import Settings

ACTIONS = ("flatten", "shift", "smooth", "straighten", "remove")
_SMOOTHING = 0.1
_EDGE = 1e-9  # of the axis: the width of the step at a range's end
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(%?)")


class Edit(Settings):
    term: str
    action: Literal["flatten", "shift", "smooth", "straighten", "remove"]
    low: str | None = None
    high: str | None = None
    """A range of a numeric or date column, with both ends in it."""
    levels: tuple[str, ...] = ()
    amount: str | None = None
    """A shift, on the link scale or as a per cent; or the kernel's width, as a share of the knots."""
    output: str | None = None
    """The class to shift."""

    @model_validator(mode="after")
    def _amount_where_needed(self) -> Self:
        if self.action == "shift" and self.amount is None:
            raise ValueError("a shift needs an amount.")
        if self.action not in ("shift", "smooth") and self.amount is not None:
            raise ValueError(f"{self.action} takes no amount.")
        if self.action != "shift" and self.output is not None:
            raise ValueError(f"{self.action} changes every class. Leave the class out.")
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


def _number(text: str, what: str) -> tuple[float, bool]:
    """With whether it is a per cent."""
    if not (found := _NUMBER.fullmatch(text.strip().lower().replace("−", "-"))) or not math.isfinite(
        float(found[1])
    ):
        raise InputError(f'The {what} "{text}" is no number. Write it like 1250.5, with no comma.')
    return float(found[1]), bool(found[2])


def _position(text: str | None, column: Column, otherwise: float) -> float:
    if text is None:
        return otherwise
    if column.kind != "date":
        return _number(text, "range's end")[0]
    try:
        if re.match(r"\d{4}-\d\d-\d\d", text):
            return float((np.datetime64(text) - np.datetime64(0, "D")) / np.timedelta64(1, "D"))
    except ValueError:
        pass
    raise InputError(f'"{column.name}" holds dates, and "{text}" is none. Write it like 2024-03-31.')


def _shift(edit: Edit, model: AdditiveModel, classes: tuple[str, ...]) -> np.ndarray:
    """[k]. One class's log odds move by the amount, and the effects still sum to 0 over the classes."""
    amount, is_per_cent = _number(str(edit.amount), "amount")
    if is_per_cent and (model.link_name == "identity" or amount <= -100):
        raise InputError("A shift in per cent needs a log link or odds, and must be above −100 %.")
    amount = math.log1p(amount / 100) if is_per_cent else amount
    if model.outputs == 1:
        return np.array([amount])
    if edit.output is None:
        raise InputError(f"Name the class to shift: {', '.join(classes[:20])}.")
    own = np.eye(model.outputs)[classes.index(find_name(edit.output, classes, "The model", "class"))]
    return np.asarray(amount * (own - own.mean()))


def _mass(table: LookupTable, density: dict) -> np.ndarray:
    """[cells]: the training rows' shares. The first release kept only a histogram of a number."""
    if "mass" in density:
        return np.array(density["mass"])
    counts, knots = np.array(density["counts"], float), table.axes[0].points
    if "edges" in density:
        below = np.interp((knots[1:] + knots[:-1]) / 2, density["edges"], np.r_[0, np.cumsum(counts)])
        counts = np.diff(np.r_[0, below, counts.sum()])
    return np.asarray(np.r_[counts, density["missing"], 0] / (counts.sum() + density["missing"]))


def _with_range(
    table: LookupTable, mass: np.ndarray, edit: Edit, column: Column
) -> tuple[LookupTable, np.ndarray, np.ndarray]:
    """The same curve with knots at the range's ends and just outside them, its mass, and the cells in the range."""
    (axis,), knots = table.axes, table.axes[0].points
    low, high = _position(edit.low, column, -np.inf), _position(edit.high, column, np.inf)
    if low > high or low > knots[-1] or high < knots[0]:
        raise InputError(
            f'That range holds none of the values of "{column.name}" that the model was fitted on.'
        )
    edge = max(_EDGE * np.ptp(knots), 4 * np.spacing(np.abs(knots).max()))
    ends = np.array([low - edge, low, high, high + edge])
    finer = np.union1d(knots, ends[np.isfinite(ends)])
    values = np.r_[look_up(table.values, axis.locate(finer)), table.values[MISSING:]]
    spread = np.zeros(len(values))
    spread[np.r_[np.searchsorted(finer, knots), MISSING, -1]] = mass
    return (
        LookupTable(table.name, (Axis(axis.source, finer),), values),
        spread,
        np.flatnonzero((low <= finer) & (finer <= high)),
    )


def _line(x: np.ndarray, values: np.ndarray, weight: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The weighted least-squares line through `values` [knots, k]."""
    share = weight / weight.sum()
    centred = x - (middle := share @ x)
    slope = (share * centred) @ values / (share @ centred**2 or 1)
    return np.asarray(share @ values + np.outer(at - middle, slope))


def _smoothed(x: np.ndarray, values: np.ndarray, weight: np.ndarray, edit: Edit) -> np.ndarray:
    """A local linear fit, with a Gaussian kernel over the knots' ranks."""
    width, is_per_cent = _number(edit.amount or str(_SMOOTHING), "amount")
    if not 0 < (width := width / 100 if is_per_cent else width) <= 1:
        raise InputError("The amount of smoothing is a share of the curve's length, above 0 and at most 1.")
    rank = np.linspace(0, 1, len(x))
    kernels = np.exp(-0.5 * np.square((rank - rank[:, None]) / width))
    return np.vstack([_line(x, values, weight * kernel, x[at : at + 1]) for at, kernel in enumerate(kernels)])


def _changed(
    table: LookupTable, weight: np.ndarray, cells: np.ndarray, edit: Edit, shift: np.ndarray
) -> np.ndarray:
    """The new values of some `cells`, whose mass is `weight`."""
    values, (axis,) = table.values[cells], table.axes
    if edit.action in ("remove", "shift"):
        return values + shift if edit.action == "shift" else 0 * values
    if edit.action == "flatten":
        return np.broadcast_to(np.average(values, axis=0, weights=weight), values.shape)
    x = axis.points[cells].astype(float)
    if edit.action == "smooth":
        return _smoothed(x, values, weight, edit)
    # Within a curve the line joins the range's ends, so that it makes no step.
    is_inner = cells[0] > 0 and cells[-1] < len(axis.points) - 1
    return _line(x, values, np.isin(cells, cells[[0, -1]]) * 1.0 if is_inner else weight, x)


def _edit_column(model: AdditiveModel, table: LookupTable, edit: Edit, classes: tuple[str, ...]) -> None:
    column, density = model.columns[table.axes[0].source], model.summary["density"][table.name]
    mass, new = _mass(table, density), replace(table, values=table.values.copy(), margin=None)
    before, is_curved = mass @ np.square(table.values).sum(axis=1), edit.action in ("smooth", "straighten")
    if column.is_discrete and (edit.low or edit.high or (is_curved and not column.ordered)):
        raise InputError(
            f'"{column.name}" is a category with no order. Flatten, shift or remove some of its levels.'
        )
    if edit.levels and not column.is_discrete:
        raise InputError(f'"{column.name}" has no levels. Name a range of it instead.')
    cells = np.arange(len(mass) + MISSING * is_curved)
    if edit.levels:
        named = (
            find_name(level, column.levels, f'The column "{column.name}"', "level") for level in edit.levels
        )
        cells = np.unique(table.axes[0].points[[column.levels.index(level) for level in named]])
    elif not edit.is_whole:
        new, mass, cells = _with_range(table, mass, edit, column)
    shift = _shift(edit, model, classes) if edit.action == "shift" else np.zeros(1)
    new.values[cells] = _changed(new, mass[cells] + 1e-12, cells, edit, shift)
    if way := model.config.monotone.get(column.name):
        rises = np.diff(new.values[:MISSING, -1]) * (1 if way == "increasing" else -1)
        if rises.min(initial=0) < -1e-9:
            raise InputError(f'"{column.name}" is constrained to be {way}, and this edit would break that.')
    new.values -= (mean := mass @ new.values)
    model.intercept = model.intercept + mean
    model.tables = [new if each is table else each for each in model.tables]
    density["mass"] = mass.tolist()
    after = mass @ np.square(new.values).sum(axis=1)
    model.summary["importance"][table.name] *= float(after / before) if before else 0.0


def _remove(model: AdditiveModel, name: str) -> None:
    """A block goes with its pairs. It stays an input, whose effect is 0."""
    model.tables = [table for table in model.tables if name not in (table.name, table.block)]
    model.text_pairs = tuple(pair for pair in model.text_pairs if name not in (pair.name, pair.block))
    if block := model.blocks.get(name):
        nothing = BlockTerm(
            [np.zeros((model.outputs, block.width + 1))], np.zeros((0, block.width + 1)), block.kind
        )
        model.blocks = model.blocks | {name: nothing}
        density, model.summary["importance"][name] = model.summary["density"][name], 0.0
        density |= {"edges": [-0.5, 0.5], "counts": [sum(density["counts"])]}


def edited(model: AdditiveModel, edit: Edit, classes: tuple[str, ...] = ()) -> AdditiveModel:
    """A changed copy, whose effects still average zero over the training rows. It has no prediction intervals."""
    name = find_name(edit.term, model.term_names, "The model", "term")
    new = replace(model, summary=copy.deepcopy(model.summary), calibration=None)
    table = next((each for each in model.column_tables if each.name == name), None)
    if edit.is_whole and edit.action in ("remove", "flatten"):
        _remove(new, name)
    elif table is None:
        raise InputError(f'"{name}" is not one column\'s effect, so it can only be removed, as a whole.')
    else:
        _edit_column(new, table, edit, classes)
    new = replace(new)  # without what was cached of the old terms
    summary, names = new.summary, new.term_names
    total = sum(summary["importance"][each] for each in names) or 1
    summary["importance"] = {each: summary["importance"][each] / total for each in names}
    summary["statistics"] = {each: own for each, own in summary.get("statistics", {}).items() if each != name}
    summary["validation"] = None
    return new
