"""How well probabilities tell one class from the others: the ROC curve, its area, and answers at a threshold."""

from typing import TypedDict

import numpy as np
from scipy.special import expit, logit

from naim_ray.analysis.evaluation.outcomes import Measured, Outcomes, measured
from naim_ray.stats.ranking import RocCurve

_CURVE_POINTS = 60
_FOUND = (0.8, 0.9, 0.95)


class Answers(TypedDict):
    sensitivity: Measured
    specificity: Measured
    precision: Measured


class AtThreshold(Answers):
    threshold: float
    rule: str


class Curve(TypedDict):
    x: list[float]
    y: list[float]


class Roc(Curve):
    thresholds: list[float]


def answers(rows: Outcomes, is_class: np.ndarray, said: np.ndarray) -> Answers:
    return {
        "sensitivity": rows.take(is_class).share(said[is_class]),
        "specificity": rows.take(~is_class).share(~said[~is_class]),
        "precision": rows.take(said).share(is_class[said]),
    }


def thinned(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Some points of a rising curve from (0, 0) to (1, 1), evenly along it."""
    return np.unique(np.searchsorted(x + y, np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(x) - 1))


class Ranking:
    """Of rows among which both the class and the others occur."""

    def __init__(self, rows: Outcomes, is_class: np.ndarray, probability: np.ndarray) -> None:
        self._rows, self._is_class, self._probability = rows, is_class, probability
        self._curve = curve = RocCurve(is_class, probability, rows.weight)
        self._thresholds = curve.thresholds
        self._found, self._false = curve.true_positive_rate, curve.false_positive_rate

    def auc(self) -> Measured:
        """The interval comes from each row's share of the other side that it outranks, summed by group."""
        rows, is_class = self._rows, self._is_class
        area, placement = self._curve.area, self._curve.placements()
        totals = np.where(is_class, rows.weight @ is_class, rows.weight @ ~is_class)
        if min(is_class.sum(), (~is_class).sum()) < 3 or not 1e-9 < area < 1 - 1e-9:
            return measured(area)
        reach = rows.reach(rows.weight / totals * (placement - area)) / (area * (1 - area))
        return measured(area, *expit(logit(area) + np.array([-reach, reach])))

    def roc(self) -> Roc:
        x, y = np.r_[0, self._false], np.r_[0, self._found]
        kept = thinned(x, y)
        return {
            "x": x[kept].tolist(),
            "y": y[kept].tolist(),
            "thresholds": np.r_[1, self._thresholds][kept].tolist(),
        }

    def choices(self, threshold: float) -> list[AtThreshold]:
        """The threshold in force, and some that a user might prefer."""
        rules = {
            "in force": threshold,
            "best balance": self._thresholds[np.argmax(self._found - self._false)],
        }
        for share in _FOUND:
            rules[f"finds {100 * share:.0f} %"] = self._thresholds[np.searchsorted(self._found, share - 1e-9)]
        return [
            {
                "rule": rule,
                "threshold": float(at),
                **answers(self._rows, self._is_class, self._probability >= at),
            }
            for rule, at in rules.items()
        ]
