"""Intervals from a jackknife over blocks of groups, and the verdicts that follow from them.

Groups are hashed into a fixed number of blocks. Sums by block have a fixed size and add up across
parts, and leaving out one block at a time respects the groups.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypedDict

import numpy as np
from scipy.special import ndtri, stdtrit

BLOCKS = 128
LEAST_BLOCKS = 5
_POWER = 0.8
Verdict = Literal["pass", "fail", "inconclusive"]


class Estimate(TypedDict):
    effect: float | None
    low: float | None
    high: float | None


class Interval(Estimate):
    standard_error: float | None
    detectable: float | None


def jackknife_variance(left_out: np.ndarray) -> np.ndarray:
    """Return the jackknife's variance, from the estimates [blocks, …] that each leave out one block."""
    return np.asarray((len(left_out) - 1) * left_out.var(axis=0))


def block_mean(totals: np.ndarray, weights: np.ndarray) -> tuple[float, float, int]:
    """Return a weighted mean from its sums by block, its variance, and the number of blocks with any weight."""
    used = weights > 0
    totals, weights = totals[used], weights[used]
    if len(weights) < LEAST_BLOCKS:
        return float(totals.sum() / weights.sum()) if len(weights) else np.nan, np.inf, len(weights)
    left_out = (totals.sum() - totals) / (weights.sum() - weights)
    return float(totals.sum() / weights.sum()), float(jackknife_variance(left_out)), len(weights)


@dataclass(frozen=True)
class Level:
    """The simultaneous level `confidence` of as many intervals as there are `tests`, by Bonferroni's correction."""

    confidence: float
    tests: int

    def half_width(self, blocks: int) -> float:
        """Return the half-width of an interval, in standard errors."""
        return float(stdtrit(blocks - 1, 1 - (1 - self.confidence) / (2 * self.tests)))

    def interval(self, value: float, variance: float, blocks: int) -> Interval:
        """Return an estimate's interval. Its `detectable` is the smallest true effect that has 80 % power."""
        if not np.isfinite(variance) or not np.isfinite(value):
            effect = float(value) if np.isfinite(value) else None
            return {"effect": effect, "low": None, "high": None, "standard_error": None, "detectable": None}
        error = float(np.sqrt(variance))
        half_width = self.half_width(blocks)
        return {
            "effect": float(value),
            "low": float(value - half_width * error),
            "high": float(value + half_width * error),
            "standard_error": error,
            "detectable": (half_width + float(ndtri(_POWER))) * error,
        }


def judge(interval: Estimate | None, threshold: float | None) -> Verdict | None:
    """Return "pass" if the interval lies within ±`threshold`, "fail" if wholly outside, and else "inconclusive"."""
    if threshold is None:
        return None
    if not interval or interval["low"] is None or interval["high"] is None:
        return "inconclusive"
    if interval["low"] > threshold or interval["high"] < -threshold:
        return "fail"
    return "pass" if -threshold <= interval["low"] and interval["high"] <= threshold else "inconclusive"


def overall(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """Return the worst of the verdicts."""
    given = set(verdicts)
    worst_first: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")
    return next((verdict for verdict in worst_first if verdict in given), None)
