"""Means, rates and ratios of rates in the cells of a table whose rows come in groups."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from naim_ray.stats.intervals import LEAST_BLOCKS, Estimate


@dataclass(frozen=True)
class CellMeans:
    """Each array has an entry for each cell, which is NaN for a cell without rows."""

    means: np.ndarray
    variances: np.ndarray
    """The means' cluster-robust variances."""
    groups: np.ndarray
    sizes: np.ndarray
    """Kish's effective numbers of rows."""

    @classmethod
    def of(
        cls, values: np.ndarray, cells: np.ndarray, count: int, group: np.ndarray, weight: np.ndarray
    ) -> "CellMeans":
        """Average the `values` [n] in each of `count` cells, without the rows of value NaN or of cell −1."""
        used = ~np.isnan(values) & (cells >= 0) & (weight > 0)
        values, cells, group, weight = values[used], cells[used], group[used], weight[used]
        totals = np.bincount(cells, weight, count)
        totals = np.where(totals > 0, totals, np.nan)
        means = np.bincount(cells, weight * values, count) / totals
        units, unit_of = np.unique(group * count + cells, return_inverse=True)
        squares = np.square(np.bincount(unit_of, weight * (values - means[cells])))
        groups = np.bincount(units % count, minlength=count)
        variances = (
            np.bincount(units % count, squares, count) / totals**2 * groups / np.maximum(groups - 1, 1)
        )
        return cls(
            means, variances, groups, totals**2 / np.maximum(np.bincount(cells, weight**2, count), 1e-300)
        )

    def of_numbers(self, risk: float) -> np.ndarray:
        """Return Student's intervals [2, cells], each of which misses with the probability `risk`."""
        quantiles = np.where(
            self.groups >= LEAST_BLOCKS, stdtrit(np.maximum(self.groups - 1, 1), 1 - risk / 2), np.nan
        )
        return np.asarray(self.means + np.array([[-1], [1]]) * quantiles * np.sqrt(self.variances))

    def of_rates(self, risk: float) -> np.ndarray:
        """Return Wilson's intervals [2, cells], with the sample size reduced by the groups' design effect."""
        rate, z = self.means.clip(0, 1), ndtri(1 - risk / 2)
        spread = rate * (1 - rate)
        size = np.minimum(
            self.sizes, np.where(self.variances > 1e-20, spread / (self.variances + 1e-300), self.groups)
        )
        size = np.maximum(size, 1)
        half_width = z * np.sqrt(spread / size + (z / size / 2) ** 2)
        return np.asarray(
            ((rate + z**2 / size / 2 + np.array([[-1], [1]]) * half_width) / (1 + z**2 / size)).clip(0, 1)
        )

    def ratio_bounds(self, risk: float) -> np.ndarray:
        """Return intervals [2, cells, cells] for each rate over each other one, by Donner and Zou's MOVER."""
        low, high = self.of_rates(risk)

        def lower(
            top: np.ndarray, top_low: np.ndarray, bottom: np.ndarray, bottom_high: np.ndarray
        ) -> np.ndarray:
            above, below, product = (
                top_low * (2 * top - top_low),
                bottom_high * (2 * bottom - bottom_high),
                top * bottom,
            )
            return np.asarray(above / (product + np.sqrt(np.maximum(product**2 - above * below, 0)) + 1e-300))

        least = lower(self.means[:, None], low[:, None], self.means, high)
        return np.array([least, 1 / np.maximum(least.T, 1e-300)])


def estimate(value: float, low: float, high: float) -> Estimate:
    """Return the numbers as an estimate, with None for what is unknown."""
    known = [float(each) if np.isfinite(each) else None for each in (value, low, high)]
    return {"effect": known[0], "low": known[1], "high": known[2]}
