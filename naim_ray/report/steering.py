"""Asking the decoder for as much of each attribute as it takes for the frames to show a route's move, and no other.

A decoder shows a smile at once and glasses reluctantly, and blond hair makes its faces more feminine. So a route's
ends are drawn, encoded again and corrected, a few times over. The frames between them get their share of that.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_ROUNDS = 2
_FIRST_GAIN, _GAINS = 1.2, (0.5, 2.5)
"""What is asked for of the route's own attribute, over what the route has."""
_HOLDING, _MOST_HELD = 0.7, 0.7
"""The share of another attribute's drift that a round takes back, and the limit on that, over the route's move."""


@dataclass(frozen=True)
class Steering:
    """Attributes in units that compare: absent to present, or two standard deviations."""

    probes: np.ndarray
    """[d, q]"""
    vectors: np.ndarray
    """[q, d]: each moves its own probe by 1, and no other."""
    index: int
    """The attribute that the route follows."""

    def steered(self, moves: np.ndarray, shown: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The moves [k, d] to decode, for a route's `moves` of a photo's code. `shown` draws some and reads them."""
        vector, own = self.vectors[self.index], np.arange(len(self.vectors)) == self.index
        doses = moves @ vector / (vector @ vector)
        ends = np.array([end for end in (doses.min(), doses.max()) if abs(end) > 1e-3 * np.ptp(doses)])
        if not len(ends):
            return moves
        gains = np.tile(_FIRST_GAIN * own, (len(ends), 1))
        for _ in range(_ROUNDS):
            lacking = own - shown(ends[:, None] * gains @ self.vectors) @ self.probes / ends[:, None]
            gains = np.where(
                own,
                np.clip(gains + lacking, *_GAINS),
                np.clip(gains + _HOLDING * lacking, -_MOST_HELD, _MOST_HELD),
            )
        return np.asarray(doses[:, None] * gains[np.where(doses > 0, -1, 0)] @ self.vectors)
