"""The families whose outcome, or its logarithm, is the linear predictor plus noise."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from naim_ray.additive.families.base import Family
from naim_ray.stats.links import IDENTITY, LOG, sigmoid
from naim_ray.stats.newton import LossDerivatives

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig


class _Location(Family):
    link, is_location = IDENTITY, True

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, classes, parameters)
        if config.log_target:
            self.link, self.metric = LOG, f"log_{self.metric}"

    def out_of_range(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        return (y <= 0) & self.config.log_target, "a log target must be above 0"

    def target(self, y: np.ndarray) -> np.ndarray:
        return np.log(super().target(y)) if self.config.log_target else super().target(y)


class Gaussian(_Location):
    name, metric, boosting_loss = "gaussian", "rmse", "squared_error"
    is_least_squares, other_scores = True, ("mae",)

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.array([np.average(y - offset, weights=weight)])

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return np.square(y - eta[:, 0])

    def row_derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, float]:
        return y - eta, 1.0


class Quantile(_Location):
    """Quantile regression, by the pinball loss."""

    MEDIAN = 0.5
    name, metric, boosting_loss = "quantile", "pinball", "quantile"
    settings, rows_are_coupled = ("quantile",), True
    fewest_rows_per_column = 30  # overfitting draws residuals to zero, where they inflate the curvature
    quantile: float

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, classes, parameters)
        self.quantile = config.quantile

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.quantile(y - offset, [self.quantile], weights=weight, method="inverted_cdf")

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        residual = y - eta[:, 0]
        return residual * (self.quantile - (residual < 0))

    def derivatives(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> LossDerivatives:
        """Differentiate the pinball loss, smoothed by a logistic kernel that narrows as rows are added."""
        residual, level = y - eta[:, 0], self.quantile
        used = residual[weight > 0]
        distance = np.abs(used - np.median(used))
        spread = max(np.median(distance), 0.1 * distance.mean(), 1e-9 * np.abs(y).mean()) or 1.0
        width = spread * len(used) ** -0.25
        below = sigmoid(-residual / width)
        density = below * (1 - below) / width
        # Few rows lie under the kernel, so part of the curvature is spread over all of them.
        curvature = 0.7 * density + 0.3 * max(np.average(density, weights=weight), 1e-3 / spread)

        def objective(eta: np.ndarray) -> float:
            residual = y - eta[:, 0]
            return float(weight @ (level * residual + width * np.logaddexp(0, -residual / width)))

        return LossDerivatives((weight * (level - below))[:, None], weight * curvature, objective, weight)
