"""How the outcome goes on beyond the last training date, for the prediction intervals of a split by time."""

from dataclasses import dataclass

import numpy as np

from naim_ray.additive.lookup import LookupTable, look_up

_PERIODS, _POINTS = 12, 32
_MAD_TO_DEVIATION = 1.4826


@dataclass(frozen=True)
class Drift:
    """A random walk with a trend, on the link scale. The prediction itself stays flat beyond that date."""

    name: str
    source: int
    last: float
    period: float
    trend: float
    """The mean change over one period."""
    variance: float
    """Of that change."""

    @classmethod
    def of(cls, table: LookupTable) -> "Drift":
        """Learn it from the date's effect. Medians leave out a single step, which is not expected to recur."""
        axis = table.axes[0]
        first, last = axis.points[[0, -1]].tolist()
        curve = look_up(table.values, axis.locate(np.linspace(first, last, _PERIODS * _POINTS)))
        changes = np.diff(curve.reshape(_PERIODS, _POINTS).mean(axis=1))
        trend = float(np.median(changes))
        deviation = _MAD_TO_DEVIATION * float(np.median(np.abs(changes - trend)))
        # The means of a random walk's periods differ by two thirds of the variance of their ends.
        return cls(table.name, axis.source, last, (last - first) / _PERIODS, trend, 1.5 * deviation**2)

    def at(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's expected change and its variance. Both stop growing after the length of the history."""
        periods = np.clip(np.nan_to_num((x[:, self.source] - self.last) / self.period), 0, _PERIODS)
        return self.trend * periods, self.variance * periods * (1 + periods / _PERIODS)
