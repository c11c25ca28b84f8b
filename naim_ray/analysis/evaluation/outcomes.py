"""Rows' outcomes beside their predictions, and means over them with 95 % intervals that respect their groups."""

from dataclasses import dataclass
from functools import cached_property
from typing import NotRequired, TypedDict

import numpy as np
from scipy.special import ndtri, stdtrit

from naim_ray.additive.rows import Rows

FEWEST_GROUPS = 5
_UPPER = 0.975


class Measured(TypedDict):
    """A figure with its interval, or without one where the groups are too few."""

    value: float | None
    low: float | None
    high: float | None
    count: NotRequired[int]
    of: NotRequired[int]
    """For a share, the denominator: it is `count` out of this many rows."""


def measured(value: float | None, low: float | None = None, high: float | None = None) -> Measured:
    value, low, high = (
        float(each) if each is not None and np.isfinite(each) else None for each in (value, low, high)
    )
    if value is None or low is None or high is None:
        low = high = None
    return {"value": value, "low": low, "high": high}


@dataclass(frozen=True)
class Outcomes:
    y: np.ndarray
    eta: np.ndarray
    weight: np.ndarray
    group: np.ndarray
    offset: np.ndarray
    covered: np.ndarray | None = None
    """Whether each outcome lies in its prediction interval."""

    @classmethod
    def of(cls, rows: Rows, eta: np.ndarray, covered: np.ndarray | None = None) -> "Outcomes":
        count = len(rows)
        weight = np.ones(count) if rows.weight is None else rows.weight
        group = np.arange(count) if rows.group is None else rows.group
        offset = np.zeros(count) if rows.offset is None else rows.offset
        return cls(rows.y, eta, weight, group, offset, covered)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray) -> "Outcomes":
        parts = (self.y, self.eta, self.weight, self.group, self.offset)
        y, eta, weight, group, offset = (each[rows] for each in parts)
        return Outcomes(y, eta, weight, group, offset, None if self.covered is None else self.covered[rows])

    @cached_property
    def _groups(self) -> np.ndarray:
        return np.asarray(np.unique(self.group, return_inverse=True)[1])

    @property
    def groups(self) -> int:
        return int(self._groups.max(initial=-1)) + 1

    def _variance(self, influence: np.ndarray) -> float:
        """Return the cluster-robust variance of an estimate whose error is the sum of the rows' `influence` [n]."""
        return float(
            np.square(np.bincount(self._groups, influence)).sum() * self.groups / max(self.groups - 1, 1)
        )

    def half_width(self, influence: np.ndarray) -> float:
        """Return the half-width of the 95 % interval of an estimate with this `influence` [n]."""
        if self.groups < FEWEST_GROUPS:
            return np.nan
        return float(stdtrit(self.groups - 1, _UPPER) * self._variance(influence) ** 0.5)

    def mean(self, values: np.ndarray) -> Measured:
        """Return the weighted mean. For values that are never negative, the interval is made on the log scale."""
        share = self.weight / self.weight.sum()
        mean = float(share @ values)
        half_width = self.half_width(share * (values - mean))
        if mean > 0 and values.min() >= 0:
            return measured(mean, *(mean * np.exp(np.array([-half_width, half_width]) / mean)))
        return measured(mean, mean - half_width, mean + half_width)

    def share(self, hits: np.ndarray) -> Measured:
        """Return the weighted share of `hits`, with Wilson's interval at the effective sample size."""
        if not len(self):
            return measured(None) | {"count": 0, "of": 0}
        weight = self.weight / self.weight.sum()
        share = float(np.clip(weight @ hits, 0, 1))
        variance, z = self._variance(weight * (hits - share)), ndtri(_UPPER)
        by_group = 1 / np.square(np.bincount(self._groups, weight)).sum()
        has_variance = self.groups >= FEWEST_GROUPS and variance > 1e-20
        rows = min(share * (1 - share) / variance, 1 / (weight @ weight)) if has_variance else by_group
        rows = max(rows, by_group)
        middle = share + z**2 / (2 * rows)
        half_width = z * np.sqrt(share * (1 - share) / rows + z**2 / (2 * rows) ** 2)
        low, high = np.clip(np.array([middle - half_width, middle + half_width]) / (1 + z**2 / rows), 0, 1)
        return measured(share, low, high) | {"count": int(hits.sum()), "of": len(self)}
