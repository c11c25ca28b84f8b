"""How the codes move along one attribute, by either method."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Shift:
    """A move of codes along one attribute. At dose t, a code z is z + (t − anchor(z)) · length(z) · vector."""

    vector: np.ndarray
    ends: tuple[float, float]
    """The doses whose predictions are compared."""
    units: float
    """How many units lie between the ends."""
    doses: np.ndarray
    """[5]: the rising doses of the dose-response curve. The histograms compare the first and the last."""
    names: tuple[str, str]
    """The names of those two histograms."""
    axis: str
    probe: tuple[np.ndarray, float] | None = None
    """For a binary attribute: the weights [d] and intercept that say how present it already is."""
    by_norm: bool = False
    """Whether a code moves in proportion to its own length, as in the paper's Eq. 8."""

    def anchor(self, codes: np.ndarray) -> np.ndarray:
        return np.clip(codes @ self.probe[0] + self.probe[1], 0, 1) if self.probe else np.zeros(len(codes))

    def length(self, codes: np.ndarray) -> np.ndarray:
        return np.linalg.norm(codes, axis=1) if self.by_norm else np.ones(len(codes))

    def at(self, codes: np.ndarray, dose: float) -> np.ndarray:
        distance = ((dose - self.anchor(codes)) * self.length(codes)).astype(np.float32)
        return np.asarray(codes + distance[:, None] * self.vector)

    def effect(self, predict: Callable[[np.ndarray], np.ndarray], codes: np.ndarray) -> np.ndarray:
        """Return each row's change [n] in `predict`, per unit."""
        low, high = (predict(self.at(codes, dose)) for dose in self.ends)
        return np.asarray((high - low) / self.units)

    @property
    def stops(self) -> list[float]:
        """The two ends, and the doses between them."""
        return [*self.ends, *(dose for dose in self.doses if min(self.ends) < dose < max(self.ends))]

    def response(self, predictions: Mapping[float, np.ndarray]) -> np.ndarray:
        """Return each row's change for one unit and its size, [2, n], from the predictions [n] at the `stops`.

        The size is the range of the predictions on the way, so a response that rises and falls again counts.
        """
        low, high, *_ = along = [predictions[dose] for dose in self.stops]
        return np.array([high - low, np.ptp(along, axis=0)]) / self.units
