"""The drift of the outcome after the last training date, which widens the intervals of a model split by time."""

from dataclasses import dataclass

import numpy as np

from naim_ray.additive.lookup import LookupTable, look_up

_PERIODS, _POINTS = 12, 32
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Drift:
    """A random walk with a trend, on the link scale. Only intervals use it: predictions stay flat after `last`."""

    name: str
    source: int
    last: float
    period: float
    trend: float
    """The mean change over one period."""
    variance: float
    """The variance of the change over one period."""

    @classmethod
    def of(cls, table: LookupTable) -> "Drift":
        """Estimate the drift from a date's effect. Medians ignore a single step, which is not expected to recur."""
        axis = table.axes[0]
        first, last = axis.points[[0, -1]].tolist()
        curve = look_up(table.values, axis.locate(np.linspace(first, last, _PERIODS * _POINTS)))
        changes = np.diff(curve.reshape(_PERIODS, _POINTS).mean(axis=1))
        trend = float(np.median(changes))
        deviation = _MAD_TO_DEVIATION * float(np.median(np.abs(changes - trend)))
        # In a random walk, the change between period means has 2/3 of the variance of the change over a period.
        return cls(table.name, axis.source, last, (last - first) / _PERIODS, trend, 1.5 * deviation**2)

    def at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's expected change and its variance. Both stop growing after the length of the history."""
        periods = np.clip(np.nan_to_num((x[:, self.source] - self.last) / self.period), 0, _PERIODS)
        return self.trend * periods, self.variance * periods * (1 + periods / _PERIODS)
