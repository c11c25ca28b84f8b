"""The part of the Earth that a model's map shows, and where on it the training rows lie."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from naim_ray.data.word_counts import FEWEST_GROUPS

_PIXELS, _MARGIN, _TAIL = 110, 1.06, 0.002
_SHAPES = 0.55, 1.25
"""The range of a map's height over its width."""


@dataclass(frozen=True)
class MapFrame:
    bounds: list[list[float]]
    """The south and north edges, and the west and east edges, in degrees."""
    near: list[str]
    """For each line of pixels from the south, a 1 where several training rows lie near. It reveals no single row."""

    @classmethod
    def around(cls, places: np.ndarray) -> "MapFrame":
        """Return a frame with square pixels, around all but the most remote of the `places` [n, 2]."""
        low, high = np.quantile(places, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
        stretch = np.array([1, max(np.cos(np.radians(low[0] + high[0]) / 2), 0.1)])
        height, width = np.maximum(_MARGIN * (high - low) * stretch, 1e-4)
        size = np.array([max(height, _SHAPES[0] * width), max(width, height / _SHAPES[1])])
        start, pixel = (low + high - size / stretch) / 2, size[1] / _PIXELS
        shape = round(size[0] / pixel), _PIXELS
        tree = KDTree((places - start) * stretch / pixel)
        spacing = np.quantile(tree.query(tree.data, [FEWEST_GROUPS])[0], 0.97, method="nearest")
        distances = tree.query(np.indices(shape).reshape(2, -1).T + 0.5, [FEWEST_GROUPS])[0].reshape(shape)
        is_near = distances <= np.clip(spacing, 2, _PIXELS / 8)
        return cls(
            np.c_[start, start + size / stretch].tolist(), ["".join(map(str, line * 1)) for line in is_near]
        )

    def pixels(self) -> list[np.ndarray]:
        """Return the latitudes and the longitudes of the pixels' centres."""
        counts = len(self.near), len(self.near[0])
        return [
            low + (high - low) * (np.arange(n) + 0.5) / n
            for (low, high), n in zip(self.bounds, counts, strict=True)
        ]
