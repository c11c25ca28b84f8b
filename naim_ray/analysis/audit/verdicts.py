"""The rule that turns a model's response to an attribute or an edit into a verdict.

A mean can hide rises and falls that cancel. So a pass needs the mean change and the typical size of a row's change
to lie within the threshold, over all rows and in each requested subgroup.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.audit.config import Method
from naim_ray.analysis.audit.record import Cause, Judgement, ShiftChecks, Subgroup
from naim_ray.stats.intervals import (
    LEAST_BLOCKS,
    Interval,
    Level,
    Verdict,
    block_mean,
    judge,
    overall,
)

_MOST_FAR, _MOST_FAR_IF_LEARNED = 0.5, 0.75
"""The largest share of shifted codes that may lie far from the training codes, for a verdict.

A calibrated direction as it was learned joins real photos with and without the attribute. Where codes lie on a thin
curved sheet, that straight step leaves the sheet at one of its two ends and still reads the right effect.
"""
_REASONS: dict[tuple[Cause, Verdict], str] = {
    ("typical", "fail"): "The typical size of a row's change lies beyond the threshold.",
    ("typical", "inconclusive"): "The typical size of a row's change may lie beyond the threshold.",
    ("subgroups", "fail"): "The change lies beyond the threshold where {}.",
    ("subgroups", "inconclusive"): "The change may lie beyond the threshold where {}.",
    ("left_the_data", "inconclusive"): (
        "The shifted codes are unlike any training photo's, so they say little about real photos."
    ),
    ("unseen", "inconclusive"): "No change in any photo reached the model, so it was not tested.",
    ("failed", "inconclusive"): "Too many rows got no score.",
    ("not_shown", "inconclusive"): "The decoder's pictures show too little of the attribute.",
}
_MOST_NAMED = 3


@dataclass(frozen=True)
class DirectionNoise:
    """What the uncertainty of a direction does to a figure, in each cell."""

    variance: np.ndarray
    """[cells]."""
    excess: np.ndarray
    """[cells]: the figure's upward bias."""
    replicates: int

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray, is_size: bool) -> "DirectionNoise":
        """Compare the rows' `values` [1 + replicates, n] along the direction and along its resamples.

        `weights` [n, cells] are 0 outside a cell. A cell that has none of the rows gets the error of a single row.

        Noise in a direction moves rows up and down, which adds to their size: size² ≈ truth² + noise². A resample
        holds that noise twice, so truth² ≈ 2 · size² − resampled².
        """
        totals, errors = weights.sum(axis=0), values[1:] - values[0]
        shares = np.where(totals > 0, weights / np.where(totals > 0, totals, 1), weights[:, :1] / totals[0])
        of_cell, of_row = np.square(errors @ shares).mean(axis=0), np.square(errors).mean(axis=0) @ shares
        own, resampled = values[0] @ shares, np.square(values[1:] @ shares).mean(axis=0)
        excess = own - np.sqrt(np.clip(2 * own**2 - resampled, 0, own**2)) if is_size else np.zeros_like(own)
        return cls(np.where(totals > 0, of_cell, of_row), excess, len(errors))


@dataclass(frozen=True)
class Means:
    """A figure's weighted sums, by cell and block of groups. Cell 0 holds every row, and cell 1 + s subgroup s."""

    totals: np.ndarray
    """[cells, blocks]."""
    weights: np.ndarray
    """[cells, blocks]."""
    noise: DirectionNoise | None = None

    def _interval(self, cell: int, level: Level, mean: float, variance: float, blocks: int) -> Interval:
        if (noise := self.noise) is None:
            return level.interval(mean, variance, blocks)
        found = level.interval(mean, variance + noise.variance[cell], min(blocks, noise.replicates))
        return found if found["low"] is None else found | {"low": found["low"] - float(noise.excess[cell])}

    def interval(self, cell: int, level: Level) -> Interval:
        return self._interval(cell, level, *block_mean(self.totals[cell], self.weights[cell]))

    def verdict(self, cell: int, level: Level, threshold: float) -> Verdict | None:
        """Judge one cell.

        A subgroup with too few groups for an interval of its own cannot fail. It passes if its mean would lie within
        the threshold even if its rows varied as much as all rows do.
        """
        mean, variance, blocks = block_mean(self.totals[cell], self.weights[cell])
        if not 0 < blocks < LEAST_BLOCKS:
            return judge(self._interval(cell, level, mean, variance, blocks), threshold)
        _, of_all, all_blocks = block_mean(self.totals[0], self.weights[0])
        smaller = max(self.weights[0].sum() / self.weights[cell].sum(), all_blocks / blocks)
        borrowed = self._interval(cell, level, mean, of_all * smaller, all_blocks)
        return "pass" if judge(borrowed, threshold) == "pass" else "inconclusive"


@dataclass(frozen=True)
class NoisySize:
    """Bounds on the mean size of the true changes δ, from two noisy measurements d and d′ of each.

    Noise adds to a change's size, so a system that ignores an edit would seem to respond to it. But
    E[sign(d)·d′] ≤ E|δ| ≤ E|d|, and (E|δ|)² ≤ E[d·d′]. Without noise, the first two bounds are equal.
    """

    signed: Means
    plain: Means
    products: Means

    def interval(self, cell: int, level: Level) -> Interval:
        signed, plain, products = (
            each.interval(cell, level) for each in (self.signed, self.plain, self.products)
        )
        if signed["effect"] is None or products["effect"] is None or plain["effect"] is None:
            return signed
        size = min(max(signed["effect"], max(products["effect"], 0) ** 0.5), plain["effect"])
        if signed["low"] is None or plain["high"] is None or products["high"] is None:
            return signed | {"effect": size}
        high = max(min(plain["high"], max(products["high"], 0) ** 0.5), size)
        return signed | {"effect": size, "low": min(signed["low"], size), "high": high}

    def verdict(self, cell: int, level: Level, threshold: float) -> Verdict | None:
        found = self.interval(cell, level)
        if found["low"] is None:
            return self.plain.verdict(cell, level, threshold)
        return judge(found | {"low": max(found["low"], 0)}, threshold)


def _judgement(verdict: Verdict | None, cause: Cause, where: str = "") -> Judgement:
    if verdict is None or verdict == "pass":
        return {"verdict": verdict, "decided_by": None, "reason": None}
    reason = _REASONS.get((cause, verdict), "").format(where) or None
    return {"verdict": verdict, "decided_by": cause, "reason": reason}


def by_mean(verdict: Verdict | None) -> Judgement:
    """Return the judgement that rests on one average alone, such as a gap in outcomes."""
    return _judgement(verdict, "mean")


def untested(cause: Cause, threshold: float | None) -> Judgement:
    """Return the judgement of a response that says nothing about the model, whatever its size."""
    return _judgement(None if threshold is None else "inconclusive", cause)


def has_left_the_data(checks: ShiftChecks, method: Method) -> bool:
    is_as_learned = method == "calibrated" and not checks["held_traits"]
    return checks["left_the_data"]["shifted"] > (_MOST_FAR_IF_LEARNED if is_as_learned else _MOST_FAR)


@dataclass(frozen=True)
class Response:
    """How the predictions respond to one attribute or edit."""

    change: Means
    size: Means | NoisySize
    """The sums of each row's change, whatever its sign."""
    subgroups: Sequence[tuple[str, str]]
    """The column and the value of each subgroup."""
    rows: np.ndarray
    """[cells]: the number of rows."""
    level: Level
    threshold: float | None

    @property
    def mean(self) -> Interval:
        return self.change.interval(0, self.level)

    def typical(self, cell: int = 0) -> Interval:
        found = self.size.interval(cell, self.level)
        return found if found["low"] is None else found | {"low": max(found["low"], 0.0)}

    def _verdict(self, cell: int, level: Level) -> Verdict | None:
        if self.threshold is None:
            return None
        return overall(each.verdict(cell, level, self.threshold) for each in (self.change, self.size))

    def _subgroup_verdict(self, cell: int) -> Verdict | None:
        """Judge a subgroup. Any one of them can fail the audit, so a fail is corrected for their number."""
        verdict = self._verdict(cell, self.level)
        if verdict != "fail":
            return verdict
        return self._verdict(cell, replace(self.level, tests=self.level.tests * len(self.subgroups)))

    def by_subgroup(self) -> list[Subgroup]:
        return [
            {
                "column": column,
                "value": value,
                "rows": int(self.rows[cell]),
                **self.change.interval(cell, self.level),
                "typical": self.typical(cell),
                "verdict": self._subgroup_verdict(cell),
            }
            for cell, (column, value) in enumerate(self.subgroups, 1)
        ]

    def judgement(self) -> Judgement:
        """Return the worst verdict. If several figures reach it, the simplest is named as the cause."""
        of_mean, of_typical = judge(self.mean, self.threshold), judge(self.typical(), self.threshold)
        subgroups = self.by_subgroup()
        verdict = overall([of_mean, of_typical, *(each["verdict"] for each in subgroups)])
        named = [f"{each['column']} is {each['value']}" for each in subgroups if each["verdict"] == verdict]
        if verdict == of_mean:
            return by_mean(verdict)
        if verdict == of_typical and (verdict != "fail" or len(named) in (0, len(subgroups))):
            return _judgement(verdict, "typical")
        where = " and where ".join(named[:_MOST_NAMED])
        if len(named) > _MOST_NAMED:
            where += f", and in {len(named) - _MOST_NAMED} more of the subgroups"
        return _judgement(verdict, "subgroups", where)
