"""The variables that a user names, as the regressors and the fixed effects of a regression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.rows import Rows
from naim_ray.analysis.traits.column_design import splines
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.encoding import encode_cells
from naim_ray.data.tables.schema import describe
from naim_ray.data.tables.table import Table
from naim_ray.errors import InputError

MOST_EFFECTS = 30
_PLAIN_SHARE = 0.1
"""Controls that also enter unshrunk may use this share of the rows, or of the clusters within which they are equal."""
_ROWS_A_LEVEL_OF_ODDS = 8
_LINE, _CURVE = 2, 7


@dataclass(frozen=True)
class Variable:
    column: Column
    values: np.ndarray
    """[n]: as `Column` describes them."""
    unit: str | None = None
    """What a step of 1 means, if that is not one unit of a column."""
    width: int = _LINE
    """The number of splines that stand for a number, where it is a control."""

    @classmethod
    def of(cls, table: Table, name: str, is_category: bool = False) -> "Variable":
        cells, config = table.cells(name), table.config
        kind = "numeric" if cells.name in map(table.find, config.numeric) else None
        if is_category or cells.name in map(table.find, (*config.categorical, *config.verbatim)):
            kind = "categorical"
        return cls(column := describe(cells, kind), encode_cells(cells, column))

    @property
    def name(self) -> str:
        return self.column.name

    def take(self, rows: np.ndarray) -> "Variable":
        return replace(self, values=self.values[rows])

    @property
    def factor(self) -> np.ndarray:
        """Each row's level [n], numbered from 0."""
        return np.asarray(np.unique(self.values, return_inverse=True)[1])

    def regressors(self) -> dict[str, tuple[np.ndarray, str]]:
        """Return each regressor's values and unit. A category's levels are compared with its first."""
        column, present = self.column, np.unique(self.values)
        if len(present) < 2:
            raise InputError(
                f'"{self.name}" has the same value in every usable row, so it has no effect to estimate.'
            )
        if not column.is_discrete:
            unit = (
                "one day later"
                if column.kind == "date"
                else f"one {(column.unit or 'unit').removesuffix('s')} more"
            )
            is_flag = set(present) == {0, 1}
            return {self.name: (self.values, self.unit or ("1 rather than 0" if is_flag else unit))}
        first, *others = (column.levels[int(each)] for each in present)
        if len(others) > MOST_EFFECTS:
            raise InputError(
                f'"{self.name}" has {len(present):,} levels. Name it with --fixed, or merge some of them.'
            )
        return {
            self.name if len(others) == 1 else f"{self.name}={level}": (
                (self.values == each) * 1.0,
                f"{level} rather than {first}",
            )
            for level, each in zip(others, present[1:], strict=True)
        }


def informative(family: Family, y: np.ndarray, fixed: Sequence[Variable]) -> np.ndarray:
    """Return a mask of the rows that say anything, given their fixed effects.

    A level's only row does not. Nor does a level whose effect would be infinite, such as one whose counts are all 0.
    """
    ends = [0, y.max()] if family.is_classifier else [0] if family.has_zeros else []
    keep, before, factors = np.ones(len(y), bool), -1, [each.factor for each in fixed]
    while before != (before := int(keep.sum())):
        for levels in factors:
            keep &= (np.bincount(levels, keep) > 1)[levels]
            for end in ends:
                keep &= (np.bincount(levels, keep & (y != end)) > 0)[levels]
    return keep


def refuse_small_levels(family: Family, fixed: Sequence[Variable]) -> None:
    """Log odds beside fixed effects of T rows each come out too large, by a share of about 1 / T."""
    for each in fixed if family.is_classifier else ():
        if (size := len(each.values) / (each.factor.max() + 1)) < _ROWS_A_LEVEL_OF_ODDS:
            raise InputError(
                f'The levels of "{each.name}" have {size:.1f} rows on average, and with fewer than '
                f"{_ROWS_A_LEVEL_OF_ODDS} their fixed effects inflate log odds. Write the outcome as numbers and use "
                "--family gaussian, which estimates differences in its mean."
            )


def with_curves(variables: Sequence[Variable]) -> list[Variable]:
    """Return the variables, and each number again as a curve. A fitted curve is level in its tails, but this is not."""
    numbers = (each for each in variables if not each.column.is_discrete and each.factor.max() > 1)
    return [*variables, *(replace(each, width=_CURVE) for each in numbers)]


def affordable(
    family: Family, rows: Rows, clusters: np.ndarray | None, candidates: Sequence[Variable]
) -> list[Variable]:
    """Return as many of the candidates as the rows can afford as unshrunk controls, the cheapest first."""
    share = (1 - np.bincount(rows.y.astype(int)).max() / len(rows)) / 2 if family.is_classifier else 1

    def cost(each: Variable) -> float:
        is_of_clusters = (
            clusters is not None
            and len(np.unique(np.c_[clusters, each.factor], axis=0)) <= clusters.max() + 1
        )
        units = clusters.max() + 1 if is_of_clusters and clusters is not None else len(rows)
        return float((each.factor.max() if each.column.is_discrete else each.width - 1) / (share * units))

    costs = np.array([cost(each) for each in candidates])
    order = np.argsort(costs, kind="stable")
    return [candidates[at] for at in order[np.cumsum(costs[order]) <= _PLAIN_SHARE]]


def as_controls(variables: Sequence[Variable], rows: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the categories as factors, and the numbers as lines or curves [rows, m] with a flag where missing."""
    lines = (splines(each.values, each.width) for each in variables if not each.column.is_discrete)
    return [each.factor for each in variables if each.column.is_discrete], np.hstack(
        [np.zeros((rows, 0)), *lines]
    )
