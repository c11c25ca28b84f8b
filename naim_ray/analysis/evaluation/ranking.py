"""How well probabilities tell one class from the others: the ROC curve, its area, and answers at a threshold."""

from typing import TypedDict

import numpy as np
from scipy.special import expit, logit

from naim_ray.analysis.evaluation.outcomes import Measured, Outcomes, measured
from naim_ray.stats.ranking import RocCurve

_CURVE_POINTS = 60
_SENSITIVITIES = (0.8, 0.9, 0.95)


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


def answers(rows: Outcomes, is_class: np.ndarray, predicted: np.ndarray) -> Answers:
    return {
        "sensitivity": rows.take(is_class).share(predicted[is_class]),
        "specificity": rows.take(~is_class).share(~predicted[~is_class]),
        "precision": rows.take(predicted).share(is_class[predicted]),
    }


def thinned(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the indices of some evenly spaced points of a rising curve from (0, 0) to (1, 1)."""
    return np.unique(np.searchsorted(x + y, np.linspace(0, 2, _CURVE_POINTS)).clip(max=len(x) - 1))


class Ranking:
    """The ranking of rows by their probability of a class. Both that class and some other must occur."""

    def __init__(self, rows: Outcomes, is_class: np.ndarray, probability: np.ndarray) -> None:
        self._rows, self._is_class, self._probability = rows, is_class, probability
        self._curve = curve = RocCurve(is_class, probability, rows.weight)
        self._thresholds = curve.thresholds
        self._true_positives, self._false_positives = curve.true_positive_rate, curve.false_positive_rate

    def auc(self) -> Measured:
        """Return the AUC, with an interval from DeLong's placements, summed by group, on the logit scale."""
        rows, is_class = self._rows, self._is_class
        area, placement = self._curve.area, self._curve.placements()
        totals = np.where(is_class, rows.weight @ is_class, rows.weight @ ~is_class)
        if min(is_class.sum(), (~is_class).sum()) < 3 or not 1e-9 < area < 1 - 1e-9:
            return measured(area)
        half_width = rows.half_width(rows.weight / totals * (placement - area)) / (area * (1 - area))
        return measured(area, *expit(logit(area) + np.array([-half_width, half_width])))

    def roc(self) -> Roc:
        x, y = np.r_[0, self._false_positives], np.r_[0, self._true_positives]
        kept = thinned(x, y)
        return {
            "x": x[kept].tolist(),
            "y": y[kept].tolist(),
            "thresholds": np.r_[1, self._thresholds][kept].tolist(),
        }

    def choices(self, threshold: float) -> list[AtThreshold]:
        """Return the scores at the threshold in force, and at some others that a user might prefer."""
        rules = {
            "in force": threshold,
            "best balance": self._thresholds[np.argmax(self._true_positives - self._false_positives)],
        }
        for share in _SENSITIVITIES:
            rules[f"finds {100 * share:.0f} %"] = self._thresholds[
                np.searchsorted(self._true_positives, share - 1e-9)
            ]
        return [
            {
                "rule": rule,
                "threshold": float(at),
                **answers(self._rows, self._is_class, self._probability >= at),
            }
            for rule, at in rules.items()
        ]
