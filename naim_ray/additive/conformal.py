"""Prediction intervals: quantiles of held-out residuals, each divided by the noise that was expected of its row.

This is split conformal prediction with a locally weighted score (Lei, G'Sell, Rinaldo, Tibshirani and Wasserman,
2018). Every group weighs the same in the quantiles, and their finite-sample correction counts independent rows.
A row's expected error includes the variance of its linear predictor `eta`, which is large for a rare or new level.
A "score" here is a conformity score: a residual divided by its expected size, which is called the row's "spread".
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.additive.drift import Drift
from naim_ray.additive.families import Family
from naim_ray.additive.inputs import Codes, blank
from naim_ray.additive.lookup import LookupTable, look_up
from naim_ray.additive.rows import Rows
from naim_ray.errors import InputError

_MOST_SCORES = 4000
_BINS, _LEAST_IN_A_BIN = 20, 30
_NORMAL_80 = 2.5631  # the width of a standard normal's middle 80 %
_LOW_NOISE_RATIO = 4.0  # rows with this many times less noise than the others are calibrated separately
_FEWEST_LOW_NOISE, _FEWEST_NOISY = 15, 40  # groups


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"An interval's level lies between 0 and 1, such as 0.8, but it is {level:g}.")


def _zero_shares(eta: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return [2, bins]: the mean of `eta` in bins of equally many rows, and the share of zero outcomes in each."""
    bins = np.array_split(np.argsort(eta), np.clip(len(y) // _LEAST_IN_A_BIN, 1, _BINS))
    return np.array([(eta[rows].mean(), np.mean(y[rows] == 0)) for rows in bins]).T


def _group_weights(rows: Rows) -> tuple[np.ndarray, int]:
    """Return each row's weight [n] in the quantiles, and Kish's effective number of groups.

    Where any rows share a group, every group weighs the same. Otherwise the rows keep their own weights.
    """
    weight, group = rows.weight_or_ones, rows.group_numbers()
    if group.max() + 1 < len(rows):
        totals = np.bincount(group, weight)
        return weight / np.maximum(totals, 1e-300)[group], int(np.count_nonzero(totals))
    return weight, round(weight.sum() ** 2 / (weight @ weight))


def summed(tables: Sequence[LookupTable], x: np.ndarray) -> np.ndarray:
    """Return the sum [n] of tables that each read one column of `x`."""
    total = np.zeros(len(x))
    for table in tables:
        axis = table.axes[0]
        total += look_up(table.values, axis.locate(x[:, axis.source].astype(np.float64)))[:, 0]
    return total


def _independent_rows(scores: np.ndarray, weight: np.ndarray, rows: Rows, groups: int) -> float:
    """Return the number of independent rows that would give the scores' quantiles the same sampling variance."""
    if rows.group is None:
        return groups
    ranks = np.argsort(np.argsort(scores)) / len(scores)
    parts = weight * (ranks - np.average(ranks, weights=weight))
    by_group = np.bincount(rows.group_numbers(), parts)
    design_effect = max(float(by_group @ by_group) * groups / max(groups - 1, 1) / (parts @ parts or 1), 1)
    return max(float(weight.sum() ** 2 / (weight @ weight)) / design_effect, groups)


def _low_noise_threshold(spread: np.ndarray, rows: Rows) -> float:
    """Return the spread under which rows form a class of far less noise, such as fixed prices, or else 0."""
    logs = np.sort(np.log(spread))
    below = np.arange(1, len(logs))
    low, high = np.cumsum(logs)[:-1] / below, np.cumsum(logs[::-1])[-2::-1] / below[::-1]
    if not len(below):
        return 0.0
    cut = np.argmax(below * below[::-1] * (high - low) ** 2)  # Otsu's method
    threshold = float(np.exp((low[cut] + high[cut]) / 2))
    if high[cut] - low[cut] < np.log(_LOW_NOISE_RATIO):
        return 0.0
    quiet, noisy = (
        _group_weights(rows.outcomes().take(mask))[1] for mask in (spread < threshold, spread >= threshold)
    )
    return threshold if quiet >= _FEWEST_LOW_NOISE and noisy >= _FEWEST_NOISY else 0.0


@dataclass(frozen=True)
class Calibration:
    """The conformity scores of held-out rows, and the model of the noise. The names of its fields are stored."""

    noise: list[LookupTable]
    """Tables whose sum is the logarithm of a row's spread. They read the columns, followed by `eta`."""
    scores: np.ndarray
    """The conformity scores, in increasing order."""
    shares: np.ndarray
    """The share of the groups below each score. It includes half of the score's own weight, or all in format 2."""
    groups: int
    zeros: np.ndarray | None = None
    """Values of `eta` and the share of zero outcomes at each, as [2, bins], if the family's outcomes may be 0."""
    whole: bool = False
    """Whether the outcomes are counts."""
    independent: float | None = None
    """The scores' effective sample size. Format 2 has none, and does not interpolate between scores."""
    centre: float = 0.0
    """The scores' median."""
    deviation: float = 1.0
    """The standard deviation of a normal distribution whose middle 80 % are as wide as the scores'."""
    doubt: Sequence[LookupTable] = ()
    """Tables whose sum is the variance of `eta` where a row's level is rare, new or missing."""
    if_blank: dict[str, float] | None = None
    """The variance that a missing block adds to `eta`, for each block that nearly all training rows had."""
    drift: Drift | None = None
    quiet: "Calibration | None" = None
    """A separate calibration for the low-noise rows, whose spread is under `quiet_below`."""
    quiet_below: float = 0.0

    def spread(self, x: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return the expected size [n] of each row's residual."""
        return np.exp(summed(self.noise, np.c_[x, eta]))

    def without(self, columns: Collection[str]) -> "Calibration":
        """Return a copy that does not read these columns. It must be calibrated again with `on_rows`."""
        return replace(
            self,
            noise=[table for table in self.noise if table.name not in columns],
            doubt=[table for table in self.doubt if table.name not in columns],
            if_blank={name: each for name, each in (self.if_blank or {}).items() if name not in columns},
            drift=None if self.drift and self.drift.name in columns else self.drift,
        )

    def _with_drift(self, x: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return `eta` [n, 1] with any drift added, and the variance [n] of its error."""
        change, variance = self.drift.at(x) if self.drift else (np.zeros(len(x)), 0)
        return eta + change[:, None], summed(self.doubt, x) + variance

    @staticmethod
    def _of_scores(scaled: np.ndarray, eta_variance: np.ndarray, rows: Rows) -> "Calibration":
        """Calibrate on residuals [n] and variances of `eta` [n], which are both in units of the rows' spreads."""
        weight, groups = _group_weights(rows)

        def deviation_of(values: np.ndarray) -> float:
            ends = np.quantile(values, [0.1, 0.9], weights=weight, method="inverted_cdf")
            return max(float(np.ptp(ends)) / _NORMAL_80, 1e-100)

        centre = float(np.quantile(scaled, 0.5, weights=weight, method="inverted_cdf"))
        scores, deviation = scaled, deviation_of(scaled)
        for _ in range(4):  # iterate, because the deviation and the scores depend on each other
            scores = centre + (scaled - centre) * deviation / np.sqrt(deviation**2 + eta_variance)
            deviation = deviation_of(scores)
        order = np.argsort(scores)
        order = order[weight[order] > 0]
        kept = np.unique(np.linspace(0, len(order) - 1, _MOST_SCORES).round().astype(int))
        shares = (np.cumsum(weight[order]) - weight[order] / 2) / weight.sum()
        independent = _independent_rows(scores, weight, rows, groups)
        return Calibration(
            [], scores[order][kept], shares[kept], groups, None, False, independent, centre, deviation
        )

    def on_rows(
        self, family: Family, rows: Rows, eta: np.ndarray, eta_variance: np.ndarray | None = None
    ) -> "Calibration":
        """Return a copy that is calibrated on `rows`, which the fit that predicted `eta` [n, 1] did not see.

        `eta_variance` [n] comes from that same fit. By default it is read from the tables in `doubt`.
        """
        spread = self.spread(rows.x, eta)
        if eta_variance is None:
            eta, eta_variance = self._with_drift(rows.x, eta)
        scaled = family.residuals(rows.y, eta) / spread
        eta_variance = family.residual_variance(eta_variance, eta) / spread**2
        threshold = _low_noise_threshold(spread, rows)

        def calibrated_on(mask: np.ndarray) -> Calibration:
            return self._of_scores(scaled[mask], eta_variance[mask], rows.outcomes().take(mask))

        return replace(
            calibrated_on(spread >= threshold),
            noise=self.noise,
            doubt=self.doubt,
            if_blank=self.if_blank,
            drift=self.drift,
            quiet=calibrated_on(spread < threshold) if threshold else None,
            quiet_below=threshold,
            zeros=_zero_shares(eta[:, 0], rows.y) if family.has_zeros else None,
            whole=family.is_count and not (rows.y % 1).any(),
        )

    @property
    def highest_level(self) -> float:
        """The highest level of interval that this number of groups can support."""
        return (self.groups - 1) / (self.groups + 1) + 1e-9

    def _quantiles(self, level: float) -> np.ndarray:
        check_level(level)
        if level > self.highest_level:
            raise InputError(
                f"An interval at the level {level:g} needs {math.ceil((1 + level) / (1 - level) - 1e-9):,} held-out "
                f"groups, and this model has {self.groups:,}. Choose a lower level, or train on more rows."
            )
        if self.independent is not None:  # a new score exceeds the i-th of n with probability 1 − i / (n + 1)
            share = ((1 + level) / 2 * (self.independent + 1) - 0.5) / self.independent
            return np.asarray(np.interp([1 - share, share], self.shares, self.scores))
        share = (1 + level) / 2 * (self.groups + 1) / self.groups
        places = [
            np.searchsorted(self.shares, 1 - share + 1e-9, "right"),
            np.searchsorted(self.shares, share - 1e-9),
        ]
        return np.asarray(self.scores[np.clip(places, 0, len(self.scores) - 1)])

    def _residual_bounds(self, spread: np.ndarray, eta_variance: np.ndarray, level: float) -> np.ndarray:
        """Return the lower and upper bounds [n, 2] of the residuals."""
        widened = np.sqrt(spread**2 + eta_variance / self.deviation**2)
        return np.outer(widened, self._quantiles(level) - self.centre) + (spread * self.centre)[:, None]

    def interval(
        self, family: Family, x: np.ndarray, eta: np.ndarray, level: float, codes: Codes | None = None
    ) -> np.ndarray:
        """Return the ends [n, 2] of the prediction intervals, on the target's scale."""
        spread = self.spread(x, eta)
        eta, eta_variance = self._with_drift(x, eta)
        for name, variance in (self.if_blank or {}).items():
            if codes and name in codes:
                eta_variance = eta_variance + variance * blank(codes[name])
        eta_variance = family.residual_variance(eta_variance, eta)
        bounds = self._residual_bounds(np.maximum(spread, self.quiet_below), eta_variance, level)
        if self.quiet and level <= self.quiet.highest_level:
            quiet_bounds = self.quiet._residual_bounds(spread, eta_variance, level)
            bounds = np.where((spread < self.quiet_below)[:, None], quiet_bounds, bounds)
        ends = family.outcomes_at(eta, bounds)
        if self.zeros is not None:  # where zeros fill the lower tail, its quantile is 0
            ends[np.interp(eta[:, 0], *self.zeros) > (1 - level) / 2, 0] = 0
        if self.whole:  # round inwards to whole counts, or outwards if the interval holds none
            ends = np.sort(np.c_[np.ceil(ends[:, 0]), np.floor(ends[:, 1])], axis=1)
        return np.asarray(ends)
