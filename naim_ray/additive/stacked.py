"""Look up many columns' main effects at once. For a few rows, this is much faster than a loop over the tables."""

from collections.abc import Sequence

import numpy as np

from naim_ray.additive.lookup import MISSING, VOID, LookupTable

FEW_ROWS = 8


class StackedTables:
    """Several main effects in flat arrays. The results equal those of `Axis.locate` and `look_up` exactly."""

    def __init__(self, tables: Sequence[LookupTable]) -> None:
        axes = [table.axes[0] for table in tables]
        self._columns = np.array([axis.source for axis in axes])
        self._is_discrete = np.array([axis.is_discrete for axis in axes])
        self._counts = np.array([len(axis.points) for axis in axes])
        self._sizes = np.array([axis.size for axis in axes])
        self._first_point, self._first_cell = (np.cumsum(each) - each for each in (self._counts, self._sizes))
        self._points = np.concatenate([*(axis.points for axis in axes), [0.0]])
        self._values = np.concatenate([*(table.values for table in tables), tables[0].values[:1]])

    def _point(self, index: np.ndarray) -> np.ndarray:
        return np.asarray(
            self._points[self._first_point + np.clip(index, 0, np.maximum(self._counts - 1, 0))]
        )

    def _position(self, values: np.ndarray) -> np.ndarray:
        """Return the fractional index of each of `values` [n, tables] among its knots, by one joint bisection."""
        values = np.clip(values, self._point(np.array(0)), self._point(self._counts))
        low, high = np.zeros(values.shape, np.intp), np.broadcast_to(self._counts, values.shape)
        for _ in range(int(self._counts[~self._is_discrete].max(initial=0)).bit_length()):
            is_above = self._point(middle := (low + high) // 2) <= values
            low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
        knot, following = self._point(low), self._point(low + 1)
        return np.asarray(1 / np.where(following > knot, following - knot, 1) * (values - knot) + low)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the effects [n, tables, k] for the rows `x` [n, p]."""
        missing, values = np.isnan(x[:, self._columns]), np.nan_to_num(x[:, self._columns])
        known = (values >= 0) & (values < self._counts)
        level = np.where(known, self._point(np.where(known, values, 0).astype(np.intp)), self._sizes + VOID)
        position = np.where(self._is_discrete, level, self._position(values))
        position = np.where(missing, self._sizes + MISSING, position)
        cell = position.astype(np.intp)
        low, high = self._values[self._first_cell + cell], self._values[self._first_cell + cell + 1]
        return np.asarray(low + (position - cell)[..., None] * (high - low))
