"""Gaps in a model's scores by attribute: as they are, and between rows that are alike in some columns.

The scores and the attribute are both partialled out on those columns, and then regressed on each other. The intervals
come from a jackknife over blocks of groups.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from naim_ray.analysis.audit.outside.attributes import RowAttribute
from naim_ray.analysis.audit.outside.record import Difference, GapFinding
from naim_ray.analysis.audit.verdicts import by_mean
from naim_ray.analysis.traits.column_design import splines
from naim_ray.data.tables.table import Table
from naim_ray.stats.absorbing import Controls
from naim_ray.stats.intervals import LEAST_BLOCKS, Estimate, Level, jackknife_variance, judge

_MOST_SPLINES, _ROWS_A_SPLINE = 8, 25
_LEAST_LEFT = 1e-6
"""A comparison is impossible if the columns leave less than this share of an attribute's variance."""
_UNKNOWN: Difference = {"effect": None, "low": None, "high": None}


@dataclass(frozen=True)
class Adjustment:
    """The columns to adjust for: each row's level of the categories, and its values of the numbers."""

    factors: list[np.ndarray]
    numbers: list[np.ndarray]

    @classmethod
    def of(cls, table: Table, names: Sequence[str]) -> "Adjustment":
        found, categorical = cls([], []), set(map(table.find, table.config.categorical))
        for cells in map(table.cells, names):
            if cells.name in categorical or cells.kind() in ("categorical", "boolean"):
                found.factors.append(np.unique(cells.keys(), return_inverse=True)[1])
            else:
                found.numbers.append(cells.dates() if cells.kind() == "date" else cells.numbers())
        return found

    def take(self, rows: np.ndarray) -> "Adjustment":
        return Adjustment([each[rows] for each in self.factors], [each[rows] for each in self.numbers])

    def controls(self, weight: np.ndarray) -> Controls:
        count = int(np.clip(len(weight) / _ROWS_A_SPLINE / max(len(self.numbers), 1), 2, _MOST_SPLINES))
        curves = np.hstack([np.zeros((len(weight), 0)), *(splines(each, count) for each in self.numbers)])
        return Controls(weight, self.factors, curves)


def _slopes(
    x: np.ndarray, y: np.ndarray, controls: Controls, blocks: np.ndarray, lost: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slopes [1 + blocks, k] on `x` [n, k], and the projection [k, k] onto what cannot be estimated.

    `lost` [n] is what the square of a guessed label lacks of the true label's, which equals that label.
    """
    weight, width = controls.weight, x.shape[1]
    columns = np.c_[controls.residualise(x), np.ones(len(y)), controls.residualise(y)]
    parts = np.split(
        np.argsort(blocks, kind="stable"), np.cumsum(np.unique(blocks, return_counts=True)[1])[:-1]
    )
    moments = np.array([(columns[rows, :-1].T * weight[rows]) @ columns[rows] for rows in parts])
    moments[:, 0, 0] += [weight[rows] @ lost[rows] for rows in parts]
    sums = np.concatenate([moments.sum(axis=0)[None], moments.sum(axis=0) - moments])
    scale = 1 / np.sqrt(np.r_[weight @ np.square(x - weight @ x / weight.sum()), weight.sum()] + 1e-300)
    gram = sums[..., :-1] * scale * scale[:, None]
    inverse = np.linalg.pinv(gram, rtol=_LEAST_LEFT, hermitian=True)
    slopes = scale * np.einsum("bij,bj->bi", inverse, scale * sums[..., -1])
    unknown = (np.eye(width + 1) - inverse[0] @ gram[0])[:width, :width] * scale[:width]
    return slopes[:, :width], unknown


def gap_in(
    attribute: RowAttribute, scores: np.ndarray, controls: Controls, blocks: np.ndarray, level: Level
) -> Difference:
    """Return the gap in rows that all have the attribute's value and a score."""
    values, count = attribute.values, max(len(attribute.levels), 2)
    has_levels = attribute.evidence == "labels" and bool(attribute.levels)
    x = (values[:, None] == np.arange(1, count)) * 1.0 if has_levels else values[:, None]
    if (spare := len(scores) - controls.parameters() - x.shape[1]) <= 0:
        return _UNKNOWN
    lost = values * (1 - values) * (attribute.evidence == "checks")
    slopes, unknown = _slopes(x, scores, controls, blocks, lost)
    inflation = (len(scores) - 1 - x.shape[1]) / spare  # the controls have fitted some of the noise
    in_blocks = [len(np.unique(blocks[values == at] if has_levels else blocks)) for at in range(count)]
    level, to_slopes = replace(level, tests=level.tests * count * (count - 1) // 2), np.eye(count)[:, 1:]
    pairs: dict[tuple[int, int], Estimate] = {}
    for first, second in itertools.permutations(range(count), 2) if count > 2 else [(1, 0)]:
        contrast, fewest = to_slopes[first] - to_slopes[second], min(in_blocks[first], in_blocks[second])
        is_known = fewest and np.linalg.norm(unknown @ contrast) <= _LEAST_LEFT**0.5 / np.linalg.norm(
            x - x.mean(0)
        )
        variance = (
            inflation * float(jackknife_variance(slopes[1:] @ contrast)) if fewest >= LEAST_BLOCKS else np.inf
        )
        pairs[first, second] = level.interval(slopes[0] @ contrast if is_known else np.nan, variance, fewest)
    return _largest(pairs, attribute.levels)


def _largest(pairs: dict[tuple[int, int], Estimate], levels: Sequence[str]) -> Difference:
    """Return the largest difference. Its upper end is unknown if any pair has no interval."""
    if not (known := {pair: each["effect"] for pair, each in pairs.items() if each["effect"] is not None}):
        return _UNKNOWN
    lows = [each["low"] for each in pairs.values() if each["low"] is not None]
    highs = [each["high"] for each in pairs.values() if each["high"] is not None]
    largest, least = max(known, key=known.__getitem__), 0.0 if len(pairs) > 1 else -np.inf
    found: Difference = {
        "effect": known[largest],
        "low": max(*lows, least) if lows else None,
        "high": max(highs) if len(highs) == len(pairs) else None,
    }
    return found | {"between": [levels[at] for at in largest]} if levels else found


@dataclass(frozen=True)
class ScoreGaps:
    """Measures gaps in the `scores` [n], of which none is missing."""

    scores: np.ndarray
    name: str
    weight: np.ndarray
    blocks: np.ndarray
    adjustment: Adjustment | None
    level: Level

    def __call__(self, attribute: RowAttribute, threshold: float | None) -> GapFinding:
        used = ~np.isnan(attribute.values) & (self.weight > 0)

        def gap(adjustment: Adjustment) -> Difference:
            if not used.any():
                return _UNKNOWN
            controls = adjustment.take(used).controls(self.weight[used])
            return gap_in(attribute.take(used), self.scores[used], controls, self.blocks[used], self.level)

        raw, adjusted = gap(Adjustment([], [])), gap(self.adjustment) if self.adjustment else None
        judged, is_exploratory = adjusted or raw, attribute.evidence == "probes"
        verdict = judge(None if is_exploratory else judged, threshold)
        if threshold is not None and not is_exploratory and (judged["low"] or 0) > threshold:
            verdict = "fail"  # a level that is too rare to compare cannot undo a gap between others
        return {
            "judged": "gap",
            "gap": {
                **judged,
                "scale": "outcome",
                "outcome": self.name,
                "evidence": attribute.evidence,
                "rows": int(used.sum()),
            },
            "raw": raw,
            "adjusted": adjusted,
            "unit": attribute.unit,
            "threshold": threshold,
            "exploratory": is_exploratory,
            **by_mean(verdict),
        }
