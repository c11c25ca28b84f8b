"""Classes that have an order, such as grades or stars, by the cumulative logit.

The log odds that the class is k or higher are η − c_k, so a term multiplies the odds at every cut by the same factor.
The middle cut is fixed at 0, and the family's parameters are the gaps between neighbouring cuts.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from naim_ray.additive.families.base import Family
from naim_ray.additive.families.classes import Classes, Multiclass
from naim_ray.stats.links import LOGIT, Operator, sigmoid

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig

_ABSENT_CLASS = 0.5
"""A class that no row has counts as this many rows, so that it stays possible."""


def _ranked_probability_scores(y: np.ndarray, probability: np.ndarray) -> dict[str, np.ndarray]:
    """Return each row's mean squared error over the cumulative probabilities."""
    errors = probability.cumsum(axis=1) - (y[:, None] <= np.arange(probability.shape[1]))
    return {"ranked_probability_score": np.square(errors[:, :-1]).mean(axis=1)}


class _AnyProbabilities(Multiclass):
    """Scores the probabilities that another model gives to ordered classes."""

    def more_scores(self, y: np.ndarray, response: np.ndarray) -> dict[str, np.ndarray]:
        return _ranked_probability_scores(y, response)


class Ordinal(Classes):
    name, link, outcome = "ordinal", LOGIT, "ordered classes"
    other_scores, diagnostics = ("ranked_probability_score", "accuracy"), ()
    parameter_bounds = 1e-4, 50.0

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, len(parameters) + 2 if parameters else classes, parameters)
        names = (f"gap {number}" for number in range(1, self.classes - 1))
        self.parameters, self._middle = {name: parameters.get(name, 1.0) for name in names}, self.classes // 2

    @property
    def cuts(self) -> np.ndarray:
        places = np.cumsum([0, *self.parameters.values()])
        return np.asarray(places - places[self._middle - 1])

    @property
    def of_rivals(self) -> Family:
        return _AnyProbabilities(self.config, self.classes, {})

    def odds_names(self, classes: Sequence[str]) -> tuple[str, ...]:
        is_last = self._middle == self.classes - 1
        return f"{classes[self._middle - 1]} or lower", classes[self._middle] + (
            "" if is_last else " or higher"
        )

    def is_event(self, y: np.ndarray, output: int) -> np.ndarray:
        return y >= self._middle

    def response(self, eta: np.ndarray) -> np.ndarray:
        return -np.diff(sigmoid(eta - self.cuts), prepend=1, append=0)

    def response_in_onnx(self, op: Operator, eta: str) -> str:
        cuts = np.r_[-np.inf, self.cuts, np.inf]
        above = (self.link.inverse_in_onnx(op, op("Sub", eta, each)) for each in (cuts[:-1], cuts[1:]))
        return op("Sub", *above)

    def linear_predictor_of(self, response: np.ndarray) -> np.ndarray:
        return self.link.forward(response[:, self._middle :].sum(axis=1, keepdims=True))

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        below, above = np.split(np.exp(self._log_shares(y, weight)), [self._middle])
        return np.log([above.sum() / below.sum()]) - np.average(offset, weights=weight)

    def _around(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the cuts below and above each row's class, less its `eta` [n]."""
        cuts, index = np.r_[-np.inf, self.cuts, np.inf], y.astype(int)
        return cuts[index] - eta, cuts[index + 1] - eta

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        # σ(u) − σ(l) = σ(u) σ(−l) (1 − exp(l − u)), which keeps its digits far out in either tail.
        lower, upper = self._around(y, eta[:, 0])
        return np.logaddexp(0, -upper) + np.logaddexp(0, lower) - np.log(-np.expm1(lower - upper))

    def row_derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (lower, upper), cubes = self._around(y, eta), self.response(eta[:, None]) ** 3
        return sigmoid(lower) - sigmoid(-upper), (1 - cubes.sum(axis=1)) / 3 + 1e-9

    def parameter_scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        (lower, upper), index, gaps = self._around(y, eta[:, 0]), y.astype(int), np.diff(self.cuts)
        of_width = 1 / np.expm1(upper - lower)
        # Row k says how far the cut below class k moves with the logarithm of each gap.
        passed = np.arange(self.classes + 1)[:, None] > np.arange(1, self.classes - 1)
        moves = (passed * 1.0 - passed[self._middle]) * gaps
        of_upper, of_lower = sigmoid(-upper) + of_width, -sigmoid(lower) - of_width
        return np.asarray(of_upper[:, None] * moves[index + 1] + of_lower[:, None] * moves[index])

    def estimate_parameters(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        absent = np.setdiff1d(np.arange(self.classes), y[weight > 0])
        return super().estimate_parameters(
            np.r_[y, absent],
            np.r_[eta, np.full((len(absent), 1), np.average(eta[:, 0], weights=weight))],
            np.r_[weight, np.full(len(absent), _ABSENT_CLASS * weight[weight > 0].mean())],
        )

    def more_scores(self, y: np.ndarray, response: np.ndarray) -> dict[str, np.ndarray]:
        return _ranked_probability_scores(y, response)
