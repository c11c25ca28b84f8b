"""Prediction intervals: quantiles of held-out residuals, each divided by the noise that was expected of its row.

This is split conformal prediction with a locally weighted score (Lei, G'Sell, Rinaldo, Tibshirani and Wasserman,
2018). Every group weighs the same in the quantiles, and their finite-sample correction counts independent rows.
A row's expected error also holds the model's own doubt about it, as with a rare or a new category.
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
_QUIET_RATIO = 4.0  # rows with this many times less noise than the others are calibrated apart
_FEWEST_QUIET, _FEWEST_NOISY = 15, 40  # groups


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


def summed(tables: Sequence[LookupTable], x: np.ndarray) -> np.ndarray:
    """Return the sum [n] of tables that each read one column of `x`."""
    total = np.zeros(len(x))
    for table in tables:
        total += look_up(table.values, table.axes[0].locate(x[:, table.axes[0].source].astype(np.float64)))[
            :, 0
        ]
    return total


def _independent_rows(scores: np.ndarray, weight: np.ndarray, rows: Rows, groups: int) -> float:
    """Return the number of independent rows that would give the scores' quantiles the same sampling variance."""
    if rows.group is None:
        return groups
    ranks = np.argsort(np.argsort(scores)) / len(scores)
    parts = weight * (ranks - np.average(ranks, weights=weight))
    by_group = np.bincount(np.unique(rows.group, return_inverse=True)[1], parts)
    design_effect = max(float(by_group @ by_group) * groups / max(groups - 1, 1) / (parts @ parts or 1), 1)
    return max(float(weight.sum() ** 2 / (weight @ weight)) / design_effect, groups)


def _quiet_below(spread: np.ndarray, rows: Rows) -> float:
    """Return the spread under which rows form a class of far less noise, such as fixed prices, or else 0."""
    logs = np.sort(np.log(spread))
    below = np.arange(1, len(logs))
    low, high = np.cumsum(logs)[:-1] / below, np.cumsum(logs[::-1])[-2::-1] / below[::-1]
    if not len(below):
        return 0.0
    cut = np.argmax(below * below[::-1] * (high - low) ** 2)  # Otsu's method
    bar = float(np.exp((low[cut] + high[cut]) / 2))
    if high[cut] - low[cut] < np.log(_QUIET_RATIO):
        return 0.0
    quiet, noisy = (_group_weights(rows.outcomes().take(side))[1] for side in (spread < bar, spread >= bar))
    return bar if quiet >= _FEWEST_QUIET and noisy >= _FEWEST_NOISY else 0.0


@dataclass(frozen=True)
class Calibration:
    noise: list[LookupTable]
    """Their sum is the logarithm of the expected size of a residual. They read the columns, and last the link."""
    scores: np.ndarray
    """Rising."""
    shares: np.ndarray
    """The share of the groups below each score, counting half of its own; all of its own in format 2."""
    groups: int
    zeros: np.ndarray | None = None
    """[2, bins]: links, and how often the outcome is 0 there. For the families whose outcomes may be 0."""
    whole: bool = False
    """Whether the outcomes are counts."""
    independent: float | None = None
    """The number of independent rows that the scores are worth. Format 2 has none, and does not interpolate."""
    centre: float = 0.0
    """The scores' median."""
    deviation: float = 1.0
    """The standard deviation of a normal distribution whose middle 80 % are as wide as the scores'."""
    doubt: Sequence[LookupTable] = ()
    """Their sum is the variance of the link's own error, where a row's level is rare, new or empty."""
    if_blank: dict[str, float] | None = None
    """By block that the training rows all had: the variance that its absence adds."""
    drift: Drift | None = None
    quiet: "Calibration | None" = None
    """The scores of the rows whose spread is under `quiet_below`."""
    quiet_below: float = 0.0

    def spread(self, x: np.ndarray, link: np.ndarray) -> np.ndarray:
        return np.exp(summed(self.noise, np.c_[x, link]))

    def without(self, columns: Collection[str]) -> "Calibration":
        """Return a copy that no longer reads these columns. It must be calibrated again with `on_rows`."""
        return replace(
            self,
            noise=[table for table in self.noise if table.name not in columns],
            doubt=[table for table in self.doubt if table.name not in columns],
            if_blank={name: each for name, each in (self.if_blank or {}).items() if name not in columns},
            drift=None if self.drift and self.drift.name in columns else self.drift,
        )

    def _expected(self, x: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the link with any drift added, and the variance of its error."""
        change, variance = self.drift.at(x) if self.drift else (np.zeros(len(x)), 0)
        return link + change[:, None], summed(self.doubt, x) + variance

    @staticmethod
    def _of_scores(plain: np.ndarray, doubt: np.ndarray, rows: Rows) -> "Calibration":
        """`plain` are the residuals over their spread, and `doubt` is on the same scale."""
        weight, groups = _group_weights(rows)

        def deviation_of(values: np.ndarray) -> float:
            ends = np.quantile(values, [0.1, 0.9], weights=weight, method="inverted_cdf")
            return max(float(np.ptp(ends)) / _NORMAL_80, 1e-100)

        centre = float(np.quantile(plain, 0.5, weights=weight, method="inverted_cdf"))
        scores, deviation = plain, deviation_of(plain)
        for _ in range(4):  # the noise's own size and the scores depend on each other
            scores = centre + (plain - centre) * deviation / np.sqrt(deviation**2 + doubt)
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
        self, family: Family, rows: Rows, link: np.ndarray, doubt: np.ndarray | None = None
    ) -> "Calibration":
        """With the scores of these rows, which the fit behind `link` did not see. `doubt` [n] is that fit's."""
        spread = self.spread(rows.x, link)
        if doubt is None:
            link, doubt = self._expected(rows.x, link)
        plain, doubt = (
            family.residuals(rows.y, link) / spread,
            family.residual_variance(doubt, link) / spread**2,
        )
        bar = _quiet_below(spread, rows)

        def of(side: np.ndarray) -> Calibration:
            return self._of_scores(plain[side], doubt[side], rows.outcomes().take(side))

        return replace(
            of(spread >= bar),
            noise=self.noise,
            doubt=self.doubt,
            if_blank=self.if_blank,
            drift=self.drift,
            quiet=of(spread < bar) if bar else None,
            quiet_below=bar,
            zeros=_zero_shares(link[:, 0], rows.y) if family.has_zeros else None,
            whole=family.is_count and not (rows.y % 1).any(),
        )

    @property
    def highest_level(self) -> float:
        return (self.groups - 1) / (self.groups + 1) + 1e-9

    def _quantiles(self, level: float) -> np.ndarray:
        check_level(level)
        if level > self.highest_level:
            raise InputError(
                f"An interval at the level {level:g} needs {math.ceil((1 + level) / (1 - level) - 1e-9):,} held-out "
                f"groups, and this model has {self.groups:,}. Choose a lower level, or train on more rows."
            )
        if self.independent is not None:  # a new score exceeds the i-th of n with the chance 1 − i / (n + 1)
            share = ((1 + level) / 2 * (self.independent + 1) - 0.5) / self.independent
            return np.asarray(np.interp([1 - share, share], self.shares, self.scores))
        share = (1 + level) / 2 * (self.groups + 1) / self.groups
        places = [
            np.searchsorted(self.shares, 1 - share + 1e-9, "right"),
            np.searchsorted(self.shares, share - 1e-9),
        ]
        return np.asarray(self.scores[np.clip(places, 0, len(self.scores) - 1)])

    def _reach(self, spread: np.ndarray, doubt: np.ndarray, level: float) -> np.ndarray:
        """Return the two ends [n, 2] of the residuals."""
        widened = np.sqrt(spread**2 + doubt / self.deviation**2)
        return np.outer(widened, self._quantiles(level) - self.centre) + (spread * self.centre)[:, None]

    def interval(
        self, family: Family, x: np.ndarray, link: np.ndarray, level: float, codes: Codes | None = None
    ) -> np.ndarray:
        """[n, 2] on the target's scale."""
        spread, (link, doubt) = self.spread(x, link), self._expected(x, link)
        for name, variance in (self.if_blank or {}).items():
            if codes and name in codes:
                doubt = doubt + variance * blank(codes[name])
        doubt = family.residual_variance(doubt, link)
        reach = self._reach(np.maximum(spread, self.quiet_below), doubt, level)
        if self.quiet and level <= self.quiet.highest_level:
            reach = np.where(
                (spread < self.quiet_below)[:, None], self.quiet._reach(spread, doubt, level), reach
            )
        ends = family.outcomes_at(link, reach)
        if self.zeros is not None:  # where zeros fill the lower tail, its quantile is 0
            ends[np.interp(link[:, 0], *self.zeros) > (1 - level) / 2, 0] = 0
        if self.whole:  # the counts within it, or where there is none, the two around it
            ends = np.sort(np.c_[np.ceil(ends[:, 0]), np.floor(ends[:, 1])], axis=1)
        return np.asarray(ends)
