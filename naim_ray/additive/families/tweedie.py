"""The families with a log link, whose variance is proportional to a power of the mean."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import pdtr

from naim_ray.additive.families.base import Family
from naim_ray.errors import InputError
from naim_ray.stats.links import LOG, safe_exp

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig


class PowerVariance(Family):
    link, metric = LOG, "deviance"

    def out_of_range(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        if self.has_zeros:
            return y < 0, f"a {self.name} target must be 0 or more"
        return y <= 0, f"a {self.name} target must be above 0"

    def check_variation(self, y: np.ndarray, weight: np.ndarray) -> None:
        if not weight @ y > 0:
            raise InputError(f"The target is 0 in every row, so a {self.name} model has nothing to fit.")

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.log([(weight @ y) / (weight @ safe_exp(offset))])

    def row_derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        information = safe_exp((2 - self.power) * eta)
        return y * safe_exp((1 - self.power) * eta) - information, information


class Poisson(PowerVariance):
    name, boosting_loss, power = "poisson", "poisson", 1.0
    has_zeros, is_count, diagnostics = True, True, ("lift", "counts")

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        half = y * (np.log(np.where(y > 0, y, 1)) - eta[:, 0] - 1) + safe_exp(eta[:, 0])
        return 2 * np.maximum(half, 0)

    def share_up_to(self, count: float, mean: np.ndarray) -> np.ndarray:
        return np.asarray(pdtr(count, mean))


class Gamma(PowerVariance):
    name, boosting_loss, power = "gamma", "gamma", 2.0
    other_scores, diagnostics = ("mae",), ("lift", "residuals")

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return 2 * np.maximum(eta[:, 0] - np.log(y) + y * safe_exp(-eta[:, 0]) - 1, 0)


class Tweedie(PowerVariance):
    """The compound Poisson–gamma distribution, for amounts that are often exactly 0."""

    name, boosting_loss, settings = "tweedie", "poisson", ("tweedie_power",)
    has_zeros, information_has_unit, diagnostics = True, True, ("lift",)

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, classes, parameters)
        self.power = config.tweedie_power

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        p = self.power
        of_outcome = (y ** (2 - p) / (2 - p) - y * safe_exp((1 - p) * eta[:, 0])) / (1 - p)
        return 2 * np.maximum(of_outcome + safe_exp((2 - p) * eta[:, 0]) / (2 - p), 0)
