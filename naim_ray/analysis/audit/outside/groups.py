"""A model's selection rates, impact ratios, error rates and calibration in groups, and in their intersections."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from naim_ray.analysis.audit.outside.outcomes import Judged
from naim_ray.analysis.audit.outside.record import Cell, Grouping, Impact
from naim_ray.analysis.audit.verdicts import by_mean
from naim_ray.analysis.evaluation.subgroups import Subgroups
from naim_ray.stats.intervals import Estimate, Verdict
from naim_ray.stats.rates import CellMeans, estimate

SMALL_ROWS, SMALL_SHARE = 30, 0.02
"""A group is small if it has fewer rows than `SMALL_ROWS`, or less than this share of all rows and ten times that."""
MOST_CELLS, _MOST_CROSSED, _RANGES = 400, 3, 5
AND = " & "


def groupings(columns: Mapping[str, Subgroups]) -> Iterator[tuple[list[str], Subgroups]]:
    """Yield each column's groups, then the intersections that occur of every two and of every three columns."""
    for count in range(1, _MOST_CROSSED + 1):
        for names in map(list, itertools.combinations(columns, count)):
            members = np.column_stack([columns[name][0] for name in names])
            known, cells = (members >= 0).all(axis=1), np.full(len(members), -1)
            present, cells[known] = np.unique(members[known], axis=0, return_inverse=True)
            labels = [
                AND.join(columns[n][1][at] for n, at in zip(names, each, strict=True)) for each in present
            ]
            yield names, (cells, labels)


def _by_row(judged: Judged) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Return the values [n] whose means are the figures: first those of numbers, and then those of rates."""
    numbers, rates = {"mean_score": judged.scores}, {}
    if judged.decisions is not None:
        rates["selection_rate"] = judged.decisions
    if judged.truth is None:
        return numbers, rates
    y = judged.truth.values
    (rates if judged.truth.positive else numbers)["mean_outcome"] = y
    if judged.is_comparable:
        numbers |= {"calibration_gap": judged.scores - y, "mean_absolute_error": np.abs(judged.scores - y)}
    if (predicted := judged.predicted) is not None:
        rates |= {
            "error_rate": np.abs(predicted - y),
            "true_positive_rate": np.where(y == 1, predicted, np.nan),
            "false_positive_rate": np.where(y == 0, predicted, np.nan),
            "precision": np.where(predicted == 1, y, np.nan),
        }
    return numbers, rates


def _ratios(rates: CellMeans, large: np.ndarray, risk: float) -> np.ndarray:
    """Return each cell's rate over the highest of the `large` cells', and that ratio's interval: [3, cells].

    Which cell is highest is uncertain too. The ratio is the least over all of them, and so are the interval's ends.
    """
    low = np.where(np.eye(len(large), dtype=bool), 1, rates.ratio_bounds(risk)[0])[:, large].min(axis=1)
    high = rates.ratio_bounds(risk / max(large.sum() - 1, 1))[1]
    high = np.where(np.eye(len(large), dtype=bool), 1, high)[:, large].min(axis=1)
    return np.array([rates.means / rates.means[large].max(), low, high])


@dataclass(frozen=True)
class GroupFigures:
    judged: Judged
    group: np.ndarray
    """[n]: each row's group of related rows, numbered from 0."""
    weight: np.ndarray
    confidence: float
    tests: int
    """The number of verdicts that share the confidence."""
    least_ratio: float | None

    def _calibration(self, inside: np.ndarray) -> list[list[float]]:
        assert self.judged.truth is not None
        scores, y = self.judged.scores, self.judged.truth.values
        ranges = np.searchsorted(np.quantile(scores, np.arange(1, _RANGES) / _RANGES), scores)
        parts = (inside & (ranges == at) & ~np.isnan(y) & (self.weight > 0) for at in range(_RANGES))
        return [
            [
                *np.average([scores[rows], y[rows]], axis=1, weights=self.weight[rows]).tolist(),
                int(rows.sum()),
            ]
            for rows in parts
            if rows.any()
        ]

    def _impact(self, rates: CellMeans, large: np.ndarray, judged: np.ndarray, names: list[str]) -> Impact:
        """A pass needs every judged cell's ratio to be high enough, so only a fail is corrected for their number."""
        risk = (1 - self.confidence) / self.tests
        ratios, lows, _ = _ratios(rates, large, risk)[:, judged]
        high = _ratios(rates, large, risk / judged.sum())[2, judged].min()
        verdict: Verdict | None = None
        if (least := self.least_ratio) is not None:
            verdict = "fail" if high < least else "pass" if lows.min() >= least else "inconclusive"
        labels = np.array(names)
        return {
            **estimate(ratios.min(), lows.min(), high),
            "groups": int(judged.sum()),
            "lowest": str(labels[judged][ratios.argmin()]),
            "highest": str(labels[large][rates.means[large].argmax()]),
            "threshold": least,
            **by_mean(verdict),
        }

    def __call__(self, columns: list[str], groups: Subgroups) -> Grouping:
        (members, names), risk, (numbers, rates) = groups, 1 - self.confidence, _by_row(self.judged)
        rows = np.bincount(members[members >= 0], minlength=len(names))
        is_minor = rows < min(SMALL_SHARE * rows.sum(), 10 * SMALL_ROWS)
        small = is_minor | (rows < SMALL_ROWS)
        means = {
            n: CellMeans.of(v, members, len(names), self.group, self.weight)
            for n, v in (numbers | rates).items()
        }
        figures = {
            name: np.vstack([each.means, each.of_rates(risk) if name in rates else each.of_numbers(risk)])
            for name, each in means.items()
        }
        known = {name: each.means[~np.isnan(each.means)] for name, each in means.items()}
        differences = {name: float(np.ptp(each)) for name, each in known.items() if len(each)}
        if odds := [
            differences[n] for n in ("true_positive_rate", "false_positive_rate") if n in differences
        ]:
            differences["equalized_odds"] = max(odds)
        found: Grouping = {
            "columns": columns,
            "cells": [],
            "unknown": int((members < 0).sum()),
            "differences": differences,
        }
        if (selected := means.get("selection_rate")) and known["selection_rate"].any():
            found["selection_ratio"] = float(known["selection_rate"].min() / known["selection_rate"].max())
            large = ~small & ~np.isnan(selected.means)
            judged = ~is_minor & ~np.isnan(selected.means)
            if judged.sum() > 1 and selected.means[large].any():
                figures["impact_ratio"] = _ratios(selected, large, risk)
                found["impact"] = self._impact(selected, large, judged, names)
        for at, name in enumerate(names):
            own: dict[str, Estimate] = {figure: estimate(*each[:, at]) for figure, each in figures.items()}
            cell: Cell = {"name": name, "rows": int(rows[at]), "small": bool(small[at]), "figures": own}
            if self.judged.is_comparable and len(columns) == 1:
                cell["calibration"] = self._calibration(members == at)
            found["cells"].append(cell)
        return found
