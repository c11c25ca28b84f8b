"""The families whose outcome is a class. It is given as the class's index."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from naim_ray.additive.families.base import Family
from naim_ray.errors import InputError
from naim_ray.stats.links import LOGIT, SOFTMAX, sigmoid
from naim_ray.stats.newton import LossDerivatives
from naim_ray.stats.ranking import RocCurve

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig

MAX_CLASSES = 100


class Classes(Family):
    metric, boosting_loss, is_log_likelihood = "log_loss", "log_loss", True

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, classes, parameters)
        self.classes = max(classes, 2)

    def out_of_range(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        rule = f"a {self.name} target must be a class from 0 to {self.classes - 1}"
        return ~np.isin(y, np.arange(self.classes)), rule

    def check_variation(self, y: np.ndarray, weight: np.ndarray) -> None:
        if self.outcome == "two classes" and self.classes > 2:
            raise InputError(
                f"The target has {self.classes} classes. Use the multiclass family, not {self.name}."
            )
        if self.classes > MAX_CLASSES:
            raise InputError(
                f"The target has {self.classes:,} classes, and the limit is {MAX_CLASSES}. "
                "Merge rare classes, or choose a numeric family."
            )
        if len(np.unique(y[weight > 0])) < 2:
            raise InputError("The rows hold only one class of the target. A classifier needs two or more.")

    def strata(self, y: np.ndarray) -> np.ndarray:
        return y

    def is_event(self, y: np.ndarray, output: int) -> np.ndarray:
        return np.asarray(y == (output if self.outputs > 1 else 1))

    def _log_shares(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.log(np.bincount(y.astype(int), weight, self.classes) + 0.01 * weight.mean())

    def scores(
        self, y: np.ndarray, eta: np.ndarray, mean: np.ndarray, weight: np.ndarray
    ) -> dict[str, float]:
        is_binary = mean.shape[1] == 1
        chosen = mean[:, 0] > 0.5 if is_binary else mean.argmax(axis=1)
        scores = {
            self.metric: float(np.average(self.loss(y, eta), weights=weight)),
            "accuracy": float(np.average(chosen == y, weights=weight)),
            **{
                name: float(np.average(each, weights=weight))
                for name, each in self.more_scores(y, mean).items()
            },
        }
        if is_binary and weight @ y > 0 and weight @ (1 - y) > 0:
            scores["auc"] = RocCurve(y == 1, eta[:, 0], weight).area
        return scores


class Binary(Classes):
    name, link, outcome = "binary", LOGIT, "two classes"
    other_scores, diagnostics = ("accuracy", "auc"), ("separation",)

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.diff(self._log_shares(y, weight)) - np.average(offset, weights=weight)

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        wrong = (1 - 2 * y) * eta[:, 0]
        return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))

    def row_derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probability = sigmoid(eta)
        return y - probability, probability * (1 - probability) + 1e-9


class Multiclass(Classes):
    """Each class has a linear predictor of its own, and a term's effects sum to zero over the classes."""

    name, link, outcome = "multiclass", SOFTMAX, "classes"
    other_scores, diagnostics = ("accuracy",), ()

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, classes, parameters)
        self.outputs = self.classes

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        shares = self._log_shares(y, weight)
        return shares - shares.mean()

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        eta = eta - eta.max(axis=1, keepdims=True)
        return np.log(np.exp(eta).sum(axis=1)) - eta[np.arange(len(y)), y.astype(int)]

    def derivatives(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> LossDerivatives:
        probability = self.response(eta)
        score = weight[:, None] * ((y[:, None] == np.arange(self.outputs)) - probability)
        curvature = (1 - np.square(probability).sum(axis=1)) / (self.outputs - 1) + 1e-9
        return LossDerivatives(score, weight * curvature, self._objective(y, weight), weight, probability)
