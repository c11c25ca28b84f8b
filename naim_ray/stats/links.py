"""Link functions, which relate the linear predictor η [n, k] to the prediction on the target's scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_NEAREST_TO_A_BOUND = 1e-6

Operator = Callable[..., str]
"""Adds an ONNX operator to a graph, given its name, inputs and attributes, and returns the name of its result."""


def safe_exp(eta: np.ndarray) -> np.ndarray:
    """Return the exponential, limited so that it neither overflows nor becomes zero."""
    return np.exp(np.clip(eta, -300, 300))


def sigmoid(eta: np.ndarray) -> np.ndarray:
    return 1 / (1 + safe_exp(-eta))


def _softmax(eta: np.ndarray) -> np.ndarray:
    odds = np.exp(eta - eta.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _log(mean: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(mean, _NEAREST_TO_A_BOUND * np.abs(mean).mean()))


def _logit(probability: np.ndarray) -> np.ndarray:
    probability = np.clip(probability, _NEAREST_TO_A_BOUND, 1 - _NEAREST_TO_A_BOUND)
    return np.log(probability / (1 - probability))


@dataclass(frozen=True)
class Link:
    name: str
    forward: Callable[[np.ndarray], np.ndarray]
    """Turns predictions into η. It clips those that lie out of bounds, as another model's may."""
    inverse: Callable[[np.ndarray], np.ndarray]
    inverse_in_onnx: Callable[[Operator, str], str]


IDENTITY = Link("identity", lambda mean: mean, lambda eta: eta, lambda op, eta: eta)
LOG = Link("log", _log, safe_exp, lambda op, eta: op("Exp", eta))
LOGIT = Link(
    "logit", _logit, sigmoid, lambda op, eta: op("Div", 1.0, op("Add", 1.0, op("Exp", op("Neg", eta))))
)
SOFTMAX = Link("softmax", _log, _softmax, lambda op, eta: op("Softmax", eta, axis=1))
