"""Counts that vary more than Poisson counts do."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import betainc, digamma, gammaln

from naim_ray.additive.families.tweedie import PowerVariance
from naim_ray.stats.links import safe_exp

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig


class NegativeBinomial(PowerVariance):
    """The variance is mean + mean² / size. Fits with different sizes are compared, so the loss is no deviance."""

    name, metric, boosting_loss = "negative_binomial", "log_loss", "poisson"
    has_zeros, is_count, is_log_likelihood = True, True, True
    other_scores, diagnostics = ("mae",), ("lift", "counts")
    parameter_bounds = 1e-4, 1e6

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        super().__init__(config, classes, {"size": 1.0, **parameters})

    @property
    def _size(self) -> float:
        return self.parameters["size"]

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        size, log_ratio = self._size, eta[:, 0] - np.log(self._size)
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
        return np.asarray((y + size) * np.logaddexp(0, log_ratio) - y * log_ratio - ways)

    def row_derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = safe_exp(eta)
        share = self._size / (self._size + mean)
        return share * (y - mean), share * mean

    def parameter_scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        size, mean = self._size, safe_exp(eta[:, 0])
        slope = digamma(y + size) - digamma(size) - np.log1p(mean / size) + (mean - y) / (mean + size)
        return np.asarray(size * slope)[:, None]

    def share_up_to(self, count: float, mean: np.ndarray) -> np.ndarray:
        return np.asarray(betainc(self._size, count + 1, self._size / (self._size + mean)))
