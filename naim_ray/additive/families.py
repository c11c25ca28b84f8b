"""Distributions of the target: links, losses and their derivatives. A link is always [n, k]."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from naim_ray.additive.config import AdditiveConfig

_SUREST = 1e-6


def _exp(link: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(link, -300, 300))


def _sigmoid(link: np.ndarray) -> np.ndarray:
    return 1 / (1 + _exp(-link))


@dataclass(frozen=True)
class LossDerivatives:
    """A weighted objective near one link: what a Newton step needs."""

    score: np.ndarray
    """[n, k]: minus the gradient."""
    curvature: np.ndarray
    """[n]: the Hessian, or for several classes its mean eigenvalue."""
    objective: Callable[[np.ndarray], float]
    weight: np.ndarray
    probability: np.ndarray | None = None
    """[n, k], for several classes, whose Hessian is diag(p) − ppᵀ."""

    def hessian_product(self, change: np.ndarray, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """Each row's Hessian times its `change` [rows, k]."""
        if self.probability is None:
            return self.curvature[rows, None] * change
        probability = self.probability[rows]
        mean = (probability * change).sum(axis=1, keepdims=True)
        return self.weight[rows, None] * probability * (change - mean)

    def hessian(self, output: int, rows: slice | np.ndarray = slice(None)) -> np.ndarray:
        """[rows, k]: one row of each row's Hessian."""
        return self.hessian_product(np.eye(self.score.shape[1])[output][None, :], rows)


class Family:
    """The Gaussian family, and the base of the others."""

    name = "gaussian"
    link_name = "identity"
    is_classifier = False
    _metric = "rmse"
    _loss_to_objective = 0.5

    def __init__(self, config: AdditiveConfig, outputs: int = 1) -> None:
        self.config = config
        self.outputs = outputs
        self.metric = self._metric
        if config.log_target:
            self.link_name, self.metric = "log", f"log_{self._metric}"

    def target(self, y: np.ndarray) -> np.ndarray:
        """The target as `loss` and `slope` take it."""
        y = np.asarray(y, dtype=np.float64)
        return np.log(y) if self.config.log_target else y

    def response(self, link: np.ndarray) -> np.ndarray:
        return _exp(link) if self.link_name == "log" else link

    def link_of(self, response: np.ndarray) -> np.ndarray:
        """The inverse of `response`, for another model's predictions. Those out of bounds are clipped."""
        if self.link_name == "identity":
            return response
        if self.link_name == "logit":
            response = np.clip(response, _SUREST, 1 - _SUREST)
            return np.asarray(np.log(response / (1 - response)))
        return np.asarray(np.log(np.maximum(response, _SUREST * np.abs(response).mean())))

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """An intercept [k] that is near the best."""
        return np.array([np.average(y - offset, weights=weight)])

    def loss(self, y: np.ndarray, link: np.ndarray) -> np.ndarray:
        return np.square(y - link[:, 0])

    def _derivatives(self, y: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        return y - link, 1.0

    def _objective(self, y: np.ndarray, weight: np.ndarray) -> Callable[[np.ndarray], float]:
        return lambda link: self._loss_to_objective * float(weight @ self.loss(y, link))

    def slope(self, y: np.ndarray, link: np.ndarray, weight: np.ndarray) -> LossDerivatives:
        score, curvature = self._derivatives(y, link[:, 0])
        return LossDerivatives(
            (weight * score)[:, None], weight * curvature, self._objective(y, weight), weight
        )

    def shift(self, y: np.ndarray, link: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """The constant [k] that is best added to `link`."""
        shift = np.zeros(self.outputs)
        for _ in range(30):
            slope = self.slope(y, link + shift, weight)
            step = slope.score.sum(axis=0) / slope.curvature.sum()
            start = slope.objective(link + shift)
            length = next(
                (t for t in 0.5 ** np.arange(8) if slope.objective(link + shift + t * step) < start), 0
            )
            if not length:
                break
            shift += length * step
        return shift

    def scores(
        self, y: np.ndarray, link: np.ndarray, mean: np.ndarray, weight: np.ndarray
    ) -> dict[str, float]:
        """Summaries of the fit of `link`, whose response is `mean`, to `y` on the user's scale."""
        loss = np.average(self.loss(self.target(y), link), weights=weight)
        squared = np.average((y - mean[:, 0]) ** 2, weights=weight)
        spread = np.average((y - np.average(y, weights=weight)) ** 2, weights=weight)
        return {
            self.metric: float(loss**0.5 if self._metric == "rmse" else loss),
            "rmse": float(squared**0.5),
            "mae": float(np.average(np.abs(y - mean[:, 0]), weights=weight)),
            **({"r2": float(1 - squared / spread)} if spread > 0 else {}),
        }


class Tweedie(Family):
    """Variance ∝ mean^power, with a log link. Power 1 is Poisson and power 2 is gamma."""

    link_name = "log"
    _metric = "deviance"

    def __init__(self, config: AdditiveConfig, outputs: int = 1) -> None:
        super().__init__(config, outputs)
        self.name = config.family
        self.power = {"poisson": 1.0, "gamma": 2.0}.get(config.family, config.tweedie_power)

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.log([(weight @ y) / (weight @ _exp(offset))])

    def loss(self, y: np.ndarray, link: np.ndarray) -> np.ndarray:
        eta, p = link[:, 0], self.power
        if p == 1:
            half = y * (np.log(np.where(y > 0, y, 1)) - eta - 1) + _exp(eta)
        elif p == 2:
            half = eta - np.log(y) + y * _exp(-eta) - 1
        else:
            half = (y ** (2 - p) / (2 - p) - y * _exp((1 - p) * eta)) / (1 - p) + _exp((2 - p) * eta) / (
                2 - p
            )
        return 2 * np.maximum(half, 0)

    def _derivatives(self, y: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        information = _exp((2 - self.power) * link)
        return y * _exp((1 - self.power) * link) - information, information


class Quantile(Family):
    name = "quantile"
    _metric = "pinball"

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.quantile(y - offset, [self.config.quantile], weights=weight, method="inverted_cdf")

    def loss(self, y: np.ndarray, link: np.ndarray) -> np.ndarray:
        residual = y - link[:, 0]
        return residual * (self.config.quantile - (residual < 0))

    def slope(self, y: np.ndarray, link: np.ndarray, weight: np.ndarray) -> LossDerivatives:
        """That of the pinball loss convolved with a logistic kernel, which narrows as rows are added."""
        residual, level = y - link[:, 0], self.config.quantile
        used = residual[weight > 0]
        distance = np.abs(used - np.median(used))
        spread = max(np.median(distance), 0.1 * distance.mean(), 1e-9 * np.abs(y).mean()) or 1.0
        width = spread * len(used) ** -0.25
        below = _sigmoid(-residual / width)
        density = below * (1 - below) / width
        # Few rows lie under the kernel, so part of the curvature is spread over all of them.
        curvature = 0.7 * density + 0.3 * max(np.average(density, weights=weight), 1e-3 / spread)

        def objective(link: np.ndarray) -> float:
            residual = y - link[:, 0]
            return float(weight @ (level * residual + width * np.logaddexp(0, -residual / width)))

        return LossDerivatives((weight * (level - below))[:, None], weight * curvature, objective, weight)


class Binary(Family):
    name = "binary"
    link_name = "logit"
    is_classifier = True
    _metric = "log_loss"
    _loss_to_objective = 1.0

    def response(self, link: np.ndarray) -> np.ndarray:
        return _sigmoid(link)

    def _log_shares(self, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return np.log(np.bincount(y.astype(int), weight, max(self.outputs, 2)) + 0.01 * weight.mean())

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return np.diff(self._log_shares(y, weight)) - np.average(offset, weights=weight)

    def loss(self, y: np.ndarray, link: np.ndarray) -> np.ndarray:
        wrong = (1 - 2 * y) * link[:, 0]
        return np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))

    def _derivatives(self, y: np.ndarray, link: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probability = _sigmoid(link)
        return y - probability, probability * (1 - probability) + 1e-9

    def scores(
        self, y: np.ndarray, link: np.ndarray, mean: np.ndarray, weight: np.ndarray
    ) -> dict[str, float]:
        chosen = mean.argmax(axis=1) if self.outputs > 1 else mean[:, 0] > 0.5
        scores = {
            self.metric: float(np.average(self.loss(y, link), weights=weight)),
            "accuracy": float(np.average(chosen == y, weights=weight)),
        }
        if self.outputs == 1 and weight @ y > 0 and weight @ (1 - y) > 0:
            rank = np.unique(link[:, 0], return_inverse=True)[1]
            yes, no = np.bincount(rank, weight * y), np.bincount(rank, weight * (1 - y))
            scores["auc"] = float(yes @ (np.cumsum(no) - no / 2) / (yes.sum() * no.sum()))
        return scores


class Multiclass(Binary):
    """One link for each class; a term's effects sum to zero over the classes."""

    name = "multiclass"
    link_name = "softmax"

    def response(self, link: np.ndarray) -> np.ndarray:
        odds = np.exp(link - link.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        shares = self._log_shares(y, weight)
        return shares - shares.mean()

    def loss(self, y: np.ndarray, link: np.ndarray) -> np.ndarray:
        link = link - link.max(axis=1, keepdims=True)
        return np.log(np.exp(link).sum(axis=1)) - link[np.arange(len(y)), y.astype(int)]

    def slope(self, y: np.ndarray, link: np.ndarray, weight: np.ndarray) -> LossDerivatives:
        probability = self.response(link)
        score = weight[:, None] * ((y[:, None] == np.arange(self.outputs)) - probability)
        curvature = (1 - np.square(probability).sum(axis=1)) / (self.outputs - 1) + 1e-9
        return LossDerivatives(score, weight * curvature, self._objective(y, weight), weight, probability)


def family_of(config: AdditiveConfig, classes: int = 0) -> Family:
    if config.family == "multiclass":
        return Multiclass(config, classes)
    kinds = {"auto": Family, "gaussian": Family, "binary": Binary, "quantile": Quantile}
    return kinds.get(config.family, Tweedie)(config)
