"""Decode frames that show a route's attribute, and change as little else as they can.

A decoder shows some attributes too strongly and others too weakly, and it repaints more of a photo than the attribute
needs. So each end of a route is decoded with several gains and masks, and encoded again. The best gain and mask then
serve for all frames on that side of the photo.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter

_GAINS = np.array([0.6, 0.9, 1.35, 2.0])
"""The factors by which the route's move is scaled before decoding."""
_FADED = (0.3, 0.65, 0.88)
"""The shares of the pixels, those that change least, in which the original photo shows through."""
_BLUR = 1 / 9  # the masks' blur, as a share of the picture's side
_ENOUGH = 0.7
"""The share of the move to aim for. An encoder reads less of an attribute in a small frame, and more distorts it."""
_DRIFT_COST, _CHANGE_COST = 0.5, 0.3 / 127.5


def _masks(changes: np.ndarray) -> np.ndarray:
    """Return masks [len(_FADED), n, side, side, 1] of how much to keep of the `changes` [n, side, side, 3]."""
    energy, width = np.square(changes).mean(axis=3, keepdims=True), int(_BLUR * changes.shape[1]) | 1
    for _ in range(2):
        energy = uniform_filter(energy, width, axes=(1, 2))
    levels = np.quantile(energy, _FADED, axis=(1, 2, 3), keepdims=True)
    return np.asarray(np.clip(energy / (levels + 1e-6), 0, 1))


@dataclass(frozen=True)
class Steering:
    probes: np.ndarray
    """[d, q]: the attributes' probes, scaled so that 1 is absent to present, or two standard deviations."""
    index: int
    """The attribute that the route follows."""

    def frames(
        self,
        photo: np.ndarray,
        moves: np.ndarray,
        decode: Callable[[np.ndarray], np.ndarray],
        encode: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Return the frames for the `moves` [k, d] of a photo's code. The `photo` has the frames' size."""
        doses, frames = moves @ self.probes[:, self.index], np.repeat(photo[None], len(moves), axis=0)

        def changes(some: np.ndarray) -> np.ndarray:
            return decode(some).astype(np.float32) - photo

        def with_changes(kept: np.ndarray) -> np.ndarray:
            return np.asarray(np.rint(photo + kept), np.uint8)

        for side in filter(np.any, (doses < 0, doses > 0)):
            end = np.abs(doses * side).argmax()
            masks = _masks(tried := changes(_GAINS[:, None] * moves[end]))
            kept = (masks * tried).reshape(-1, *photo.shape)
            read = (encode(with_changes(kept)) - encode(photo[None])) @ self.probes / doses[end]
            fading, gain = divmod(int(self._merits(read, kept).argmax()), len(_GAINS))
            frames[side] = with_changes(masks[fading, gain] * changes(_GAINS[gain] * moves[side]))
        return frames

    def _merits(self, read: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Score n candidate frames, which moved the attributes by `read` [n, q], as shares of the route's move."""
        shown, drift = read[:, self.index], np.abs(np.delete(read, self.index, axis=1)).sum(axis=1)
        change = np.sqrt(np.square(changes).mean(axis=(1, 2, 3)))
        benefit = np.minimum(shown, _ENOUGH) - np.maximum(shown - 1, 0)
        return np.asarray(benefit - _DRIFT_COST * drift - _CHANGE_COST * change)
