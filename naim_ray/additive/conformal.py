"""Prediction intervals: quantiles of held-out residuals, each divided by the noise that was expected of its row.

This is split conformal prediction with a locally weighted score (Lei, G'Sell, Rinaldo, Tibshirani and Wasserman,
2018). Every group weighs the same in the quantiles, and their finite-sample correction counts groups.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.families import Family
from naim_ray.additive.lookup import LookupTable, look_up
from naim_ray.additive.rows import Rows
from naim_ray.errors import InputError

_MOST_SCORES = 4000
_ROOT_SCALE = ("poisson", "tweedie")  # their outcomes may be 0, which has no logarithm
_BINS, _LEAST_IN_A_BIN = 20, 30


def residuals(family: Family, y: np.ndarray, link: np.ndarray) -> np.ndarray:
    """[n], on a scale where the family's noise is about even: that of the link, or the square root."""
    if family.name in _ROOT_SCALE:
        return np.asarray(np.sqrt(y) - np.sqrt(family.response(link)[:, 0]))
    return np.asarray((np.log(y) if family.link_name == "log" else y) - link[:, 0])


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"An interval's level lies between 0 and 1, such as 0.8, but it is {level:g}.")


def _zero_shares(link: np.ndarray, y: np.ndarray) -> np.ndarray:
    """[2, bins]: the mean link in bins of equally many rows, and the share of their outcomes that are 0."""
    bins = np.array_split(np.argsort(link), np.clip(len(y) // _LEAST_IN_A_BIN, 1, _BINS))
    return np.array([(link[rows].mean(), np.mean(y[rows] == 0)) for rows in bins]).T


def _group_weights(rows: Rows) -> tuple[np.ndarray, int]:
    """Each row's weight in the quantiles, and Kish's effective number of groups.

    Where any rows share a group, every group weighs the same. Otherwise the rows keep their own weights.
    """
    weight = np.ones(len(rows)) if rows.weight is None else rows.weight
    if rows.group is not None and (group := np.unique(rows.group, return_inverse=True)[1]).max() + 1 < len(
        rows
    ):
        totals = np.bincount(group, weight)
        return weight / np.maximum(totals, 1e-300)[group], int(np.count_nonzero(totals))
    return weight, round(weight.sum() ** 2 / (weight @ weight))


@dataclass(frozen=True)
class Calibration:
    noise: list[LookupTable]
    """Their sum is the logarithm of the expected size of a residual. They read the columns, and last the link."""
    scores: np.ndarray
    """Rising."""
    shares: np.ndarray
    """The share of the groups at or below each score."""
    groups: int
    zeros: np.ndarray | None = None
    """[2, bins]: links, and how often the outcome is 0 there. For the families whose outcomes may be 0."""
    whole: bool = False
    """Whether the outcomes are counts."""

    def spread(self, x: np.ndarray, link: np.ndarray) -> np.ndarray:
        inputs, total = [*np.asarray(x, dtype=np.float64).T, link[:, 0]], np.zeros(len(link))
        for table in self.noise:
            total += look_up(table.values, table.axes[0].locate(inputs[table.axes[0].source]))[:, 0]
        return np.exp(total)

    def on_rows(self, family: Family, rows: Rows, link: np.ndarray) -> "Calibration":
        """With the scores of these rows, which the fit behind `link` did not see."""
        weight, groups = _group_weights(rows)
        scores = residuals(family, rows.y, link) / self.spread(rows.x, link)
        order = np.argsort(scores)
        order = order[weight[order] > 0]
        kept = np.unique(np.linspace(0, len(order) - 1, _MOST_SCORES).round().astype(int))
        return replace(
            self,
            scores=scores[order][kept],
            shares=(np.cumsum(weight[order]) / weight.sum())[kept],
            groups=groups,
            zeros=_zero_shares(link[:, 0], rows.y) if family.name in _ROOT_SCALE else None,
            whole=family.name == "poisson" and not (rows.y % 1).any(),
        )

    @property
    def highest_level(self) -> float:
        return (self.groups - 1) / (self.groups + 1) + 1e-9

    def _quantiles(self, level: float) -> np.ndarray:
        check_level(level)
        share = (1 + level) / 2 * (self.groups + 1) / self.groups
        if level > self.highest_level:
            raise InputError(
                f"An interval at the level {level:g} needs {math.ceil((1 + level) / (1 - level) - 1e-9):,} held-out "
                f"groups, and this model has {self.groups:,}. Choose a lower level, or train on more rows."
            )
        places = [
            np.searchsorted(self.shares, 1 - share + 1e-9, "right"),
            np.searchsorted(self.shares, share - 1e-9),
        ]
        return np.asarray(self.scores[np.clip(places, 0, len(self.scores) - 1)])

    def interval(self, family: Family, x: np.ndarray, link: np.ndarray, level: float) -> np.ndarray:
        """[n, 2] on the target's scale."""
        reach = self.spread(x, link)[:, None] * self._quantiles(level)
        if family.name not in _ROOT_SCALE:
            return family.response(link + reach)
        ends = np.square(np.maximum(np.sqrt(family.response(link)) + reach, 0))
        if self.zeros is not None:  # where zeros fill the lower tail, its quantile is 0
            ends[np.interp(link[:, 0], *self.zeros) > (1 - level) / 2, 0] = 0
        if self.whole:  # the counts within it, or where there is none, the two around it
            ends = np.sort(np.c_[np.ceil(ends[:, 0]), np.floor(ends[:, 1])], axis=1)
        return np.asarray(ends)
